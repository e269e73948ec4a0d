"""The first task of a scenario."""

from typing import Any

from nightrig.errors import SetupError
from nightrig.operators.base import StepOperator
from nightrig.preflight.validation import find_problems, validate_offline
from nightrig.reports.record import Platform
from nightrig.runtime.attempt import Attempt


class PreflightOperator(StepOperator):
    def perform(self, attempt: Attempt) -> Any:
        validate_offline(attempt.run)
        attempt.step.platform = platform = Platform()
        if problems := find_problems(attempt.run, platform):
            raise SetupError("\n".join(problems))
        attempt.step.summary = (
            f"Kubernetes {platform.kubernetes} has the kinds and permissions that the scenario needs."
        )
