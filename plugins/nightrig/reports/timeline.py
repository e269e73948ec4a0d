"""Put a run's states, events and failures in the order in which they happened.

Their times cannot do that. A state has the time at which a wait saw it, which is late for a first sighting and for
replayed history, and most events have whole seconds. So each time is taken as the latest possible one, and the
cluster's resourceVersions, which number its writes, give the order.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nightrig.reports.record import Record

_REST_OF_A_SECOND = 0.999


@dataclass(frozen=True)
class Row:
    time: float
    subject: str
    text: str
    tone: str = ""  # Empty for a state.
    version: int = 0


def rows_of(record: Record) -> list[Row]:
    states = [
        Row(seen.time, seen.subject, seen.text, version=seen.version) for step in record.steps for seen in step.timeline
    ]
    failed = [*record.problems, *record.known_failures]
    failures = [Row(step.ended, record.heading(step), step.summary, step.status) for step in failed]
    rows = [*states, *_events(record, states, failures), *failures]
    rows = _with_creations_first(rows)
    ordered = _in_order_of_writes([each for each in rows if each.version]) + [each for each in rows if not each.version]
    return list(_without_repeats(sorted(ordered, key=lambda row: row.time)))


def _events(record: Record, states: Sequence[Row], failures: Sequence[Row]) -> Iterator[Row]:
    versions = [each.version for each in states if each.version]
    first, last = min(versions, default=0), max(versions, default=0)
    for event in record.evidence.events:
        time = event.time
        if time == math.floor(time):  # Within its second, it comes before a failure that it may have caused.
            time = min([time + _REST_OF_A_SECOND, *(each.time for each in failures if each.time >= time)])
        text = f"event {event.reason}: {event.message}" + (f" ({event.count} times)" if event.count > 1 else "")
        # Some clusters keep events in an etcd of their own, whose numbers say nothing of the other's.
        version = event.version if first <= event.version <= last else 0
        yield Row(time, event.subject, text, "error" if event.type == "Warning" else "not_run", version)


def _with_creations_first(rows: Sequence[Row]) -> list[Row]:
    """Put an object's creation before its first event. A task may know only a later version of what it created."""
    first_events: dict[str, int] = {}
    for row in sorted((each for each in rows if each.tone and each.version), key=lambda each: each.version):
        first_events.setdefault(row.subject, row.version)
    found = []
    for row in rows:
        first = first_events.pop(row.subject, None) if row.text == "created" else None
        found.append(dataclasses.replace(row, version=first - 1) if first and first < row.version else row)
    return found


def _in_order_of_writes(rows: Sequence[Row]) -> list[Row]:
    """Sort by version, and date each row no later than any that follows it."""
    found, latest = [], math.inf
    for row in sorted(rows, key=lambda row: (row.version, row.time))[::-1]:
        latest = min(latest, row.time)
        found.append(dataclasses.replace(row, time=latest))
    return found[::-1]


def _without_repeats(rows: Sequence[Row]) -> Iterator[Row]:
    """Leave out a state that another wait has seen already."""
    latest: dict[str, str] = {}
    written = set()
    for row in rows:
        if not row.tone:
            key = (row.subject, row.text, row.version)
            if latest.get(row.subject) == row.text or (row.version and key in written):
                continue
            latest[row.subject] = row.text
            written.add(key)
        yield row
