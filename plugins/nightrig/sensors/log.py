"""Wait for a line in a pod's log."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Mapping, Sequence
from typing import Any

from nightrig.compat import tasks
from nightrig.kube.patterns import Pattern
from nightrig.kube.pods.spec import LogOutcome, LogWait
from nightrig.operators import resources, wording
from nightrig.operators.pods import PodsOperator
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Run
from nightrig.sensors.base import SECONDS_BEFORE_DEFERRING, Sensor, defers
from nightrig.triggers.log import LogTrigger


class LogSensor(PodsOperator):
    """Wait until any container of any pod of `resource` logs a matching line. The output is the named groups.

    :param pattern: a regular expression for the line.
    :param fail_on: a regular expression, or a list of them, for a line that fails the wait if it comes first.
    :param namespace: where to look, if not in the run's namespace.
    :param deferrable: whether to wait in the triggerer. By default, as `NIGHTRIG_WAITS` says.
    """

    template_fields: Sequence[str] = (*PodsOperator.template_fields, "pattern", "fail_on")
    ui_color = Sensor.ui_color
    _pod_access = (("log", "get"),)

    def __init__(
        self,
        *,
        pattern: Any,
        fail_on: Any = (),
        timeout: float = 300,
        namespace: str = "",
        deferrable: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(timeout=timeout, **kwargs)
        self.pattern = pattern
        self.fail_on = [] if fail_on is None or fail_on == "" else resources.as_list(fail_on)
        self.deferrable = deferrable
        self._namespace = namespace

    def describe(self, params: Mapping[str, Any]) -> str:
        limit = wording.seconds(self.timeout, params)
        failures = wording.listed(map(wording.pattern, self.fail_on), "or")
        return (
            f"Waits up to {limit} for {self._describe_pod('a pod')} to log a line that matches "
            f"{wording.pattern(self.pattern)}.{f' It fails at once on {failures}.' if self.fail_on else ''}"
        )

    def validate(self, run: Run) -> None:
        super().validate(run)
        for argument, given in [("pattern", self.pattern), *(("fail_on", each) for each in self.fail_on)]:
            if not tasks.is_placeholder(given):
                Pattern(given, argument)
        defers(self.deferrable)

    def perform(self, attempt: Attempt) -> Any:
        from nightrig.kube.pods import logs  # aiohttp is too slow to import while a DAG is parsed.

        run = attempt.run
        self.fail_on = resources.as_list(self.fail_on)
        self.validate(run)
        attempt.step.started = began = attempt.once("start", time.time)
        wait = LogWait(
            scope=self._scope(attempt),
            pattern=Pattern(self.pattern).text,
            fail_on=[Pattern(each).text for each in self.fail_on],
            container=self.container,
            began=began,
            deadline=began + run.timeout_or(self.timeout),
        )
        follow = functools.partial(logs.wait_for_line, wait, run.cluster.client.connector())
        if not defers(self.deferrable):
            return self._wait_then(attempt, lambda: asyncio.run(follow()), functools.partial(self._finish, attempt))
        if not run.scenario.background:
            with contextlib.suppress(TimeoutError):
                return self._finish(attempt, asyncio.run(asyncio.wait_for(follow(), SECONDS_BEFORE_DEFERRING)))
        sealer = attempt.boundary.sealer
        return self._defer_to(attempt, LogTrigger(run.conn_id, sealer.seal(wait.model_dump_json()), sealer.key))

    def _resumed(self, event: str, attempt: Attempt) -> Any:
        self._resolve_references(attempt)
        attempt.step.started = attempt.checkpoint("start").read() or attempt.step.started
        return self._finish(attempt, LogOutcome.model_validate_json(attempt.boundary.sealer.unseal(event)))

    def _finish(self, attempt: Attempt, outcome: LogOutcome) -> Any:
        attempt.require_met([outcome])
        attempt.step.summary = "\n".join([outcome.summary, *outcome.notes])
        return outcome.groups
