"""A case is a fault and the checks that it must turn red. A run shows several whose faults do not touch."""

import contextlib
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from nightrig import platforms
from nightrig.platforms.kueue.spec import SPEC as KUEUE
from nightrig.sandbox import parse_addon
from nightrig.sandbox.tasks import CommandFailed
from tests.support import clusters, production
from tests.support.commands import Command, Result

_AT_ONCE = 3
_RECOVERY_SECONDS = 400


@dataclass
class Case:
    """`red` has, by `M3 subject` or `cleanup`, a pattern for what the failure must say."""

    name: str
    red: dict[str, str]
    fault: Callable | None = None  # None if the fault lies in what is submitted.
    files: dict[str, str] = field(default_factory=dict)
    leaves: tuple[str, ...] = ()  # How the titles of its orphans begin. They are not the run's to delete.


@dataclass
class Run:
    name: str
    dag_id: str
    cases: list[Case]
    conf: dict = field(default_factory=dict)
    alone: bool = False  # Its fault reaches every run of this scenario.
    own_namespace: bool = False
    in_ci: bool = False
    addons: tuple[str, ...] = ()  # For a run of Kueue's: the operators to install before it.


@dataclass
class Ending:
    result: Result
    record: object
    leftovers: list[str]

    @property
    def red(self):
        """All that is said of each failure."""
        said = {}
        for step in self.record.problems:
            key = f"{step.check or step.task_id} {step.subject}".strip()
            said[key] = "\n".join([said.get(key, ""), f"{step.status}: {step.summary}", *step.explanation])
        return said


def alone(name, dag_id, red, fault, *, files=None, in_ci=False, **conf):
    """A run of one case, whose fault is cluster-wide."""
    case = Case(name, red, fault, files or {})
    return Run(name, dag_id, [case], conf, alone=True, own_namespace=True, in_ci=in_ci)


def perform_all(runs, sandbox, nightrig):
    """By name, a future of each run's ending. Kueue's come last: it needs the other operators, and sees every pod."""
    queued = [each for each in runs if each.dag_id == KUEUE.scenario]
    endings = _perform_in_lanes([each for each in runs if each not in queued], sandbox, nightrig)
    if queued:
        sandbox.install([parse_addon(name) for each in queued for name in each.addons])
        with production.kueue(sandbox):
            endings |= _perform_in_lanes(queued, sandbox, nightrig)
    return endings


def _perform_in_lanes(runs, sandbox, nightrig):
    """The operators know nothing of each other, so each has a lane."""
    endings = {}

    def lane(dag_id):
        for run in sorted((each for each in runs if each.dag_id == dag_id), key=lambda each: not each.alone):
            endings[run.name] = pool.submit(_perform, run, sandbox, nightrig)
            if run.alone:
                wait([endings[run.name]])

    with ThreadPoolExecutor(_AT_ONCE) as pool, ThreadPoolExecutor() as lanes:
        list(lanes.map(lane, {each.dag_id for each in runs}))
    return endings


def _perform(run, sandbox, nightrig):
    (spec,) = [each for each in platforms.specs() if each.scenario == run.dag_id]
    if spec.addon and spec.addon not in sandbox.addons:
        sandbox.install([parse_addon(spec.addon)])
    if spec.sandbox_images:
        sandbox.install([], images=spec.sandbox_images)
    folder = nightrig.folder / run.name
    folder.mkdir()
    for name, text in (file for case in run.cases for file in case.files.items()):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    with contextlib.nullcontext("") if run.own_namespace else clusters.new_namespace(sandbox) as namespace:
        if namespace and spec.namespace_labels:
            sandbox.kubectl("label", "namespace", namespace, *map("=".join, spec.namespace_labels.items()))
        with contextlib.ExitStack() as faults:
            for fault in filter(None, (case.fault for case in run.cases)):
                faults.enter_context(fault(sandbox, namespace))
            conf = json.dumps({**run.conf, "namespace": namespace or None})
            result = Command(nightrig.program, folder)(
                "run", run.dag_id, "--conf", conf, "--kubeconfig", sandbox.kubeconfig
            )
            record = result.record(run.dag_id)
        return Ending(result, record, _leftovers(run, sandbox, record))


def _leftovers(run, sandbox, record):
    """At once if the cleanup says that it has finished, and otherwise when the platform has had time to recover."""
    orphans = tuple(each for case in run.cases for each in case.leaves)
    was_held = any(step.task_id.rpartition(".")[2] in ("cleanup", "delete") for step in record.problems)
    give_up = time.monotonic() + _RECOVERY_SECONDS * was_held
    while True:
        left = [each for each in clusters.leftovers(sandbox, record) if not each.startswith(orphans)]
        if not left or time.monotonic() > give_up:
            return left
        # A controller that was refused for long would wait as long again, unless something changes.
        with contextlib.suppress(CommandFailed):  # Some may have gone meanwhile.
            sandbox.kubectl("annotate", "--overwrite", "-n", record.namespace, *left, f"nudged={time.time()}")
        time.sleep(5)
