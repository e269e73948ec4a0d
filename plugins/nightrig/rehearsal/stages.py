"""Take an operator through the stages of a rehearsal, and record how each ends."""

import contextlib
import functools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from nightrig.errors import CheckFailed, Inconclusive, NightrigError
from nightrig.kube.api import kubeconfig
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError
from nightrig.kube.objects import Object
from nightrig.platforms import PlatformSpec
from nightrig.platforms.in_flight import WorkInFlight
from nightrig.rehearsal import crds, judging, roles
from nightrig.rehearsal.model import Rehearsal, Side, Stage
from nightrig.rehearsal.work import Work
from nightrig.reports.record import Record, Status

_TITLES = {
    "install": "{old} is installed",
    "scenario_from": "The scenario reaches a verdict on {old}",
    "work_starts": "Work starts on {old}",
    "upgrade": "{new} takes over",
    "objects_usable": "Objects made before can be read and changed",
    "pods_kept": "The work keeps its pods",
    "work_finishes": "The work finishes",
    "objects_deleted": "Objects made before can be deleted",
    "scenario_to": "The scenario reaches a verdict on {new}",
    "rollback": "{old} takes over again",
    "new_work": "New work runs after the rollback",
}
# If one of these goes wrong, that says nothing about the upgrade.
_BASELINE = ("install", "scenario_from", "work_starts")


@dataclass(frozen=True, kw_only=True)
class Subject:
    """The platform to rehearse, and how to act on it."""

    spec: PlatformSpec
    work: WorkInFlight
    objects: Mapping[Side, Sequence[Object]]  # Each version's manifests.
    # Puts that version in place, and returns what shows that it works. It raises `CheckFailed` if that does not.
    apply: Callable[[Side], str]
    run_scenario: Callable[[Side], Record]


class Stages:
    """Fills in a `Rehearsal` as it goes, so that an interruption leaves all that was found so far."""

    def __init__(
        self, rehearsal: Rehearsal, subject: Subject, cluster: Cluster, on_end: Callable[[Stage], None]
    ) -> None:
        self._rehearsal, self._subject, self._cluster, self._on_end = rehearsal, subject, cluster, on_end
        self._old_work, self._new_work = (Work(cluster, subject.spec, subject.work) for _ in range(2))
        self._records: dict[Side, Record] = {}
        self._applied_at = rehearsal.started
        versions = {"old": rehearsal.before.version, "new": rehearsal.after.version}
        rehearsal.stages = [Stage(id=name, title=title.format_map(versions)) for name, title in _TITLES.items()]
        rehearsal.crds = crds.differences(subject.objects["from"], subject.objects["to"])
        rehearsal.roles = roles.differences(subject.objects["from"], subject.objects["to"])

    def run(self) -> None:
        work, apply, scenario = self._old_work, self._apply, self._run_scenario
        if not self._passes("install", functools.partial(apply, "from"), work):
            return
        self._passes("scenario_from", functools.partial(scenario, "from"))
        has_started = self._passes("work_starts", work.start, work)
        is_upgraded = self._passes("upgrade", functools.partial(apply, "to"), work)
        if has_started and is_upgraded:
            self._passes("objects_usable", work.read_and_change, work)
            if self._passes("pods_kept", work.keeps_pods, work):
                self._passes("work_finishes", work.finish, work)
            self._passes("objects_deleted", work.delete, work)
        with contextlib.suppress(NightrigError):  # It must not take the room that the scenario needs.
            work.discard(wait=False)
        if is_upgraded:  # Otherwise the old controller may still be the one at work.
            self._passes("scenario_to", functools.partial(scenario, "to"))
        if self._passes("rollback", functools.partial(apply, "from"), self._new_work) and has_started:
            self._passes("new_work", self._new_work.run, self._new_work)

    def clean_up(self) -> None:
        """Delete the work, and wait until it is gone. That needs the operator, for its finalizers."""
        for work in (self._old_work, self._new_work):
            try:
                work.discard(wait=True)
            except NightrigError as error:
                self._rehearsal.notes.append(" ".join([f"Some work is left on the cluster. {error}", *error.causes]))

    def _apply(self, side: Side) -> str:
        self._rehearsal.kubernetes = kubeconfig.check_connection(self._cluster)
        self._applied_at = time.time()
        try:
            return self._subject.apply(side)
        finally:
            self._cluster.kinds.refresh()

    def _run_scenario(self, side: Side) -> str:
        record = self._records[side] = self._subject.run_scenario(side)
        if side == "to" and "from" in self._records:
            self._rehearsal.checks = judging.compare_checks(self._records["from"], record)
            self._rehearsal.measurements = judging.compare_measurements(self._records["from"], record)
            for check in self._rehearsal.checks:
                check.permissions = self._explain_refusals([check.summary, *check.causes])
        if problem := judging.why_not_judged(record):
            raise Inconclusive(problem)
        return f"{record.tally}."

    def _passes(self, name: str, action: Callable[[], str], work: Work | None = None) -> bool:
        """Run one stage. A failure is diagnosed from `work` and the controllers."""
        stage, began = next(each for each in self._rehearsal.stages if each.id == name), time.time()
        stage.status = Status.INTERRUPTED  # Unless it ends.
        try:
            stage.summary = action()
            stage.status = Status.PASSED
        except NightrigError as error:
            self._record_problem(stage, error, work)
        finally:
            stage.seconds = round(time.time() - began, 1)
        self._on_end(stage)
        return stage.status is Status.PASSED

    def _record_problem(self, stage: Stage, error: NightrigError, work: Work | None) -> None:
        error = error.explained() if isinstance(error, ApiError) else error
        is_regression = isinstance(error, CheckFailed) and stage.id not in _BASELINE
        stage.summary, stage.expected, stage.last_seen = str(error), error.expected, error.last_seen
        stage.causes = list(error.causes)
        try:
            kubeconfig.check_connection(self._cluster.with_retry_seconds(5))
        except NightrigError as lost:  # Then a timeout is not the operator's fault.
            stage.status, stage.causes = Status.ERROR, [str(lost)]
            return
        stage.status = Status.FAILED if is_regression else Status.ERROR
        if work:
            with contextlib.suppress(NightrigError):
                found = work.likely_causes(stage.summary, self._applied_at)
                stage.causes = list(dict.fromkeys([*stage.causes, *found]))
        if stage.id not in (*_BASELINE, "rollback", "new_work"):  # There the refusal is of the old version.
            stage.permissions = self._explain_refusals([stage.summary, *stage.causes])

    def _explain_refusals(self, texts: Sequence[str]) -> list[str]:
        return roles.explain_refusals(texts, self._subject.objects["from"], self._subject.objects["to"])
