"""Check that the server refuses an object."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from airflow.sdk import XComArg

from nightrig import yamlfile
from nightrig.errors import CheckFailed
from nightrig.kube import manifests, objects
from nightrig.kube.api.access import Permission
from nightrig.kube.manifests import Manifest
from nightrig.kube.objects import Object
from nightrig.kube.ownership import Owner
from nightrig.kube.writes import applying, rejecting
from nightrig.operators import arguments, wording
from nightrig.operators.base import StepOperator
from nightrig.operators.resources import validate_seconds
from nightrig.runtime import functions
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Mode, Plan, Run


class RejectionOperator(StepOperator):
    """Submit objects as a dry run, and pass if the server refuses each. The output is its message, or a list of them.

    :param manifest: as for `ApplyOperator`.
    :param message: a regular expression that the refusal must match. Without it, any policy's refusal will do.
    :param timeout: seconds for which to ask again, since a new policy is not enforced at once.
    :param apply_profile: False to submit the objects without the profile's images, labels and other settings.
    """

    template_fields: Sequence[str] = (*StepOperator.template_fields, "message")

    def __init__(
        self, *, manifest: Any, message: Any = None, timeout: float = 10, apply_profile: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.manifest = manifest  # Not a template field: Airflow would store and show it, Secrets included.
        self.message = message
        self._supplied = arguments.placeholders(message=message)
        self.timeout = timeout
        self.apply_profile = apply_profile
        yamlfile.check_size(manifest, f"The manifest of {self.task_id}")  # Airflow would walk through it all.
        XComArg.apply_upstream_relationship(self, manifest)

    def describe(self, params: Mapping[str, Any]) -> str:
        message = f" with a message that matches {wording.pattern(self.message)}" if self.message else ""
        is_shortened = isinstance(self.timeout, int | float) and (params.get("timeout") or 0) < self.timeout
        return (
            f"Submits {wording.manifest(self.manifest)} as a dry run, and passes if the server refuses it{message} "
            f"within {wording.seconds(self.timeout, params if is_shortened else None)}."
        )

    def validate(self, run: Run) -> None:
        if callable(self.manifest):
            functions.validate(self.manifest, self.args)
        arguments.optional_pattern(self.message, "message")
        validate_seconds("timeout", self.timeout)

    def plan(self, run: Run, mode: Mode) -> Plan:
        """Return only kinds and permissions. Preflight would refuse the manifests themselves."""
        if callable(self.manifest):
            is_known = functions.can_call_before_the_run(self.manifest, run, self.args, mode)
        else:
            is_known = not arguments.has_placeholder(self.manifest)
        bodies = [each.body for each in self._load(run, self.manifest)] if is_known else []
        plan = Plan(kind_names=list(map(objects.group_kind, bodies)))
        if mode is Mode.ONLINE:
            kinds = filter(None, map(run.cluster.kinds.served, plan.kind_names))
            plan.permissions = [Permission(kind, "", run.namespace, "create") for kind in kinds]
        return plan

    def perform(self, attempt: Attempt) -> Any:
        run = attempt.run
        arguments.require_supplied(self, self._supplied)
        self.validate(run)
        source = self._resolve_argument(attempt, self.manifest)
        owner = run.owner if self.apply_profile else Owner(run.owner.dag_id, run.owner.run_id)
        bodies = [owner.mark(applying.placed(run.cluster, run.namespace, each)) for each in self._load(run, source)]
        message, cluster = arguments.optional_pattern(self.message, "message"), run.cluster
        # The run's timeout may only shorten it: a policy that admits the object would be asked for all that time.
        deadline = attempt.once("deadline", lambda: time.time() + min(self.timeout, run.timeout_or(self.timeout)))
        return self._wait_then(
            attempt,
            lambda: [rejecting.require_refusal(cluster, each, message, deadline) for each in bodies],
            lambda refusals: self._finish(attempt, bodies, refusals),
        )

    def _finish(self, attempt: Attempt, bodies: Sequence[Object], refusals: list[str]) -> Any:
        pairs = zip(map(objects.title, bodies), refusals, strict=True)
        attempt.step.summary = "\n".join(f"The server refused {title}: {refusal}" for title, refusal in pairs)
        return refusals[0] if len(refusals) == 1 else refusals

    def _diagnose(self, attempt: Attempt, error: CheckFailed) -> None:
        """The state of the run's other objects explains only a webhook that does not answer."""
        attempt.is_about_a_result = "webhook does not answer" not in str(error)
        super()._diagnose(attempt, error)

    def _load(self, run: Run, source: Any) -> list[Manifest]:
        given = functions.call(source, run, self.args) if callable(source) else source
        loaded = manifests.load(given, run.manifest_folders, check_templates=False)
        run.redactor.learn([each.body for each in loaded], is_submitted=True)
        return loaded
