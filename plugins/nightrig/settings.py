"""A deployment's settings for its nights. Each is an environment variable, which every kind of Airflow can set."""

import datetime
import os
import re
import zoneinfo

from nightrig.errors import SetupError, did_you_mean


def timezone() -> zoneinfo.ZoneInfo:
    """Of the schedules, and of the dates in the history."""
    return zone_named(os.environ.get("NIGHTRIG_TIMEZONE") or "UTC", "NIGHTRIG_TIMEZONE")


def zone_named(name: str, setting: str) -> zoneinfo.ZoneInfo:
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        hint = did_you_mean(name, zoneinfo.available_timezones())
        raise SetupError(f"{setting}: there is no time zone {name!r}.{hint} Name one such as Europe/Berlin.") from None


def retention() -> datetime.timedelta | None:
    """How long a run's evidence is kept. None means for ever."""
    text = os.environ.get("NIGHTRIG_RETENTION_DAYS", "").strip()
    if not text:
        return None
    if not (text.isdecimal() and len(text) < 6 and int(text) > 0):
        raise SetupError(f"NIGHTRIG_RETENTION_DAYS is {text!r}. Give whole days, from 1, or unset it to keep all.")
    return datetime.timedelta(days=int(text))


def deployment() -> str:
    """What keeps apart the runs of several Airflows on one cluster."""
    return os.environ.get("NIGHTRIG_DEPLOYMENT", "")


def lifetime() -> datetime.timedelta:
    """How long a run's objects are safe from the janitor. By default they are gone before the next night's run."""
    text = os.environ.get("NIGHTRIG_EXPIRY_HOURS", "").strip() or "20"
    if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]+)?", text) or not float(text):
        raise SetupError(f"NIGHTRIG_EXPIRY_HOURS is {text!r}. Give a number of hours above 0, such as 20.")
    return datetime.timedelta(hours=float(text))


def waits_are_deferred() -> bool:
    setting = os.environ.get("NIGHTRIG_WAITS") or "deferred"
    if setting not in ("deferred", "worker"):
        raise SetupError(f"NIGHTRIG_WAITS is {setting!r}. Set it to deferred or worker.")
    return setting == "deferred"
