"""Check any number of subjects with a fixed number of tasks: one that surveys them all, and one for each check."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from nightrig.errors import CheckFailed, Inconclusive, NotApplicable
from nightrig.kube.manifests import Manifest
from nightrig.operators import wording
from nightrig.operators.apply import note_manifests
from nightrig.operators.base import StepOperator
from nightrig.platforms.surveys import Scope, Survey
from nightrig.reports.record import Status, Step, first_names
from nightrig.runtime import scenario_spec
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Mode, Plan, Run


class SurveyOperator(StepOperator):
    """Make a survey. It passes whatever it finds, and leaves the results for each check's `SurveyCheckOperator`."""

    def __init__(self, *, survey: Survey, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.survey = survey

    def describe(self, params: Mapping[str, Any]) -> str:
        return f"Checks every subject with {wording.function(self.survey.perform)}."

    def plan(self, run: Run, mode: Mode) -> Plan:
        examples = self._examples(run)
        if mode is not Mode.ONLINE:
            return Plan(manifests=examples)
        # Only the survey knows whether it needs its cluster-scoped objects here.
        namespaced = [each for each in examples if run.cluster.kinds.of(each.body).namespaced]
        return Plan(manifests=namespaced, permissions=list(self.survey.preflight(_scope(run))))

    def perform(self, attempt: Attempt) -> Any:
        run, step = attempt.run, attempt.step
        attempt.require_objects()
        note_manifests(step, self._examples(run), run)
        found = self.survey.perform(_scope(run))
        attempt.boundary.learn_around(found.evidence.objects, is_from_cluster=True)  # A log may show a Secret's value.
        step.summary, step.versions = found.summary, found.versions
        step.exhibits, step.warnings, step.evidence = list(found.exhibits), list(found.warnings), [found.evidence]
        by_check: dict[str, list[Any]] = {}
        for each in found.results:
            by_check.setdefault(each.check, []).append(each.model_dump(mode="json", exclude_defaults=True))
        for check, results in by_check.items():  # Apart, so that each check's task reads only its own.
            attempt.context["ti"].xcom_push(check, attempt.boundary.seal(results))

    def _examples(self, run: Run) -> list[Manifest]:
        return [Manifest(each, self.task_id) for each in self.survey.examples(run.params, run.owner.suffix)]


class SurveyCheckOperator(StepOperator):
    """Reports what the survey found of this check, with a result for each subject. It fails if any of them did."""

    def __init__(self, *, survey: SurveyOperator, after: Sequence["SurveyCheckOperator"] = (), **kwargs: Any) -> None:
        """Selecting this check selects those in `after` too. It runs even if they fail, since that is by subject."""
        super().__init__(trigger_rule="one_success", **kwargs)
        self._survey_task = survey.task_id
        self.set_upstream([survey, *after])

    def perform(self, attempt: Attempt) -> Any:
        step = attempt.step
        results = attempt.boundary.receive(attempt.context["ti"].xcom_pull(task_ids=self._survey_task, key=self.check))
        own = {"task_id": step.task_id, "map_index": step.map_index}
        step.parts = [Step.model_validate(each | own) for each in results or []]
        if not step.parts:
            raise Inconclusive(f"Task {self._survey_task} has no result for {self.check}. Clear the whole run.")
        counts = Counter(each.status for each in step.parts)
        step.summary = ", ".join(f"{counts[status]} {status.words}" for status in Status if counts[status]) + "."
        if problems := [each for each in step.parts if each.status.is_problem]:
            lines = [f"{each.subject}: {each.summary}" for each in problems[:10]]
            names = first_names([each.subject for each in problems])
            error = CheckFailed if counts[Status.FAILED] else Inconclusive
            raise error("\n".join([f"{step.summary} It did not pass for {names}.", *lines]))
        if not counts[Status.PASSED]:
            raise NotApplicable(step.summary)

    def _diagnose(self, attempt: Attempt, error: CheckFailed) -> None:
        """The survey has given each subject its own causes."""


def _scope(run: Run) -> Scope:
    checks = {task.check for task in scenario_spec.tasks_of(run.dag) if task.task_id not in run.skipped_tasks}
    return Scope(run.cluster, run.owner, run.namespace, run.params, checks)
