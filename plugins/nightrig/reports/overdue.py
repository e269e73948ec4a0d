"""When a scenario's next run should have ended."""

import contextlib
import datetime
import itertools
from collections.abc import Sequence

from nightrig import schedules
from nightrig.errors import SetupError
from nightrig.reports.entry import Entry
from nightrig.reports.record import Schedule
from nightrig.settings import SCHEDULE, Settings, parse_timezone

_MAX_GRACE = datetime.timedelta(hours=3)
_SCHEDULED = "scheduled__"
_DAY_SECONDS = 86_400


def schedule_of(dag_id: str, entries: Sequence[Entry]) -> Schedule | None:
    """Return the schedule that the settings give, or else that of the latest run. None means that it is not known."""
    stored = next((each.schedule for each in reversed(entries) if each.schedule), None) or _inferred(entries)
    settings = Settings().schedules
    follows_default = stored and (stored.cron or stored.seconds) and not stored.is_of_profile
    for name in [schedules.variable_for(dag_id), *([SCHEDULE] if follows_default else [])]:
        with contextlib.suppress(KeyError, SetupError):  # Airflow reports a bad one, as an error in the DAG.
            given = schedules.parse(settings[name], name)
            return Schedule(cron=given.when or "", timezone=given.zone.key)
    return stored


def missed_run(
    schedule: Schedule, last_run: datetime.datetime, seconds: float, now: datetime.datetime
) -> datetime.datetime | None:
    """Return when the run after `last_run` was due, if it should have ended by now. A run takes `seconds`."""
    try:
        due = _next(schedule, last_run)
        period = _next(schedule, due) - due
    except (ValueError, KeyError, SetupError):
        return None
    grace = min(period, _MAX_GRACE) + min(period, 2 * datetime.timedelta(seconds=seconds))
    return due if period and now > due + grace else None


def _next(schedule: Schedule, after: datetime.datetime) -> datetime.datetime:
    from croniter import croniter

    if not schedule.cron:
        return after + datetime.timedelta(seconds=schedule.seconds)
    local = after.astimezone(parse_timezone(schedule.timezone, "The schedule"))
    return datetime.datetime.fromtimestamp(croniter(schedule.cron, local).get_next(float), datetime.UTC)


def _inferred(entries: Sequence[Entry]) -> Schedule | None:
    """Return the longest recent gap between scheduled runs, for entries of format 1, which name no schedule."""
    times = set()
    for each in entries:
        if each.format == 1 and each.run_id.startswith(_SCHEDULED):
            with contextlib.suppress(ValueError):
                times.add(datetime.datetime.fromisoformat(each.run_id.removeprefix(_SCHEDULED)).timestamp())
    gaps = [later - earlier for earlier, later in itertools.pairwise(sorted(times)[-8:])]
    return Schedule(seconds=max(gaps, default=_DAY_SECONDS)) if times else None
