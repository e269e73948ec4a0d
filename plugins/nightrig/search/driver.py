"""`ParallelSearch`. Modules that need scikit-learn are imported on first use, so that parsing a DAG stays quick."""

import contextlib
import copy
import logging
import math
import os
import pickle
import secrets
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn, Self

from nightrig.errors import SetupError
from nightrig.kube.api.errors import ApiError
from nightrig.kube.objects import Object
from nightrig.search import job, options, packing
from nightrig.search.job import SearchFailed
from nightrig.search.namespace import JOB, Namespace, open_cluster
from nightrig.search.pod.folder import CANCELLED, ESTIMATOR, INPUTS, OUTPUTS, RESULTS, SUMMARY, Folder
from nightrig.search.storage import SEARCH, Fit, Location

_log = logging.getLogger(__name__)

_SHORTEST_PAUSE = 0.5
_LONGEST_PAUSE = 10
_SECONDS_BETWEEN_DIAGNOSES = 20

_Path = str | os.PathLike[str]


class ParallelSearch:
    """Run a `GridSearchCV`, `RandomizedSearchCV` or `BayesSearchCV` on a Kubernetes cluster.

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
        self._fit: Fit | None = None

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
        return self._fit.name if self._fit else None

    def fit(self, X: Any, y: Any = None, **fit_params: Any) -> Self:
        """Upload the work, save the search, start the Job and return. `X` and `y` may be URLs."""
        with _translate_api_errors():
            self._fit = job.launch(self.search, X, y, fit_params, self._options, self._location)
        for cached in ("_summary", "_estimator"):
            vars(self).pop(cached, None)
        return self

    def persist(self) -> str:
        """Save the search, unless `fit` has already done so, and return its `uri`."""
        from nightrig.search import planning

        if self._fit is None:
            with _translate_api_errors():
                earlier = self._location.prepare(self._options.pod_image)
                if earlier and earlier.fit:
                    raise SetupError(f"{self.uri} holds a search that was fitted. Load it, or use another task_name.")
                self._location.save(planning.pack(self.search, packing.Packer()), self._options, None)
        return self.uri

    def done(self) -> bool:
        """Return whether the results are there. Raise `SearchFailed` if they never will be, unless it was cancelled."""
        if self._fit is None or "_summary" in vars(self):
            return self._fit is not None
        with self._folder() as folder:
            if not (files := folder.names()) >= OUTPUTS:
                found = self._location.namespace.get(JOB, self._fit.name)
                if found and not job.has_ended(found):
                    return False
                files = folder.names()  # The outputs may have come since.
                if INPUTS not in files:
                    raise SearchFailed(f"This fit is no longer at {self.uri}: it was deleted, or replaced by another.")
                if not (files >= OUTPUTS or CANCELLED in files):
                    raise job.failure(self._location.namespace, self._fit, found, folder)
            return files >= OUTPUTS

    def progress(self) -> tuple[int, int]:
        """Return how many candidates have been evaluated, and how many there are."""
        with self._folder() as folder:
            return len((folder / RESULTS).numbers()), self._started.candidates

    def wait(self, timeout: float | None = None, *, progress: bool = True) -> Self:
        """Block until it is done. After a `TimeoutError` or Ctrl-C the search goes on."""
        fit, began = self._started, time.monotonic()
        deadline, diagnosed = math.inf if timeout is None else began + timeout, began
        with _translate_api_errors(), _progress_bar(self) if progress else contextlib.nullcontext() as update:
            while not self._is_done_unless_cancelled():
                now, namespace = time.monotonic(), self._location.namespace
                if now >= deadline:
                    done, total = self.progress()
                    state = f"{self.task_name} has done {done} of {total} candidates after {timeout:g} s, and goes on."
                    raise TimeoutError("\n".join([state, *job.start_problems(namespace, fit)]))
                diagnosis_is_due = now - diagnosed > _SECONDS_BETWEEN_DIAGNOSES
                if diagnosis_is_due:
                    job.check_image(namespace, fit)
                    diagnosed = now
                if update:
                    update(job.start_problems(namespace, fit) if diagnosis_is_due else [])
                # Storage cannot be watched. Poll less and less often, to add about a fiftieth to any search's time.
                time.sleep(min(max(_SHORTEST_PAUSE, (now - began) / 50), _LONGEST_PAUSE, deadline - now))
        return self

    def result(self, download: bool = False) -> Any:
        """Return the fitted search, with `best_estimator_` if `download`. If it is unfinished, log and return None."""
        if not self.done():
            _log.warning("%s", self._unfinished_message())
            return None
        fitted = copy.copy(self._summary["search"])
        if download and fitted.refit:
            fitted.best_estimator_ = self._estimator
        return fitted

    def cancel(self) -> None:
        """Delete the Job and its pods, and keep the files. A search that is done stays done."""
        if self._fit:
            try:
                with self._folder() as folder:
                    if INPUTS in folder.names():
                        folder.write(CANCELLED, b"")
            finally:  # Broken storage is no reason to let the workers go on.
                with _translate_api_errors():
                    job.remove(self._location.namespace, self._fit.name)

    def cancelled(self) -> bool:
        if self._fit is None:
            return False
        with self._folder() as folder:
            return CANCELLED in (files := folder.names()) and not files >= OUTPUTS

    def delete(self) -> None:
        """Cancel the search and remove its files from the storage."""
        self.cancel()
        folder = self._location.folder
        with _translate_api_errors(), self._location.translate_errors("delete"):
            record = self._location.read_record()
            if record and record.fit == self._fit:  # Otherwise a later fit has taken the name.
                folder.remove()

    @property
    def cv_results_(self) -> dict[str, Any]:
        return dict(self._fitted_attribute("cv_results_"))

    @property
    def best_index_(self) -> int:
        return int(self._fitted_attribute("best_index_"))

    @property
    def best_params_(self) -> dict[str, Any]:
        return dict(self._fitted_attribute("best_params_"))

    @property
    def best_score_(self) -> float:
        return float(self._fitted_attribute("best_score_"))

    @property
    def best_estimator_(self) -> Any:
        if not self._fitted_attribute("refit"):
            raise SetupError("The search has refit=False, so there is no estimator to predict with. Set refit.")
        return self._estimator

    @property
    def best_search_(self) -> Any:
        """The search as a local `fit` would have left it."""
        self._fitted_attribute("cv_results_")
        return self.result(download=True)

    @property
    def workers_(self) -> list[dict[str, Any]]:
        """For each `worker`, its `nodes`, and the `candidates` that it evaluated in so many `seconds`."""
        self._fitted_attribute("cv_results_")
        return list(self._summary["workers"])

    def predict(self, X: Any) -> Any:
        return self.best_estimator_.predict(X)

    def predict_proba(self, X: Any) -> Any:
        return self.best_estimator_.predict_proba(X)

    def predict_log_proba(self, X: Any) -> Any:
        return self.best_estimator_.predict_log_proba(X)

    def __repr__(self) -> str:
        return f"ParallelSearch({type(self.search).__name__}, task_name={self.task_name!r})"

    @cached_property
    def _location(self) -> Location:
        namespace = Namespace(open_cluster(self._kubeconfig, self._context), self._options.namespace)
        return Location.of(self._options, namespace, self._storage_options)

    @property
    def _started(self) -> Fit:
        if self._fit is None:
            self._raise_not_fitted()
        return self._fit

    @contextlib.contextmanager
    def _folder(self) -> Iterator[Folder]:
        name = self._started.name
        with _translate_api_errors(), self._location.translate_errors("use"):
            yield self._location.folder / name

    @cached_property
    def _summary(self) -> Any:
        summary = self._unpickle(SUMMARY)
        for text in summary["warnings"]:
            warnings.warn(f"From the cluster: {text}", stacklevel=2)
        return summary

    @cached_property
    def _estimator(self) -> Any:
        return self._unpickle(ESTIMATOR)

    def _unpickle(self, name: str) -> Any:
        with self._folder() as folder:
            return _unpickled(folder.read(name), self.uri)

    def _is_done_unless_cancelled(self) -> bool:
        if self.cancelled():
            raise SearchFailed(f"{self.task_name} was cancelled. Call fit to start it anew.")
        return self.done()

    def _fitted_attribute(self, name: str) -> Any:
        if not self.done():
            self._raise_not_fitted()
        if not hasattr(self._summary["search"], name):
            raise SetupError(f"The search has no {name}, since its refit= names no metric to rank by. See cv_results_.")
        return getattr(self._summary["search"], name)

    def _raise_not_fitted(self) -> NoReturn:
        from sklearn.exceptions import NotFittedError

        raise NotFittedError(self._unfinished_message())

    def _unfinished_message(self) -> str:
        if self._fit is None:
            return f"{self.task_name} has not been fitted. Call fit first."
        finished, total = self.progress()
        state = "was cancelled. Call fit to start it anew" if self.cancelled() else "is still running. Call wait first"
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
    with _translate_api_errors(), location.translate_errors("read"):
        record = location.read_record()
        if record is None:
            raise SetupError(f"No search is saved at {uri}. Give the `uri` of one that was fitted or persisted.")
        if record.python != packing.PYTHON:
            raise SetupError(f"{uri} was saved by Python {record.python}. Load it with that version.")
        search = _unpickled(location.folder.read(SEARCH), uri)
    found = ParallelSearch(search)
    found._options, found._fit = record.options, record.fit
    found._location = replace(location, namespace=replace(namespace, name=record.options.namespace))
    return found


@contextlib.contextmanager
def _progress_bar(search: ParallelSearch) -> Iterator[Callable[[list[str]], None]]:
    """Yield a function that redraws the bar, and prints those of the given problems that are new."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (search.task_name, BarColumn(), MofNCompleteColumn(), "candidates", TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False, redirect_stdout=False) as bar:
        task, printed = bar.add_task(search.task_name, total=None), set[str]()

        def update(problems: list[str]) -> None:
            for problem in problems:
                if problem not in printed:
                    bar.console.print(problem, markup=False, highlight=False)
            printed.update(problems)
            finished, total = search.progress()
            bar.update(task, completed=finished, total=total, refresh=True)

        yield update
        update([])


def _unpickled(content: bytes, uri: str) -> Any:
    try:
        return pickle.loads(content)
    except Exception as error:
        raise SetupError(
            f"Cannot load the search at {uri}: {error!r}. Use the packages and versions that it was fitted with."
        ) from error


@contextlib.contextmanager
def _translate_api_errors() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.transient and error.status != 401:  # Unchanged, so that an Airflow task tries again.
            raise
        raise SetupError(str(error.explained())) from None
