"""The first task of a scenario."""

from collections.abc import Mapping
from typing import Any

from nightrig.errors import SetupError
from nightrig.operators import wording
from nightrig.operators.base import StepOperator
from nightrig.operators.lifecycle import refusal
from nightrig.preflight.validation import find_problems, validate_offline
from nightrig.reports.record import Platform
from nightrig.runtime import scenario_spec, selection
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Run

_CONNECTION = "kubernetes_conn_id"


class PreflightOperator(StepOperator):
    def describe(self, params: Mapping[str, Any]) -> str:
        spec = scenario_spec.of(self.dag)
        needs = [f"({each.replace('|', ' or ')})" if "|" in each else each for each in spec.needs] if spec else []
        return (
            f"Before anything is created, checks the params and manifests, and that the cluster of the connection "
            f"{params.get(_CONNECTION)} answers, grants the permissions and serves "
            f"{wording.listed(needs) if needs else 'the kinds that the tasks use'}."
        )

    def perform(self, attempt: Attempt) -> Any:
        self._validate_input(attempt)
        attempt.step.platform = platform = Platform()
        if problems := find_problems(attempt.run, platform):
            attempt.step.is_refusal = _params_are_at_fault(attempt.run, platform)
            raise SetupError("\n".join(problems))
        attempt.step.summary = (
            f"Kubernetes {platform.kubernetes} has the kinds and permissions that the scenario needs."
        )

    def _validate_input(self, attempt: Attempt) -> None:
        refusal.validate_names(attempt.run)  # The verdict task sees such a mistake by itself.
        if problems := refusal.format_problems(attempt.run):
            attempt.step.is_refusal = problems.keys() <= refusal.changed_params(attempt.run).keys()
            raise SetupError("\n".join(f"The param {name}: {problem}" for name, problem in problems.items()))
        try:
            validate_offline(attempt.run)
        except SetupError:
            attempt.step.is_refusal = refusal.passes_with_defaults(attempt.run, _raise_if_invalid)
            raise


def _raise_if_invalid(run: Run) -> None:
    validate_offline(run)


def _params_are_at_fault(run: Run, platform: Platform) -> bool:
    """Return whether the run named a connection that does not exist, or its cluster would take the default params."""
    if not platform.kubernetes:
        return _CONNECTION in refusal.changed_params(run) and not run.has_used_cluster
    keep = (_CONNECTION, selection.PARAM)
    return refusal.passes_with_defaults(run, lambda usual: find_problems(usual, Platform()), keep)
