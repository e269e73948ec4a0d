"""`ParallelSearch`. Modules that need scikit-learn are imported on first use, so that parsing a DAG stays quick."""

import copy
import logging
import math
import os
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from nightrig.errors import SetupError
from nightrig.kube.objects import Object
from nightrig.search import job, launching, options, packing, waiting
from nightrig.search.fitted import FittedSearch
from nightrig.search.namespace import Namespace, open_cluster, translate_api_errors
from nightrig.search.storage import SEARCH, Fit, Location
from nightrig.search.tracking import WAS_CANCELLED, Tracker

_log = logging.getLogger(__name__)

_Path = str | os.PathLike[str]


class ParallelSearch(FittedSearch):
    """Run a grid, random, halving or Bayesian search on a Kubernetes cluster.

    >>> search = ParallelSearch(GridSearchCV(SVC(), {"C": [1, 10]}), kubeconfig="~/.kube/config")
    >>> search.fit(X, y).wait().best_params_

    :param kubeconfig: the cluster's file. Inside a pod it may be left out, for the pod's own cluster.
    :param context: the kubeconfig's context, if not its current one.
    :param task_name: the search's name in the storage. A fit replaces an earlier one of the same name.
    :param workers: by default, one for each schedulable node that `node_selector` matches.
    :param storage: `s3://…`, `gs://…` or a path under one of `volumes`. By default, a store in the namespace.
    :param storage_options: fsspec's options for the driver, such as credentials. They are never saved or sent.
    :param secret: a Secret whose keys the workers get as environment variables, and as files in `/search/secret`.
    :param volumes: the claim of each shared volume, by the path at which the driver has it and the workers get it.
    :param image: the workers' image, in place of stock Python.
    :param packages: more packages for the workers, where the pickled search and data do not show the need.
    """

    def __init__(
        self,
        search: Any,
        *,
        kubeconfig: _Path | None = None,
        context: str = "",
        namespace: str = "default",
        task_name: str | None = None,
        workers: int | None = None,
        storage: _Path | None = None,
        storage_options: Mapping[str, Any] | None = None,
        secret: str | None = None,
        volumes: Mapping[Any, str] | None = None,
        image: str | None = None,
        packages: Sequence[str] = (),
        requests: Mapping[str, str | float] | None = None,
        limits: Mapping[str, str | float] | None = None,
        node_selector: Mapping[str, str] | None = None,
    ) -> None:
        from nightrig.search import planning

        planning.validate_kind(search)
        self.search = search
        self._options = options.validate(
            task_name=f"search-{time.strftime('%Y%m%d')}-{secrets.token_hex(3)}" if task_name is None else task_name,
            namespace=namespace,
            workers=workers,
            storage=storage,
            volumes=volumes or {},
            secret=secret,
            image=image,
            packages=packages,
            requests=requests or {},
            limits=limits or {},
            node_selector=node_selector or {},
        )
        self._kubeconfig, self._context, self._storage_options = kubeconfig, context, dict(storage_options or {})
        self._fit = None

    @classmethod
    def load(
        cls,
        uri: _Path,
        *,
        kubeconfig: _Path | None = None,
        context: str = "",
        storage_options: Mapping[str, Any] | None = None,
    ) -> "ParallelSearch":
        """Return the search that was saved at `uri`. This loads pickles from there, so the storage must be trusted."""
        return load_from(Namespace(open_cluster(kubeconfig, context), ""), os.fspath(uri).rstrip("/"), storage_options)

    @property
    def task_name(self) -> str:
        return self._options.task_name

    @property
    def uri(self) -> str:
        """The address to give to `load`."""
        return self._location.uri

    @property
    def job_name(self) -> str | None:
        return self._fit.fit.job_name if self._fit else None

    def fit(self, X: Any, y: Any = None, **fit_params: Any) -> Self:
        """Upload the work, save the search, start the Job and return. `X` and `y` may be URLs."""
        with translate_api_errors():
            fit = launching.launch(self.search, X, y, fit_params, self._options, self._location)
        self._fit = Tracker(self.search, self._location, self._options, fit)
        for cached in ("_summary", "_estimator"):
            vars(self).pop(cached, None)
        return self

    def persist(self) -> str:
        """Save the search, unless `fit` has already done so, and return its `uri`."""
        from nightrig.search import planning

        if self._fit is None:
            with translate_api_errors():
                earlier = self._location.prepare(self._options.pod_image)
                if earlier and earlier.fit:
                    raise SetupError(f"{self.uri} holds a search that was fitted. Load it, or use another task_name.")
                self._location.save(planning.pack(self.search, packing.Packer()), self._options, None)
        return self.uri

    def resume(self, **changes: Any) -> Self:
        """Continue a search that was cancelled or has failed, and return. No finished candidate is evaluated again.

        :param changes: the constructor's options for the workers, such as `workers=8` or `limits={"memory": "8Gi"}`.
        """
        tracker = self._started
        tracker.require_resumable()
        changed = options.for_resume(tracker.options, changes, self.uri)
        with translate_api_errors():
            tracker.fit = launching.resume(tracker.fit, changed, self._location)
        self._options = tracker.options = changed
        return self

    def done(self) -> bool:
        """Return whether the results are there. Raise `SearchFailed` if they never will be, unless it was cancelled."""
        return self._fit is not None and ("_summary" in vars(self) or self._fit.done())

    def progress(self) -> tuple[int, int]:
        """Return how many candidates have been evaluated, and how many there are."""
        return self._started.progress()

    def partial_results(self) -> dict[str, Any]:
        """Return the candidates that are finished, in the shape of `cv_results_` and ranked among themselves."""
        tracker = self._started
        if tracker.has_outputs():
            return self.cv_results_
        tracker.download_results(math.inf)
        return tracker.partial.table()

    def wait(self, timeout: float | None = None, *, progress: bool = True) -> Self:
        """Block until it is done. After a `TimeoutError` or Ctrl-C the search goes on."""
        with translate_api_errors():
            waiting.wait(self._started, timeout, progress)
        return self

    def result(self, download: bool = False) -> Any:
        """Return the fitted search, with `best_estimator_` if `download`. If it is unfinished, log and return None."""
        if not self.done():
            _log.warning("%s", self._unfinished_message())
            return None
        return self.best_search_ if download else copy.copy(self._summary["search"])

    def cancel(self) -> None:
        """Delete the Job and its pods, and keep the files. A search that is done stays done."""
        if self._fit:
            self._fit.cancel()

    def cancelled(self) -> bool:
        return self._fit is not None and self._fit.cancelled()

    def delete(self) -> None:
        """Cancel the search and remove its files from the storage."""
        self.cancel()
        folder = self._location.folder
        with translate_api_errors(), self._location.translate_errors("delete"):
            record = self._location.read_record()
            ours = self._fit.fit.name if self._fit else None
            if record and (record.fit.name if record.fit else None) == ours:  # Or a later fit has taken the name.
                folder.remove()

    def __repr__(self) -> str:
        return f"ParallelSearch({type(self.search).__name__}, task_name={self.task_name!r})"

    @cached_property
    def _location(self) -> Location:
        namespace = Namespace(open_cluster(self._kubeconfig, self._context), self._options.namespace)
        return Location.of(self._options, namespace, self._storage_options)

    def _unfinished_message(self) -> str:
        if self._fit is None:
            return f"{self.task_name} has not been fitted. Call fit first."
        finished, total = self.progress()
        state = WAS_CANCELLED if self.cancelled() else "is still running. Call wait first"
        return f"{self.task_name} has done {finished} of {total} candidates, and {state}."


class Preview:
    """Stands in for `ParallelSearch`, and collects the manifests that `fit` would create.

    It uses no cluster, storage or data, so the workers' settings list only the usual packages.
    """

    def __init__(self, namespace: Namespace, search: Any, **given: Any) -> None:
        self._search = create_in(namespace, search, **given)
        self.manifests: list[Object] = []

    def fit(self, *data: Any, **fit_params: Any) -> Self:
        chosen, location = self._search._options, self._search._location
        fit = Fit(name=job.new_name(chosen.task_name), candidates=0, workers=chosen.workers or 1)
        store = location.store.manifests(chosen.pod_image) if location.store else []
        self.manifests = [*store, *job.manifests(chosen, fit, location, chosen.packages, ())]
        return self


def create_in(namespace: Namespace, search: Any, **given: Any) -> ParallelSearch:
    """Return a new search on a cluster that is already open, as an Airflow task's is."""
    if clashing := {"kubeconfig", "context", "namespace"} & given.keys():
        raise SetupError(f"In a DAG the run's params choose the cluster and the namespace. Leave out {min(clashing)}=.")
    made = ParallelSearch(search, namespace=namespace.name, **given)
    made._location = Location.of(made._options, namespace, made._storage_options)
    return made


def load_from(namespace: Namespace, uri: str, storage_options: Mapping[str, Any] | None = None) -> ParallelSearch:
    """Return a saved search on a cluster that is already open. Its record says which namespace it runs in."""
    location = Location(uri, namespace, dict(storage_options or {}))
    with translate_api_errors(), location.translate_errors("read"):
        record = location.read_record()
        if record is None:
            raise SetupError(f"No search is saved at {uri}. Give the `uri` of one that was fitted or persisted.")
        if record.python != packing.PYTHON:
            raise SetupError(f"{uri} was saved by Python {record.python}. Load it with that version.")
        search = packing.loads(location.folder.read(SEARCH), uri)
    found = ParallelSearch(search)
    found._options = record.options
    found._location = replace(location, namespace=replace(namespace, name=record.options.namespace))
    if record.fit:
        found._fit = Tracker(search, found._location, record.options, record.fit)
    return found
