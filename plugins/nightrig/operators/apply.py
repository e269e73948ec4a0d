"""Create objects."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from airflow.sdk import XComArg

from nightrig import yamlfile
from nightrig.errors import NotApplicable
from nightrig.kube import manifests, objects
from nightrig.kube.manifests import Manifest, kubectl_yaml
from nightrig.kube.ownership import digest
from nightrig.kube.writes import applying
from nightrig.operators import arguments, wording
from nightrig.operators.base import StepOperator
from nightrig.preflight import site
from nightrig.redaction import Redactor
from nightrig.runtime import functions
from nightrig.runtime.attempt import Attempt, StepResult
from nightrig.runtime.run import Mode, Plan, Run

_MAX_TEXT, _MAX_ALL_TEXTS = 64 * 2**10, 256 * 2**10  # Of the manifests that are kept for diffs.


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

    def describe(self, params: Mapping[str, Any]) -> str:
        return f"Creates {wording.manifest(self.manifest)}."

    def describe_output(self) -> str:
        is_unknown = arguments.has_placeholder(self.manifest) and not isinstance(self.manifest, dict)
        return f"what {self.task_id} created" if is_unknown else wording.manifest(self.manifest)

    def validate(self, run: Run) -> None:
        if callable(self.manifest):
            functions.validate(self.manifest, self.args)

    def plan(self, run: Run, mode: Mode) -> Plan:
        if callable(self.manifest):
            is_known = functions.can_call_before_the_run(self.manifest, run, self.args, mode)
        else:
            is_known = not arguments.has_placeholder(self.manifest)
        plan = Plan(manifests=self._load(run, self.manifest) if is_known else [])
        if mode is Mode.ONLINE:
            kinds = (run.cluster.kinds.served(objects.group_kind(each.body)) for each in plan.manifests)
            plan.output_kinds = list(filter(None, kinds))
        return plan

    def perform(self, attempt: Attempt) -> Any:
        run, step = attempt.run, attempt.step
        source = self._resolve_argument(attempt, self.manifest)
        loaded = self._load(run, source)
        for each in loaded:
            if site.is_skipped_without_scc(each.body) and (reason := site.missing_scc(run, each.body)):
                raise NotApplicable(reason)
        attempt.require_objects()
        note_manifests(step, loaded, run)
        seed = digest(run.owner.key, step.task_id, step.map_index)
        for created in applying.apply(run.cluster, run.owner, run.namespace, loaded, seed):
            attempt.seen.append(created)
            attempt.add_created(created)
        step.summary = f"Created {objects.titles(attempt.seen)}."
        return attempt.seen[0] if len(attempt.seen) == 1 else attempt.seen

    def _load(self, run: Run, source: Any) -> list[Manifest]:
        return manifests.load(
            functions.call(source, run, self.args) if callable(source) else source, run.manifest_folders
        )


def note_manifests(step: StepResult, loaded: Iterable[Manifest], run: Run) -> None:
    """Give the step each manifest's digest and text, which are the same in every run and have no credentials."""

    def without_run_names(text: str) -> str:
        return text.replace(run.namespace, "").replace(f"-{run.owner.suffix}", "")

    room = _MAX_ALL_TEXTS
    for each in loaded:
        # A new redactor goes by the manifest alone, and not by what else this run has seen.
        body = Redactor().hide(objects.without_managed_fields(run.owner.apply_profile(each.body)))
        as_json = json.dumps(body, sort_keys=True)
        name = step.manifests[without_run_names(objects.title(each.body))] = digest(without_run_names(as_json))
        if len(as_json) <= min(room, _MAX_TEXT):
            room -= len(as_json)
            text = kubectl_yaml.dump(run.redactor.hide(body), sort_keys=True)
            text = text.replace(run.namespace, "NAMESPACE") if run.has_own_namespace else text
            step.manifest_texts[name] = text.replace(f"-{run.owner.suffix}", "")
