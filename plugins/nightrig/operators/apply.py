"""Create objects."""

import json
from collections.abc import Iterable
from typing import Any

from airflow.sdk import XComArg

from nightrig import yamlfile
from nightrig.errors import NotApplicable
from nightrig.kube import manifests, objects
from nightrig.kube.api.kinds import Kind
from nightrig.kube.manifests import Manifest
from nightrig.kube.ownership import digest
from nightrig.kube.writes import applying
from nightrig.operators import resources
from nightrig.operators.base import StepOperator, pass_on_inapplicability
from nightrig.preflight import site
from nightrig.runtime import functions
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Run


class ApplyOperator(StepOperator):
    """Create objects in the run's namespace, labelled as the run's. The output is the object, or a list of several.

    :param manifest: a file or folder (beside the DAG file, or under `include/manifests`), YAML text, an object,
        a list of these, another task's output, or a function that returns any of them.
    """

    def __init__(self, *, manifest: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.manifest = manifest  # Not a template field: Airflow would store and show it, Secrets included.
        yamlfile.check_size(manifest, f"The manifest of {self.task_id}")  # Airflow would walk through it all.
        XComArg.apply_upstream_relationship(self, manifest)

    def vet(self, run: Run) -> None:
        if callable(self.manifest):
            functions.validate(self.manifest, self.args)

    def manifests(self, run: Run, *, online: bool) -> list[Manifest]:
        if callable(self.manifest):
            known = functions.can_be_called_early(self.manifest, run, self.args, online=online)
        else:
            known = not _holds_pending(self.manifest)
        return self._load(run, self.manifest) if known else []

    def kinds(self, run: Run) -> list[Kind]:
        names = [objects.group_kind(each.body) for each in self.manifests(run, online=True)]
        return [kind for name in names if (kind := run.cluster.kinds.served(name))]

    def perform(self, attempt: Attempt) -> Any:
        run, step = attempt.run, attempt.step
        source = self.render_template(self.manifest, attempt.context)
        pass_on_inapplicability(source)
        loaded = self._load(run, source)
        for each in loaded:
            if site.is_skipped_without_scc(each.body) and (reason := site.missing_scc(run, each.body)):
                raise NotApplicable(reason)
        step.manifests = dict(_digests(loaded, run))
        seed = digest(run.owner.key, step.task_id, step.map_index)
        for created in applying.apply(run.cluster, run.owner, run.namespace, loaded, seed):
            attempt.seen.append(created)
            attempt.note(objects.title(created), "created")
        step.summary = f"Created {', '.join(map(objects.title, attempt.seen))}."
        return attempt.seen[0] if len(attempt.seen) == 1 else attempt.seen

    def _load(self, run: Run, source: Any) -> list[Manifest]:
        return manifests.load(
            functions.call(source, run, self.args) if callable(source) else source, run.manifest_folders
        )


def _holds_pending(value: Any) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else []
    return resources.is_pending(value) or any(map(_holds_pending, parts))


def _digests(loaded: Iterable[Manifest], run: Run) -> Iterable[tuple[str, str]]:
    """The same from run to run while the manifests are. A short password could be guessed from its digest."""

    def timeless(text: str) -> str:
        return text.replace(run.namespace, "").replace(f"-{run.owner.suffix}", "")

    for each in loaded:
        yield (
            timeless(objects.title(each.body)),
            digest(timeless(json.dumps(objects.sanitized(run.owner.apply_profile(each.body)), sort_keys=True))),
        )
