"""Prune old evidence. The history's own entries stay."""

import datetime

from nightrig import storage
from nightrig.reports.history import ledger
from nightrig.reports.history.overview import Streak


def prune(dag_id: str, older_than: datetime.timedelta) -> int:
    """Returns how many runs' folders went. Those that explain today's state stay, however old."""
    verdicts = ledger.verdicts_of(dag_id)
    horizon = datetime.datetime.now(datetime.UTC) - older_than
    wanted = [*(each for each in verdicts if each.time >= horizon), *Streak.of(verdicts).landmarks]
    expired = {each.folder for each in verdicts} - {each.folder for each in wanted}
    doomed = expired.intersection(ledger.names_in(storage.url("runs", dag_id)))
    for folder in doomed:
        ledger.remove(storage.url("runs", dag_id, folder))
    return len(doomed)
