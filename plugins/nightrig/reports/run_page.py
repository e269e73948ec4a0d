"""A run record as one self-contained page."""

import datetime
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.manifests import kubectl_yaml
from nightrig.reports import html, timeline
from nightrig.reports.exhibits import Exhibit, Links, Plot, Table
from nightrig.reports.judging import Instance
from nightrig.reports.matrix import Matrix
from nightrig.reports.record import Record, Status, Step, first_names
from nightrig.settings import Settings

_MAX_ROWS = 1500


@dataclass(frozen=True)
class Addresses:
    """Where a report's links lead. The defaults are for a report on a disk, which has only the files beside it."""

    record: str = "record.json"
    junit: str = "junit.xml"
    attempt: Callable[[str], str] = field(default_factory=lambda: "attempts/{}/report.html".format)
    nights: str = ""
    runs: str = ""
    airflow_run: str = ""
    logs: Mapping[Instance, str] = field(default_factory=dict)
    latest_attempt: str = ""  # Set if this is an earlier one.
    is_running_again: bool = False


def render(record: Record, addresses: Addresses | None = None, root: str = "") -> str:
    """Return the report. `root` is the path of the pages, if Airflow serves it."""
    addresses, zone = addresses or Addresses(), _zone()
    kept = sorted(record.evidence.objects, key=objects.title)
    rows = timeline.rows_of(record)
    exhibits = _exhibits(record)
    return html.render(
        "run.html",
        **({"root": root} if root else {}),
        title=f"{record.dag_id} {record.verdict.words}",
        record=record,
        links=addresses,
        zone=zone,
        local=functools.partial(datetime.datetime.fromtimestamp, tz=zone),
        duration=duration,
        matrix=Matrix.of(record),
        exhibits=exhibits if root else list(map(_for_a_disk, exhibits)),
        timeline=_up_to_the_first_problem(rows, record),
        rows=len(rows),
        tasks=_tasks(record, addresses),
        objects=[(objects.title(each), objects.state(each), kubectl_yaml.dump(each, sort_keys=True)) for each in kept],
        brief=objects.brief,
        first_names=first_names,
    )


def duration(seconds: float) -> str:
    """Return a length of time as text, as in "2 min 5 s"."""
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def _zone() -> datetime.tzinfo:
    try:
        return Settings().timezone
    except SetupError:  # The report may be the one that tells of this mistake.
        return datetime.UTC


def _exhibits(record: Record) -> list[Exhibit]:
    """Return the steps' exhibits. A failed step's is left out if it only repeats another one."""
    titles = {
        (step.subject, each.title) for step in record.steps if not step.status.is_failure for each in step.exhibits
    }
    found = []
    for step in record.steps:
        for each in step.exhibits:
            if not (step.status.is_failure and isinstance(each, Table | Plot) and (step.subject, each.title) in titles):
                found.append(each)
            titles.add((step.subject, each.title))
    return found


def _for_a_disk(exhibit: Exhibit) -> Exhibit:
    """Turn links to Airflow's server into text."""
    if not isinstance(exhibit, Links):
        return exhibit
    links = [each.model_copy(update={"href": ""}) if each.href.startswith("/") else each for each in exhibit.links]
    return exhibit.model_copy(update={"links": links})


def _tasks(record: Record, addresses: Addresses) -> dict[Instance, Step | None]:
    """Return the tasks that ran, the earliest first. Those that report no step, such as the verdict, have a log."""
    ran = [each for each in record.steps if each.status not in (Status.NOT_RUN, Status.NOT_SELECTED)]
    steps = {(each.task_id, each.map_index): each for each in sorted(ran, key=lambda step: step.started)}
    # A task that judged many subjects has a step for each.
    steps |= {(each.task_id, each.map_index): each for each in ran if each.status is Status.PASSED}
    steps |= {(each.task_id, each.map_index): each for each in ran if each.status.is_failure}
    return {**steps, **{each: None for each in addresses.logs if each not in steps}}


def _up_to_the_first_problem(rows: Sequence[timeline.Row], record: Record) -> Sequence[timeline.Row]:
    """Return as many rows as a page can hold: those that lead to the first problem, or else to the end."""
    until = record.problems[0].ended if record.problems else record.ended
    end = max(_MAX_ROWS, sum(each.time <= until for each in rows))
    return rows[end - _MAX_ROWS : end]
