"""Prune old evidence. The history's own entries stay."""

import contextlib
import datetime
import re

from nightrig import storage
from nightrig.reports.history import ledger
from nightrig.reports.history.overview import Streak


def prune(dag_id: str, older_than: datetime.timedelta) -> int:
    """Returns how many runs' folders went. Those that explain today's state stay, however old."""
    verdicts = ledger.verdicts_of(dag_id)
    horizon = datetime.datetime.now(datetime.UTC) - older_than
    wanted = [*(each for each in verdicts if each.time >= horizon), *Streak.of(verdicts).landmarks]
    expired = {each.folder for each in verdicts} - {each.folder for each in wanted}
    stored = {name for name in ledger.names_in(storage.url("runs", dag_id)) if re.fullmatch(ledger.FOLDER_NAME, name)}
    unentered = stored - {each.folder for each in verdicts}
    doomed = (stored & expired) | {each for each in unentered if _is_abandoned(dag_id, each, horizon)}
    for folder in doomed:
        ledger.remove(storage.url("runs", dag_id, folder))
    return len(doomed)


def _is_abandoned(dag_id: str, folder: str, horizon: datetime.datetime) -> bool:
    """A kill or a full disk leaves a folder with no entry. Its name is no guide: a backfill's is old at birth."""
    with ledger.explaining(), contextlib.suppress(FileNotFoundError):
        return storage.last_written(storage.url("runs", dag_id, folder)) < horizon.timestamp()
    return False
