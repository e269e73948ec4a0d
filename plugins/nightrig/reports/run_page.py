"""A run record as one self-contained page."""

import datetime
from dataclasses import dataclass

from nightrig.kube import objects
from nightrig.kube.manifests import kubectl_yaml
from nightrig.reports import html
from nightrig.reports.record import Record

_MAX_MOMENTS = 1500


@dataclass(frozen=True)
class _Moment:
    time: float
    subject: str
    text: str
    tone: str = ""


def render(record: Record) -> str:
    kept = sorted(record.evidence.objects, key=objects.title)
    moments = _timeline(record)
    return html.render(
        "run.html",
        title=f"{record.dag_id} {record.verdict.words}",
        record=record,
        started=datetime.datetime.fromtimestamp(record.started, datetime.UTC).strftime("%Y-%m-%d %H:%M:%S UTC"),
        duration=duration,
        timeline=_up_to_the_first_trouble(moments, record),
        moments=len(moments),
        objects=[(objects.title(each), objects.state(each), kubectl_yaml.dump(each, sort_keys=True)) for each in kept],
        brief=objects.brief,
    )


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def _up_to_the_first_trouble(moments: list[_Moment], record: Record) -> list[_Moment]:
    """As many as a page can hold: those that lead to the first trouble or, without one, to the end."""
    until = record.problems[0].ended if record.problems else record.ended
    end = max(_MAX_MOMENTS, sum(each.time <= until for each in moments))
    return moments[end - _MAX_MOMENTS : end]


def _timeline(record: Record) -> list[_Moment]:
    moments = []
    latest: dict[str, str] = {}
    for seen in sorted((each for step in record.steps for each in step.timeline), key=lambda each: each.time):
        if latest.get(seen.subject) != seen.text:  # Several waits may have seen the same state.
            moments.append(_Moment(seen.time, seen.subject, seen.text))
        latest[seen.subject] = seen.text
    for event in record.evidence.events:
        text = f"event {event.reason}: {event.message}" + (f" ({event.count} times)" if event.count > 1 else "")
        moments.append(_Moment(event.time, event.subject, text, "error" if event.type == "Warning" else "not_run"))
    moments += [_Moment(step.ended, record.heading(step), step.summary, step.status) for step in record.problems]
    return sorted(moments, key=lambda moment: moment.time)
