"""When a scenario runs: as its author wrote, unless the deployment's settings say otherwise."""

import os
import re
import zoneinfo
from dataclasses import dataclass
from typing import Any

from nightrig import settings
from nightrig.errors import SetupError

SETTING = "NIGHTRIG_SCHEDULE"

_PRESETS = ("@hourly", "@daily", "@weekly", "@monthly")
_ZONE_PREFIX = "CRON_TZ="


@dataclass(frozen=True)
class Schedule:
    when: Any  # Whatever Airflow takes as a DAG's `schedule`.
    zone: zoneinfo.ZoneInfo


def of(dag_id: str, own: Any, of_profile: str | None = None) -> Schedule:
    """The setting for all scenarios leaves alone those that their author gave no schedule."""
    if os.environ.get(setting_for(dag_id), "").strip():
        return from_setting(setting_for(dag_id))
    if of_profile:
        return from_text(of_profile, "The profile's schedule")
    if own is not None and os.environ.get(SETTING, "").strip():
        return from_setting(SETTING)
    return Schedule(own, settings.timezone())


def setting_for(dag_id: str) -> str:
    return f"{SETTING}_{re.sub(r'[^A-Z0-9]', '_', dag_id.upper())}"


def from_setting(name: str) -> Schedule:
    return from_text(os.environ[name], name)


def from_text(text: str, name: str) -> Schedule:
    words, zone = text.split(), settings.timezone()
    if words and words[0].startswith(_ZONE_PREFIX):
        zone = settings.zone_named(words.pop(0).removeprefix(_ZONE_PREFIX), name)
    cron = " ".join(words)
    if cron == "off":
        return Schedule(None, zone)
    if cron not in _PRESETS and not (len(words) == 5 and _ever_comes(cron)):
        raise SetupError(
            f"{name} is {text!r}, which is not a schedule. "
            "Write five cron fields, as in '30 2 * * *' or 'CRON_TZ=Asia/Tokyo 30 2 * * 1-5', or 'off'."
        )
    return Schedule(cron, zone)


def _ever_comes(cron: str) -> bool:
    from croniter import croniter

    try:
        return bool(croniter(cron).get_next())
    except (ValueError, KeyError):
        return False
