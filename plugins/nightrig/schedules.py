"""When a scenario runs: as its author wrote, unless the deployment's settings say otherwise."""

import re
import zoneinfo
from dataclasses import dataclass
from typing import Any

from nightrig.errors import SetupError
from nightrig.settings import SCHEDULE, Settings, parse_timezone

_PRESETS = ("@hourly", "@daily", "@weekly", "@monthly")
_ZONE_PREFIX = "CRON_TZ="


@dataclass(frozen=True)
class Schedule:
    when: Any  # Whatever Airflow takes as a DAG's `schedule`.
    zone: zoneinfo.ZoneInfo


def for_dag(dag_id: str, own: Any, of_profile: str | None = None) -> Schedule:
    """Return the most specific schedule. `NIGHTRIG_SCHEDULE` does not apply to a DAG that has none of its own."""
    settings, name = Settings(), variable_for(dag_id)
    if name in settings.schedules:
        return parse(settings.schedules[name], name)
    if of_profile:
        return parse(of_profile, "The profile's schedule")
    if own is not None and SCHEDULE in settings.schedules:
        return parse(settings.schedules[SCHEDULE], SCHEDULE)
    return Schedule(own, settings.timezone)


def variable_for(dag_id: str) -> str:
    return f"{SCHEDULE}_{re.sub(r'[^A-Z0-9]', '_', dag_id.upper())}"


def parse(text: str, name: str) -> Schedule:
    """Parse a cron expression, a preset or `off`. An error names `name` as the place to correct."""
    words, zone = text.split(), Settings().timezone
    if words and words[0].startswith(_ZONE_PREFIX):
        zone = parse_timezone(words.pop(0).removeprefix(_ZONE_PREFIX), name)
    cron = " ".join(words)
    if cron == "off":
        return Schedule(None, zone)
    if cron not in _PRESETS and not (len(words) == 5 and _ever_fires(cron)):
        raise SetupError(
            f"{name} is {text!r}, which is not a schedule. "
            "Write five cron fields, as in '30 2 * * *' or 'CRON_TZ=Asia/Tokyo 30 2 * * 1-5', or 'off'."
        )
    return Schedule(cron, zone)


def _ever_fires(cron: str) -> bool:
    from croniter import croniter

    try:
        return bool(croniter(cron).get_next())
    except (ValueError, KeyError):
        return False
