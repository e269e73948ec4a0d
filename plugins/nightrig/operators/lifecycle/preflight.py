"""The first task of a scenario."""

from typing import Any

from nightrig.operators.base import StepOperator
from nightrig.preflight.validation import validate_offline, validate_online
from nightrig.reports.record import Platform
from nightrig.runtime.attempt import Attempt


class PreflightOperator(StepOperator):
    def perform(self, attempt: Attempt) -> Any:
        validate_offline(attempt.run)
        attempt.step.platform = platform = Platform()
        validate_online(attempt.run, platform)
        attempt.step.summary = (
            f"Kubernetes {platform.kubernetes} has the kinds and permissions that the scenario needs."
        )
