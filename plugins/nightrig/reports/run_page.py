"""A run record as one self-contained page."""

import datetime
from dataclasses import dataclass

from nightrig.kube import objects
from nightrig.kube.manifests import kubectl_yaml
from nightrig.reports import html
from nightrig.reports.record import Record

_MAX_ROWS = 1500


@dataclass(frozen=True)
class _Row:
    time: float
    subject: str
    text: str
    tone: str = ""


def render(record: Record) -> str:
    kept = sorted(record.evidence.objects, key=objects.title)
    rows = _timeline(record)
    return html.render(
        "run.html",
        title=f"{record.dag_id} {record.verdict.words}",
        record=record,
        started=datetime.datetime.fromtimestamp(record.started, datetime.UTC).strftime("%Y-%m-%d %H:%M:%S UTC"),
        duration=duration,
        timeline=_up_to_the_first_problem(rows, record),
        rows=len(rows),
        objects=[(objects.title(each), objects.state(each), kubectl_yaml.dump(each, sort_keys=True)) for each in kept],
        brief=objects.brief,
    )


def duration(seconds: float) -> str:
    """Return a length of time as text, as in "2 min 5 s"."""
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def _up_to_the_first_problem(rows: list[_Row], record: Record) -> list[_Row]:
    """Return as many rows as a page can hold: those that lead to the first problem, or else to the end."""
    until = record.problems[0].ended if record.problems else record.ended
    end = max(_MAX_ROWS, sum(each.time <= until for each in rows))
    return rows[end - _MAX_ROWS : end]


def _timeline(record: Record) -> list[_Row]:
    rows = []
    latest: dict[str, str] = {}
    for seen in sorted((each for step in record.steps for each in step.timeline), key=lambda each: each.time):
        if latest.get(seen.subject) != seen.text:  # Several waits may have seen the same state.
            rows.append(_Row(seen.time, seen.subject, seen.text))
        latest[seen.subject] = seen.text
    for event in record.evidence.events:
        text = f"event {event.reason}: {event.message}" + (f" ({event.count} times)" if event.count > 1 else "")
        rows.append(_Row(event.time, event.subject, text, "error" if event.type == "Warning" else "not_run"))
    rows += [_Row(step.ended, record.heading(step), step.summary, step.status) for step in record.problems]
    return sorted(rows, key=lambda row: row.time)
