"""Wait for a workload whose pods may first have to pull their images."""

from collections.abc import Callable, Mapping
from typing import Any

from nightrig import injection
from nightrig.kube.api.access import Permission
from nightrig.kube.api.kinds import EVENT, Target
from nightrig.kube.waits import conditions, pulls, rejections
from nightrig.kube.waits.spec import Wait
from nightrig.operators import wording
from nightrig.runtime import functions
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Mode, Plan, Run
from nightrig.sensors.condition import ConditionSensor

PULL_SECONDS = 20 * 60


class WorkloadSensor(ConditionSensor):
    """A `ConditionSensor` that allows for a slow image pull, and fails soon if its pods can never start.

    :param pods: a function, called like `resource`, that returns the workload's `pulls.Pods`.
    :param pull_timeout: seconds of pulling that do not count against `timeout`. The run's `timeout` param, if it is
        set, limits the whole wait.
    :param rejected: a condition on warning events that ends the wait if the workload can never get its pods.
    """

    def __init__(
        self,
        *,
        pods: Callable[..., pulls.Pods],
        pull_timeout: float = PULL_SECONDS,
        rejected: Callable[..., bool] = rejections.has_been_rejected,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.pods = pods
        self.pull_timeout = pull_timeout
        self.rejected = rejected

    def describe(self, params: Mapping[str, Any]) -> str:
        if params.get("timeout"):
            return super().describe(params)
        return f"{super().describe(params)} Pulling images may add up to {wording.seconds(self.pull_timeout)}."

    def plan(self, run: Run, mode: Mode) -> Plan:
        plan = super().plan(run, mode)
        if mode is Mode.ONLINE:
            plan.permissions += [Permission(EVENT, "", self._namespace or run.namespace, verb) for verb in self._verbs]
        return plan

    def _build_waits(self, attempt: Attempt) -> list[Wait]:
        run, planned = attempt.run, super()._build_waits(attempt)
        pods = functions.call(self.pods, run, self.args)
        alarms = {pulls.FAILURE_EVENTS: pulls.has_failed, rejections.EVENTS: self.rejected}
        available = {**self.args, "pods": pods.model_dump()}
        guards = [
            Wait(
                target=Target(EVENT, self._namespace or run.namespace, fields=fields),
                until=[conditions.never],
                fail_on=[alarm],
                args={name: available[name] for name in injection.requested(alarm, available, skip=1)},
                is_guard=True,
                began=planned[-1].began,
                deadline=planned[-1].deadline,
            )
            for fields, alarm in alarms.items()
        ]
        allowance = None if run.params.get("timeout") else pulls.Allowance(pods=pods, seconds=self.pull_timeout)
        return [each.model_copy(update={"pull_allowance": allowance}) for each in (*guards, *planned)]
