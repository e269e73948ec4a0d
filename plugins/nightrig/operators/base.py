"""The base of our tasks. Each reports its result, and a failed check is diagnosed and not retried."""

import asyncio
import datetime
import functools
import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
from typing import Any, NoReturn, TypeVar

from airflow.sdk import BaseOperator
from airflow.sdk.exceptions import AirflowFailException
from airflow.triggers.base import BaseTrigger

from nightrig import measurements, platforms
from nightrig.compat import tasks
from nightrig.errors import CheckFailed, Inconclusive, NightrigError, NotApplicable
from nightrig.kube.api.access import NotPermitted
from nightrig.kube.api.errors import ApiError
from nightrig.preflight import validation
from nightrig.reports.record import Status
from nightrig.runtime import scenario_spec, task_descriptions
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Mode, Plan, Run
from nightrig.triggers.background import BackgroundTrigger

_NOT_APPLICABLE = "nightrig.io/not-applicable"
_SECONDS_BEFORE_YIELDING = 0.5  # Under `nightrig run`. Most waits are over by then, and deferring is not free.

_T = TypeVar("_T")


class StepOperator(BaseOperator):
    """Subclasses implement `perform`.

    :param check: the id of the check that the task serves.
    :param subject: what the check is about. By default the task's group; in a mapped group, what its first task says.
    :param args: values, usually other tasks' outputs, for the task's functions and conditions.
    :param if_permitted: without its permissions the task is not applicable, where otherwise the run is refused.
    """

    template_fields: Sequence[str] = ("subject", "args")
    ui_color = "#e3ecfb"

    def __init__(
        self,
        *,
        check: str = "",
        subject: Any = "",
        args: Mapping[str, Any] | None = None,
        if_permitted: bool = False,
        retries: int = 2,
        retry_delay: datetime.timedelta = datetime.timedelta(seconds=3),
        **kwargs: Any,
    ) -> None:
        super().__init__(retries=retries, retry_delay=retry_delay, **kwargs)
        self.check = check
        self.if_permitted = if_permitted
        self.args = dict(args or {})
        self.subject = subject
        if group := tasks.mapped_group(self):
            named = (getattr(each, "subject", "") for each in tasks.in_group(group))
            self.subject = next((each for each in (subject, *named) if each != ""), "")
            if self.subject != "":
                self.map_index_template = self.map_index_template or "{{ task.subject }}"

    def perform(self, attempt: Attempt) -> Any:
        """Do the work, set the step's summary and return the output."""
        raise NotImplementedError

    def describe(self, params: Mapping[str, Any]) -> str:
        """Return in plain sentences what this task does, for its docs and its log. By default, the docstring's."""
        return inspect.cleandoc(type(self).__doc__ or f"Runs the step {self.task_id}.").partition("\n\n")[0]

    def describe_output(self) -> str:
        """Return what other tasks' descriptions call this one's output."""
        return f"the output of {self.task_id}"

    def validate(self, run: Run) -> None:
        """Raise `SetupError` for a wrong argument. It does not ask the cluster."""

    def plan(self, run: Run, mode: Mode) -> Plan:
        """Return what the task will submit and need, for preflight to check."""
        return Plan()

    def execute(self, context: Any) -> Any:
        return self._run_step(context, self.perform, is_start=True)

    def resume(self, context: Any, event: Any) -> Any:
        return self._run_step(context, functools.partial(self._resumed, event))

    def resume_in_process(self, context: Any, event: None = None) -> Any:
        background, instance = Run.of(context).scenario.background, context["ti"]
        return background and background.resume((instance.task_id, instance.map_index))

    def render_template(self, content: Any, context: Any, jinja_env: Any = None, seen_oids: Any = None) -> Any:
        """Fill in other tasks' outputs. Text is never a template."""
        if isinstance(content, str):
            return content
        return super().render_template(content, context, jinja_env, seen_oids)

    def _wait_then(self, attempt: Attempt, wait: Callable[[], _T], finish: Callable[[_T], Any]) -> Any:
        """Call `wait`, and return what `finish` makes of its result. It must be the last thing that `perform` does.

        Under `nightrig run` other tasks run meanwhile, and `wait` is in a thread, where it cannot ask Airflow anything.
        """
        background = attempt.run.scenario.background
        if not background or self.execution_timeout:  # `DAG.test` does not apply it to a deferred task.
            return finish(wait())
        future = background.start(wait)
        if futures.wait([future], _SECONDS_BEFORE_YIELDING).done:
            return finish(future.result())
        rest = functools.partial(self._finish_wait, future, finish)
        background.defer(attempt.instance, future, functools.partial(self._guarded, attempt, rest))
        return self.defer(trigger=BackgroundTrigger(), method_name="resume_in_process")  # type: ignore[no-untyped-call]

    def _finish_wait(self, future: futures.Future[_T], finish: Callable[[_T], Any]) -> Any:
        return finish(future.result())

    def _defer_to(self, attempt: Attempt, trigger: BaseTrigger) -> Any:
        """Have the triggerer run `trigger`, and `_resumed` take its event. `nightrig run` has no triggerer."""
        if not attempt.run.scenario.background:
            return self.defer(trigger=trigger, method_name="resume")

        async def first_event() -> Any:
            return (await anext(trigger.run())).payload

        return self._wait_then(attempt, lambda: asyncio.run(first_event()), lambda event: self._resumed(event, attempt))

    def _resumed(self, event: Any, attempt: Attempt) -> Any:
        """Finish the work with the event of the trigger that was given to `_defer_to`, and return the output."""
        raise NotImplementedError

    def _run_step(self, context: Any, work: Callable[[Attempt], Any], *, is_start: bool = False) -> Any:
        attempt = Attempt(context, self.check, self._subject(context))
        return self._guarded(attempt, functools.partial(self._work_if_applicable, attempt, work, is_start=is_start))

    def _guarded(self, attempt: Attempt, work: Callable[[], Any]) -> Any:
        with attempt.boundary.guard_logs(), measurements.collect(attempt.measured):
            return attempt.boundary.seal(self._work_and_report(attempt, work))

    def _work_if_applicable(self, attempt: Attempt, work: Callable[[Attempt], Any], *, is_start: bool) -> Any:
        self._receive_arguments(attempt)
        if is_start:
            self._log_description(attempt)
        for field in self.template_fields:
            propagate_not_applicable(getattr(self, field))
        if not_permitted := validation.why_not_permitted(attempt.run, self):
            raise NotApplicable(not_permitted)
        return work(attempt)

    def _log_description(self, attempt: Attempt) -> None:
        run, work = attempt.run, task_descriptions.sentences(lambda: self.describe(attempt.run.params))
        paragraphs = task_descriptions.paragraphs(run.scenario.checks, self.check, attempt.step.subject, work)
        self.log.info("%s", " ".join(attempt.boundary.hide(paragraphs)))

    def _work_and_report(self, attempt: Attempt, work: Callable[[], Any]) -> Any:
        try:
            output = work()
        except (NotApplicable, NotPermitted) as reason:
            attempt.step.end_with(Status.NOT_APPLICABLE, reason)
            output = {_NOT_APPLICABLE: str(reason)}
        except KeyboardInterrupt:
            self._fail(attempt, Status.INTERRUPTED, NightrigError("The run was interrupted."))
        except NightrigError as error:
            self._handle_error(attempt, error)
        attempt.run.redactor.learn(output)
        attempt.report()
        self.log.info("%s: %s", attempt.step.status.words, attempt.step.summary)
        return output

    def _receive_arguments(self, attempt: Attempt) -> None:
        """Restore the credentials in all arguments, since any may be mapped. Airflow shows `subject`, so not there."""
        attempt.boundary.inherit()
        for name, value in list(vars(self).items()):
            if not name.startswith("_") and name not in ("subject", "executor_config", "default_args"):
                vars(self)[name] = attempt.boundary.receive(value)
        attempt.boundary.mask()

    def _resolve_argument(self, attempt: Attempt, argument: Any) -> Any:
        """Fill in other tasks' outputs in an argument that may hold credentials, and so is not a template field."""
        value = attempt.boundary.receive(self.render_template(argument, attempt.context))
        propagate_not_applicable(value)
        return value

    def _handle_error(self, attempt: Attempt, raised: NightrigError) -> NoReturn:
        error = raised.explained() if isinstance(raised, ApiError) else raised
        if isinstance(raised, ApiError) and isinstance(error, Inconclusive) and not attempt.is_last_try:
            attempt.step.end_with(Status.ERROR, error)
            attempt.report(final=False)
            raise Inconclusive(attempt.step.summary) from None
        if not isinstance(error, CheckFailed):
            self._fail(attempt, Status.ERROR, error)
        if attempt.run.scenario.cluster:
            self._diagnose(attempt, error)
        self._fail(attempt, Status.FAILED, error)

    def _diagnose(self, attempt: Attempt, error: CheckFailed) -> None:
        try:
            causes, evidence = attempt.run.with_retry_seconds(10).diagnose(attempt.seen, f"{error} {error.expected}")
        except (NightrigError, KeyboardInterrupt) as other:  # The failure itself must still be reported.
            self.log.warning("The failure could not be diagnosed: %s", attempt.boundary.hide(repr(other)))
        else:
            if not attempt.is_about_a_result:
                error.causes = list(dict.fromkeys([*error.causes, *causes]))
            attempt.step.evidence.append(evidence)
            for rules, obj in itertools.product(platforms.diagnosis_rules(), attempt.seen[:1]):
                error.exhibits += rules.exhibits(obj, evidence, attempt.step.subject)

    def _fail(self, attempt: Attempt, status: Status, error: NightrigError) -> NoReturn:
        attempt.step.end_with(status, error)
        attempt.report()
        message = "\n".join([attempt.step.summary, *attempt.step.explanation])
        self.log.error("%s", message)  # Airflow logs every exception with a traceback, so the reason goes above it.
        raise AirflowFailException(message) from None

    def _subject(self, context: Any) -> str:
        index = context["ti"].map_index
        if isinstance(self.subject, dict) and _NOT_APPLICABLE in self.subject:
            return f"#{index}"
        if index is not None and index >= 0:
            return str(self.subject or f"#{index}")
        return str(self.subject or scenario_spec.default_subject(self))


def propagate_not_applicable(value: Any) -> None:
    """Raise `NotApplicable` if the value, or one of its items, is the output of a task that was not applicable."""
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    for each in (value, *parts):
        if isinstance(each, dict) and _NOT_APPLICABLE in each:
            raise NotApplicable(each[_NOT_APPLICABLE])
