"""Work out the checks' states from the stored history, reading few entries however long a check has been failing.

A checkpoint holds the states after a number of verdicts. It is only a cache: it is ignored if it is damaged, or if
those verdicts are no longer the first ones of the history.
"""

import contextlib
import hashlib
from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from nightrig import storage
from nightrig.reports import history
from nightrig.reports.check_state import CheckStates
from nightrig.reports.entry import Entry
from nightrig.reports.history import Verdict
from nightrig.reports.record import Status

_CHECKPOINT_EVERY = 50


class _Checkpoint(BaseModel):
    count: int
    fingerprint: str
    states: CheckStates


def states_of(verdicts: Sequence[Verdict], entries: Mapping[Verdict, Entry] | None = None) -> CheckStates:
    """Return the states after these verdicts of one scenario. `entries` are those that have been read already."""
    if checkpoint := _checkpoint(verdicts):
        return _continue(checkpoint.states, verdicts, checkpoint.count, entries)
    numbers = reversed(range(len(verdicts)))
    last_clean = next((each for each in numbers if verdicts[each].is_green and not verdicts[each].tags), 0)
    states = _continue(CheckStates(), verdicts, last_clean)
    starts = [state.last_pass for _, _, state in states.failing()] + [each.last_checked for each in states.unchecked()]
    if last_clean and None in starts:
        return _continue(CheckStates(), verdicts, 0)
    return states


def key_runs(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """Return the last pass, the first failure and the latest failure of each failing check."""
    states = [state for _, _, state in states_of(verdicts).failing()]
    numbers = {number for each in states for number in (each.last_pass, each.first_failure, each.latest)}
    return [verdicts[number] for number in numbers if number is not None]


def save_checkpoint(verdicts: Sequence[Verdict]) -> None:
    """Store a checkpoint, unless there is a recent one."""
    old = _checkpoint(verdicts) or _Checkpoint(count=0, fingerprint="", states=CheckStates())
    if len(verdicts) - old.count >= _CHECKPOINT_EVERY:
        states = _continue(old.states, verdicts, old.count)
        new = _Checkpoint(count=len(verdicts), fingerprint=_fingerprint(verdicts), states=states)
        with storage.translate_errors():
            storage.write(_address(verdicts), new.model_dump_json().encode())


def _continue(
    states: CheckStates, verdicts: Sequence[Verdict], start: int, entries: Mapping[Verdict, Entry] | None = None
) -> CheckStates:
    known = entries or {}
    others = history.read_statuses([each for each in verdicts[start:] if each not in known])
    for number, verdict in enumerate(verdicts[start:], start):
        statuses = known[verdict].by_check if verdict in known else next(others)
        if verdict.status is not Status.INTERRUPTED:
            states.add(number, verdict.folder, statuses)
    return states


def _checkpoint(verdicts: Sequence[Verdict]) -> _Checkpoint | None:
    if len(verdicts) >= _CHECKPOINT_EVERY:
        with storage.translate_errors(), contextlib.suppress(OSError, ValueError):
            found = _Checkpoint.model_validate_json(storage.read(_address(verdicts)))
            return found if found.fingerprint == _fingerprint(verdicts[: found.count]) else None
    return None


def _address(verdicts: Sequence[Verdict]) -> str:
    return storage.url("history", verdicts[0].dag_id, "checkpoint-2.json")


def _fingerprint(verdicts: Sequence[Verdict]) -> str:
    return hashlib.sha256("".join(each.name for each in verdicts).encode()).hexdigest()
