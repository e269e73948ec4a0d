"""What all our tasks share: each says what it found, and a failed check explains itself and is not retried."""

import datetime
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn

from airflow.sdk import BaseOperator
from airflow.sdk.exceptions import AirflowFailException

from nightrig.errors import CheckFailed, Inconclusive, NightrigError, NotApplicable
from nightrig.kube.api import access
from nightrig.kube.api.access import NotPermitted, Permission
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import Kind
from nightrig.kube.manifests import Manifest
from nightrig.reports.record import Status
from nightrig.runtime import scenario_spec
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Run

_NOT_APPLICABLE = "nightrig.io/not-applicable"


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
        if group := self.get_closest_mapped_task_group():
            named = (getattr(each, "subject", "") for each in group.iter_tasks())
            self.subject = next((each for each in (subject, *named) if each != ""), "")
            if self.subject != "":
                self.map_index_template = self.map_index_template or "{{ task.subject }}"

    def perform(self, attempt: Attempt) -> Any:
        """Do the work, set the step's summary and return the output."""
        raise NotImplementedError

    def vet(self, run: Run) -> None:
        """Refuse what is wrong with the arguments, without a cluster."""

    def rehearse(self, run: Run) -> None:
        """Refuse what only the cluster shows to be wrong with them."""

    def manifests(self, run: Run, *, online: bool) -> list[Manifest]:
        """What the task will submit, as far as that is known before the run."""
        return []

    def preview(self, run: Run) -> list[Manifest]:
        """The same for people to read, with no cluster to ask. It may take a while, and hold made-up names."""
        return self.manifests(run, online=False)

    def kinds(self, run: Run) -> list[Kind]:
        """The kinds of the objects that it passes on, as far as they are known before the run."""
        return []

    def permissions(self, run: Run) -> Iterable[Permission]:
        return []

    def inapplicability(self, run: Run) -> str:
        """Why an `if_permitted` task cannot be done, if it cannot."""
        wanted = list(self.permissions(run)) if self.if_permitted else []
        if not (rules := access.missing(run.cluster, wanted) if wanted else []):
            return ""
        is_local = not run.has_own_namespace and all(each.kind.namespaced for each in wanted)
        return f"it needs more permissions. {access.how_to_grant(rules, 'Role' if is_local else 'ClusterRole')}"

    def execute(self, context: Any) -> Any:
        return self._guarded(context, self.perform)

    def render_template(self, content: Any, context: Any, jinja_env: Any = None, seen_oids: Any = None) -> Any:
        """Fill in other tasks' outputs. Text is never a template."""
        if isinstance(content, str):
            return content
        return super().render_template(content, context, jinja_env, seen_oids)

    def _guarded(self, context: Any, work: Callable[[Attempt], Any]) -> Any:
        attempt = Attempt(context, self.check, self._subject(context))
        try:
            for field in self.template_fields:
                pass_on_inapplicability(getattr(self, field))
            if why_not := self.inapplicability(attempt.run):
                raise NotApplicable(why_not)
            output = work(attempt)
        except (NotApplicable, NotPermitted) as reason:
            attempt.step.end_with(Status.NOT_APPLICABLE, reason)
            output = {_NOT_APPLICABLE: str(reason)}
        except KeyboardInterrupt:
            self._fail(attempt, Status.INTERRUPTED, NightrigError("The run was interrupted."))
        except NightrigError as error:
            self._explain(attempt, error)
        self.log.info("%s: %s", attempt.step.status.words, attempt.step.summary)
        attempt.report()
        return output

    def _explain(self, attempt: Attempt, raised: NightrigError) -> NoReturn:
        error = raised.explained() if isinstance(raised, ApiError) else raised
        if isinstance(raised, ApiError) and isinstance(error, Inconclusive) and not attempt.is_last:
            attempt.step.end_with(Status.ERROR, error)
            attempt.report(final=False)
            raise error from None
        if not isinstance(error, CheckFailed):
            self._fail(attempt, Status.ERROR, error)
        if attempt.run.scenario.cluster:
            self._diagnose(attempt, error)
        self._fail(attempt, Status.FAILED, error)

    def _diagnose(self, attempt: Attempt, error: CheckFailed) -> None:
        try:
            causes, evidence = attempt.run.with_retry_seconds(10).diagnose(attempt.seen, f"{error} {error.expected}")
        except (NightrigError, KeyboardInterrupt) as trouble:  # The failure itself must still be reported.
            self.log.warning("The failure could not be diagnosed: %r", trouble)
        else:
            error.causes += causes
            attempt.step.evidence.append(evidence)

    def _fail(self, attempt: Attempt, status: Status, error: NightrigError) -> NoReturn:
        attempt.step.end_with(status, error)
        attempt.report()
        raise AirflowFailException("\n".join([attempt.step.summary, *attempt.step.explanation])) from None

    def _subject(self, context: Any) -> str:
        index = context["ti"].map_index
        if index is not None and index >= 0:
            return str(self.subject or f"#{index}")
        return str(self.subject or scenario_spec.default_subject(self))


def pass_on_inapplicability(value: Any) -> None:
    """A task that is fed by one that was not applicable is not applicable either, for the same reason."""
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    for each in (value, *parts):
        if isinstance(each, dict) and _NOT_APPLICABLE in each:
            raise NotApplicable(each[_NOT_APPLICABLE])
