"""Change objects."""

from collections.abc import Mapping
from typing import Any

from airflow.sdk import XComArg

from nightrig import yamlfile
from nightrig.compat import tasks
from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.kube.ownership import digest
from nightrig.kube.writes import patching
from nightrig.kube.writes.patching import Patch
from nightrig.operators import resources, wording
from nightrig.operators.resources import ResourceOperator
from nightrig.runtime import functions
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Run


class PatchOperator(ResourceOperator):
    """Patch objects of this run. The output is each as the patch left it, which a sensor's `since` can start from.

    :param patch: a dict, a list of JSON patch operations, or a function of the object that returns one.
    :param patch_type: `merge`, `json` or `strategic`. By default `json` for a list, and otherwise `merge`.
    :param subresource: for example `status` or `scale`.
    """

    _verbs = ("get", "list", "patch")

    def __init__(self, *, patch: Any, patch_type: str = "", subresource: str = "", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.patch = patch  # Not a template field: Airflow would store and show it, Secrets included.
        self.patch_type = patch_type
        self._subresource = subresource
        yamlfile.check_size(patch, f"The patch of {self.task_id}")  # Airflow would walk through it all.
        XComArg.apply_upstream_relationship(self, patch)

    def describe(self, params: Mapping[str, Any]) -> str:
        part = f"the {wording.value(self._subresource)} of " if self._subresource else ""
        return f"Patches {part}{self._describe_resource()}{wording.patch(self.patch)}."

    def describe_output(self) -> str:
        return self._describe_resource()

    def validate(self, run: Run) -> None:
        super().validate(run)
        if callable(self.patch):
            functions.validate(self.patch, self.args, skip=1)
        elif not tasks.is_placeholder(self.patch):
            self._change(self.patch)

    def perform(self, attempt: Attempt) -> Any:
        run = attempt.run
        body = self._resolve_argument(attempt, self.patch)
        patched = []
        for obj in self._get_objects(attempt):
            change = self._change(functions.call(body, run, self.args, obj) if callable(body) else body)
            run.redactor.learn(_as_object(obj, change), is_submitted=True)
            run.owner.require_owned(run.cluster, obj)
            checkpoint = attempt.checkpoint(f"patch.{self._identity(obj, body)}", survives_clearing=True)
            patched.append(patching.patch(run.cluster, obj, change, checkpoint, attempt.generation))
            attempt.add_to_timeline(
                patched[-1], "patched" if obj["kind"] == "Secret" else f"patched: {objects.brief(change.body)}"
            )
        run.redactor.learn(patched, is_submitted=True)
        attempt.step.summary = f"Patched {objects.titles(patched)}."
        return self._one_or_list(patched)

    def _identity(self, obj: Object, body: Any) -> str:
        """Return a key that a retry of this patch shares. The object's version counts only if it was passed in."""
        if not callable(body):
            return digest(objects.uid(obj), body)
        return digest(objects.uid(obj), objects.version(obj) if obj in resources.as_list(self.resource) else "")

    def _change(self, body: Any) -> Patch:
        return Patch(body, self.patch_type or ("json" if isinstance(body, list) else "merge"), self._subresource)


def _as_object(obj: Object, change: Patch) -> Any:
    """Return a patch's body with the object's kind, by which a Secret's values are recognised."""
    return {"metadata": {}, **change.body, "kind": obj["kind"]} if isinstance(change.body, dict) else change.body
