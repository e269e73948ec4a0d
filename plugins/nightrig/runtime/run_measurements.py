"""Join what a run's tasks measured, and the cluster's times for the workloads that they submitted."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from nightrig import platforms
from nightrig.kube.times import stamps
from nightrig.kube.times.stamps import Stamps
from nightrig.kube.times.workloads import Workloads
from nightrig.measurements import MAX_VALUES, Measurement
from nightrig.reports.record import Step
from nightrig.runtime.attempt import StepResult, Submitted


class RunMeasurements:
    def __init__(self) -> None:
        self._stamps: dict[str, Stamps] = {}
        self._results: list[StepResult] = []

    def add(self, result: StepResult) -> None:
        stamps.merge(result.stamps, into=self._stamps)
        if result.measurements or result.submitted:
            self._results.append(result.model_copy(update={"stamps": [], "evidence": []}))

    def join(self, steps: Iterable[Step]) -> tuple[list[Measurement], list[str]]:
        """Return the measurements, and warnings about any that were left out. `steps` give the tasks' subjects."""
        subjects = {(each.task_id, each.map_index): each.subject for each in steps}
        kept: dict[tuple[str, str], Measurement] = {}
        repeated = []
        for each in (*self._of_scenario(subjects), *self._of_cluster(subjects)):
            if kept.setdefault((each.name, each.subject), each) is not each:
                repeated.append(each.label)
        warnings = []
        if repeated:
            warnings.append(f"Several tasks measured {repeated[0]}, and only one value is kept. Use other names.")
        if len(kept) > MAX_VALUES:
            warnings.append(f"Only {MAX_VALUES:,} of {len(kept):,} measurements are kept. Record fewer.")
        return list(kept.values())[:MAX_VALUES], warnings

    def _of_scenario(self, subjects: Mapping[tuple[str, int], str]) -> Iterator[Measurement]:
        for result in sorted(self._results, key=lambda each: (each.task_id, each.map_index)):
            subject = subjects.get((result.task_id, result.map_index), result.subject)
            yield from (each.model_copy(update={"subject": each.subject or subject}) for each in result.measurements)

    def _of_cluster(self, subjects: Mapping[tuple[str, int], str]) -> Iterator[Measurement]:
        workloads = Workloads(self._stamps, platforms.admission_conditions())
        creators: dict[str, StepResult] = {}  # A later task that applies the same object only changes it.
        for result in sorted(self._results, key=lambda each: each.ended):
            creators |= {each.uid: result for each in result.submitted if each.uid not in creators}
        for result in sorted(self._results, key=lambda each: (each.task_id, each.map_index)):
            subject = subjects.get((result.task_id, result.map_index), result.subject)
            task = result.task_id.removeprefix(f"{subject}.")
            for each, which in _told_apart(result.submitted):
                times = workloads.times(each.uid) if creators[each.uid] is result else {}
                for stage, seconds in times.items():
                    yield Measurement(
                        name=f"{each.kind} {stage} ({task})",
                        subject=f"{subject} {which}".strip(),
                        value=seconds,
                        unit="s",
                        source="cluster",
                    )


def _told_apart(submitted: list[Submitted]) -> Iterator[tuple[Submitted, str]]:
    """Yield each object with what tells it from the task's others of its kind, if there are any."""
    kinds, seen = Counter(each.kind for each in submitted), Counter[tuple[str, str]]()
    for each in submitted:
        seen[each.kind, each.name] += 1
        number = seen[each.kind, each.name]
        yield each, "" if kinds[each.kind] == 1 else each.name + (f" #{number}" if number > 1 else "")
