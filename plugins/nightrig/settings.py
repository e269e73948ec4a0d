"""The `NIGHTRIG_*` settings. Each is an environment variable, which every kind of Airflow deployment can set."""

import datetime
import os
import re
import zoneinfo
from collections.abc import Mapping
from pathlib import Path

from nightrig.errors import SetupError, did_you_mean

PREFIX = "NIGHTRIG_"
SCHEDULE = "NIGHTRIG_SCHEDULE"


class Settings:
    """The settings in `environ`, which is this process's environment by default.

    A variable is parsed when its property is read, so a bad value fails only the code that uses it.
    """

    def __init__(self, environ: Mapping[str, str] = os.environ) -> None:
        self._environ = environ

    @property
    def home(self) -> Path:
        """The folder for state: the sandbox, Airflow's files and, by default, stored results."""
        return self._folder("HOME", "XDG_STATE_HOME", ".local/state")

    @property
    def cache(self) -> Path:
        """The folder for downloads and builds. It is safe to delete while nothing runs."""
        return self._folder("CACHE", "XDG_CACHE_HOME", ".cache")

    @property
    def storage(self) -> str:
        """The fsspec URL for records and results."""
        return self._text("STORAGE") or str(self.home / "storage")

    @property
    def folders(self) -> list[Path]:
        """The folders whose files a param may name."""
        return [absolute(each) for each in self._text("FOLDERS").split(os.pathsep) if each]

    @property
    def profiles(self) -> Path | None:
        """The file of cluster profiles, if there is one."""
        text = self._text("PROFILES").strip()
        return absolute(text) if text else None

    @property
    def known_failures(self) -> Path | None:
        """The file that lists known failures, if there is one."""
        text = self._text("KNOWN_FAILURES").strip()
        return absolute(text) if text else None

    @property
    def deployment(self) -> str:
        """The name that keeps apart the runs of several Airflows on one cluster."""
        return self._text("DEPLOYMENT")

    @property
    def notify(self) -> str:
        """The notifiers, as JSON."""
        return self._text("NOTIFY").strip()

    @property
    def sweep(self) -> str:
        """The sweep that the simulator's DAG runs by default."""
        return self._text("SWEEP") or "synthetic"

    @property
    def schedules(self) -> dict[str, str]:
        """`NIGHTRIG_SCHEDULE` and the variables for single DAGs, by name. `nightrig.schedules` parses them."""
        return {name: text for name, text in self._environ.items() if name.startswith(SCHEDULE) and text.strip()}

    @property
    def timezone(self) -> zoneinfo.ZoneInfo:
        """The time zone of the schedules, and of the dates in the history."""
        return parse_timezone(self._text("TIMEZONE") or "UTC", "NIGHTRIG_TIMEZONE")

    @property
    def retention(self) -> datetime.timedelta | None:
        """How long a run's evidence is kept. None means for ever."""
        text = self._text("RETENTION_DAYS").strip()
        if not text:
            return None
        if not (text.isdecimal() and len(text) < 6 and int(text) > 0):
            raise SetupError(f"NIGHTRIG_RETENTION_DAYS is {text!r}. Give whole days, from 1, or unset it to keep all.")
        return datetime.timedelta(days=int(text))

    @property
    def expiry(self) -> datetime.timedelta:
        """How long a run's objects are safe from the janitor. By default they go before the next night's run."""
        text = self._text("EXPIRY_HOURS").strip() or "20"
        if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]+)?", text) or not float(text):
            raise SetupError(f"NIGHTRIG_EXPIRY_HOURS is {text!r}. Give a number of hours above 0, such as 20.")
        return datetime.timedelta(hours=float(text))

    @property
    def defer_waits(self) -> bool:
        """Whether waits run in the triggerer by default, rather than in the worker."""
        text = self._text("WAITS") or "deferred"
        if text not in ("deferred", "worker"):
            raise SetupError(f"NIGHTRIG_WAITS is {text!r}. Set it to deferred or worker.")
        return text == "deferred"

    @property
    def sandbox_timeout(self) -> int | None:
        """The seconds that any one part of the sandbox may take to start, if set."""
        text = self._text("SANDBOX_TIMEOUT")
        if text and (not text.isdecimal() or int(text) == 0):
            raise SetupError(f"NIGHTRIG_SANDBOX_TIMEOUT must be a whole number of seconds, such as 600, not {text!r}.")
        return int(text) if text else None

    def validate(self, *names: str) -> None:
        """Raise a SetupError if one of the named properties has a bad value."""
        for name in names:
            getattr(self, name)

    def export(self) -> dict[str, str]:
        """Return the variables that are set, with absolute paths, for a process that works in another folder."""
        given = {name: text for name, text in self._environ.items() if name.startswith(PREFIX) and text}
        storage = self.storage.removeprefix("file://")
        paths = {
            "NIGHTRIG_CACHE": self.cache,
            "NIGHTRIG_STORAGE": self.storage if "://" in storage else absolute(storage),
            "NIGHTRIG_FOLDERS": os.pathsep.join(map(str, self.folders)),
            "NIGHTRIG_PROFILES": self.profiles or "",
            "NIGHTRIG_KNOWN_FAILURES": self.known_failures or "",
        }
        return {name: str(paths.get(name, text)) for name, text in given.items()} | {"NIGHTRIG_HOME": str(self.home)}

    def _text(self, name: str) -> str:
        return self._environ.get(PREFIX + name, "")

    def _folder(self, name: str, xdg: str, fallback: str) -> Path:
        if text := self._text(name):
            return absolute(text)
        return Path(self._environ.get(xdg) or Path.home() / fallback).resolve() / "nightrig"


def absolute(path: str | Path) -> Path:
    return Path(path).expanduser().resolve()


def parse_timezone(name: str, setting: str) -> zoneinfo.ZoneInfo:
    """Return the time zone. An error names `setting` as the place to correct."""
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        hint = did_you_mean(name, zoneinfo.available_timezones())
        raise SetupError(f"{setting}: there is no time zone {name!r}.{hint} Name one such as Europe/Berlin.") from None
