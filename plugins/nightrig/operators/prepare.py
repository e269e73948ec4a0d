"""Call a function whose result other tasks take, or are mapped over."""

from collections.abc import Callable, Mapping
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube import manifests
from nightrig.operators import wording
from nightrig.operators.base import StepOperator
from nightrig.runtime import functions
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Mode, Plan, Run


class PrepareOperator(StepOperator):
    """Call a function whose result other tasks take, or are mapped over.

    Preflight calls it as well, so a `SetupError` from it refuses the run before anything is created. Where the result
    is a list of dicts, preflight validates what each has under `manifest`, and its errors name any `place` beside it.

    :param prepare: the function. It must have no side effects.
    """

    def __init__(self, *, prepare: Callable[..., Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.prepare = prepare

    def describe(self, params: Mapping[str, Any]) -> str:
        return f"Prepares the later tasks with {wording.function(self.prepare)}."

    def validate(self, run: Run) -> None:
        functions.validate(self.prepare, self.args)

    def plan(self, run: Run, mode: Mode) -> Plan:
        plan = Plan()
        if functions.can_call_before_the_run(self.prepare, run, self.args, mode):
            result = functions.call(self.prepare, run, {})
            if isinstance(result, list):
                plan.manifests = [
                    manifests.Manifest(each.body, str(item.get("place") or each.place))
                    for item in result
                    if isinstance(item, dict) and item.get("manifest")
                    for each in manifests.load(item["manifest"], run.manifest_folders)
                ]
        return plan

    def perform(self, attempt: Attempt) -> Any:
        result = functions.call(self.prepare, attempt.run, self.args)
        if result is None:
            raise SetupError(f"{functions.name_of(self.prepare)} returned nothing. Return what other tasks need.")
        attempt.step.summary = f"Prepared {len(result)} items." if isinstance(result, list) else "Prepared."
        return functions.to_xcom(result, self.prepare)
