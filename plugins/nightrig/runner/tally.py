"""Know when a check has finished, from the steps that have."""

from collections.abc import Mapping, Sequence

from nightrig.reports import judging
from nightrig.reports.judging import Task
from nightrig.reports.record import Step
from nightrig.runner.messages import Finished


class Tally:
    def __init__(self, dag_id: str, titles: Mapping[str, str], tasks: Sequence[Task]) -> None:
        self._dag_id = dag_id
        self._titles = titles
        self._tasks = {task.task_id: task for task in tasks}
        self._steps: list[Step] = []

    def add(self, step: Step) -> Finished | None:
        self._steps.append(step)
        trouble = step if step.status.is_problem else None
        if not step.check:
            return Finished(dag_id=self._dag_id, trouble=trouble) if trouble else None
        done = [each for each in self._steps if (each.check, each.subject) == (step.check, step.subject)]
        if not trouble and self._colleagues(step) - {each.task_id for each in done}:
            return None
        check = judging.check_from(step.check, self._titles[step.check], step.subject, done)
        return Finished(dag_id=self._dag_id, check=check, trouble=trouble)

    def _colleagues(self, step: Step) -> set[str]:
        """The tasks that serve the same check for the same subject."""
        own = self._tasks[step.task_id]
        return {
            task.task_id
            for task in self._tasks.values()
            if task.check == own.check
            and (task.family == own.family if step.map_index >= 0 else task.subject == own.subject)
        }
