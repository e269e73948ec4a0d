"""The history in storage: one small file for each verdict, which is never changed and outlives the run's evidence.

A file's name holds the time and the verdict, so one listing tells since when a scenario is red, and only the few
entries that are shown need reading. Writers share no file, so runs that overlap cannot lose an entry.
"""

import contextlib
import datetime
import functools
import json
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from pydantic import BaseModel

from nightrig import storage
from nightrig.reports.record import Record, Status

FORMAT = 1
FOLDER_NAME = r"\d{8}T\d{6}Z-[0-9a-f]{10}"
DAG_ID = r"(?!\.+$)[\w.-]+"

_NAME = re.compile(rf"(\d{{8}}T\d{{6}}\.\d{{6}}Z)_(passed|failed|error|interrupted)_({FOLDER_NAME})\.json")
_READERS = 16
_MAX_CAUSE = 1000


class Cause(BaseModel):
    """The first thing that went wrong."""

    check: str = ""
    summary: str = ""
    likely: str = ""

    @property
    def headline(self) -> str:
        return ": ".join(filter(None, [self.check, self.summary]))


class Conditions(BaseModel):
    """The versions, params and manifests of a run. The overview compares them to show what changed."""

    server: str = ""
    kubernetes: str = ""
    images: dict[str, str] = {}
    kinds: dict[str, str] = {}
    params: dict[str, Any] = {}
    manifests: dict[str, str] = {}


class Entry(BaseModel):
    """The content of one file of the history."""

    format: int = FORMAT
    run_id: str
    tally: str = ""
    cause: Cause | None = None
    checks: dict[str, Status] = {}
    conditions: Conditions = Conditions()

    @classmethod
    def of(cls, record: Record) -> "Entry":
        platform = record.platform
        return cls(
            run_id=record.run_id,
            tally=record.tally,
            cause=None if record.verdict is Status.PASSED else _cause(record),
            checks={check.name: check.status for check in record.checks},
            conditions=Conditions(
                server=platform.server,
                kubernetes=platform.kubernetes,
                images={each.name: ", ".join(each.images) for each in platform.controllers if each.images},
                kinds=platform.kinds,
                params=record.params,
                manifests={name: digest for step in record.steps for name, digest in step.manifests.items()},
            ),
        )


class Verdict(NamedTuple):
    """What an entry's file name says. A run that is cleared and run again has several, and one folder."""

    dag_id: str
    stamp: str
    status: Status
    folder: str

    @property
    def time(self) -> datetime.datetime:
        return datetime.datetime.fromisoformat(self.stamp)

    @property
    def address(self) -> str:
        return storage.url("history", self.dag_id, f"{self.stamp}_{self.status}_{self.folder}.json")

    @property
    def is_green(self) -> bool:
        return self.status is Status.PASSED

    @property
    def is_red(self) -> bool:
        """Whether the run failed or had an error. An interrupted run is neither red nor green."""
        return self.status in (Status.FAILED, Status.ERROR)


class Streak(NamedTuple):
    """The red verdicts since the last green one."""

    last_green: Verdict | None
    reds: list[Verdict]

    @classmethod
    def of(cls, verdicts: Sequence[Verdict]) -> "Streak":
        green = next((index for index in reversed(range(len(verdicts))) if verdicts[index].is_green), -1)
        return cls(verdicts[green] if green >= 0 else None, [each for each in verdicts[green + 1 :] if each.is_red])

    @property
    def key_runs(self) -> list[Verdict]:
        """The last green run, the first red one and the latest red one."""
        return [*filter(None, [self.last_green]), *self.reds[:1], *self.reds[-1:]]


def entry_file(record: Record, folder: str) -> dict[str, bytes]:
    """Return the content of a run's entry, keyed by its address."""
    stamp = datetime.datetime.fromtimestamp(record.ended, datetime.UTC).strftime("%Y%m%dT%H%M%S.%fZ")
    verdict = Verdict(record.dag_id, stamp, record.verdict, folder)
    return {verdict.address: Entry.of(record).model_dump_json().encode()}


def dag_ids() -> list[str]:
    return [name for name in storage.list_folder(storage.url("history")) if re.fullmatch(DAG_ID, name)]


def verdicts_of(dag_id: str) -> list[Verdict]:
    """Return a DAG's verdicts, the oldest first."""
    matches = map(_NAME.fullmatch, storage.list_folder(storage.url("history", dag_id)))
    return [Verdict(dag_id, each[1], Status(each[2]), each[3]) for each in matches if each]


def read(verdicts: Sequence[Verdict]) -> dict[Verdict, Entry]:
    addresses = [each.address for each in verdicts]
    with storage.translate_errors():
        if storage.is_local():
            return dict(zip(verdicts, map(_entry_at, addresses), strict=True))
        with ThreadPoolExecutor(_READERS) as pool:
            return dict(zip(verdicts, pool.map(_entry_at, addresses), strict=True))


def prune(dag_id: str, older_than: datetime.timedelta) -> int:
    """Delete old runs' folders, and return their number. The history stays, and so do the streak's key runs."""
    verdicts = verdicts_of(dag_id)
    horizon = datetime.datetime.now(datetime.UTC) - older_than
    kept = [*(each for each in verdicts if each.time >= horizon), *Streak.of(verdicts).key_runs]
    expired = {each.folder for each in verdicts} - {each.folder for each in kept}
    stored = {name for name in storage.list_folder(storage.url("runs", dag_id)) if re.fullmatch(FOLDER_NAME, name)}
    without_entry = stored - {each.folder for each in verdicts}
    removable = (stored & expired) | {each for each in without_entry if _is_abandoned(dag_id, each, horizon)}
    for folder in removable:
        storage.remove(storage.url("runs", dag_id, folder))
    return len(removable)


def _is_abandoned(dag_id: str, folder: str, horizon: datetime.datetime) -> bool:
    """Return whether a folder that a kill left with no entry is old. The date in its name may be a backfill's."""
    with storage.translate_errors(), contextlib.suppress(FileNotFoundError):
        return storage.last_written(storage.url("runs", dag_id, folder)) < horizon.timestamp()
    return False


@functools.lru_cache(maxsize=20_000)
def _entry_at(address: str) -> Entry:
    """Return the entry. If it cannot be parsed, return one that says so, which lets the others be shown."""
    content = storage.read(address)
    try:
        fields = json.loads(content)
        if fields["format"] <= FORMAT:
            return Entry.model_validate(fields)
        problem = "This entry is from a later nightrig. Upgrade to read it."
    except (ValueError, KeyError, TypeError):
        problem = "This entry of the history is damaged. The run's report may still be whole."
    return Entry(run_id="", cause=Cause(summary=problem))


def _cause(record: Record) -> Cause:
    if record.problems:
        step = record.problems[0]
        likely = "".join(step.causes[:1])
        return Cause(check=record.heading(step), summary=step.summary[:_MAX_CAUSE], likely=likely[:_MAX_CAUSE])
    not_run = next((check for check in record.checks if check.status is Status.NOT_RUN), None)
    if not_run:
        return Cause(check=not_run.name, summary=f"Not run. {not_run.summary}".strip())
    return Cause(summary=record.tally)
