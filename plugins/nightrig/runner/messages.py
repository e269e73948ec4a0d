"""The messages between `nightrig run` and its child processes, one line of JSON at a time."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from nightrig.profiles.model import Profile
from nightrig.reports.record import Check, Record, Step

NEVER_RAN = "It has not run before."


class Source(BaseModel):
    """A DAG file, and the cluster's profile under which to read it."""

    file: Path
    profile: Profile = Profile()
    conf: dict[str, Any] = {}  # Params for this file alone. Those of `--conf` win.

    @property
    def dag_id(self) -> str:
        """The likely id, for use until the file has been read."""
        return self.profile.dag_id(self.file.stem)


class RunRequest(Source):
    """The first message to a child."""

    out: Path
    only: list[str] = []
    failed: bool = False
    keeps_history: bool = True


class Channel(BaseModel):
    """What a child has for one DAG file: the descriptors of two pipes, and a folder."""

    from_parent: int
    to_parent: int
    home: Path

    @property
    def log(self) -> Path:
        return self.home / "airflow.log"


class Plan(BaseModel):
    """A scenario that the file defines. `problem` says why it cannot run."""

    dag_id: str
    checks: dict[str, str] = {}
    params: list[str] = []
    kinds: list[str] = []
    uses_default_connection: bool = False
    problem: str = ""
    is_params_fault: bool = False  # Without the given params there would be no problem.
    conf: dict[str, Any] = {}  # The params that select its checks.
    left_out: str = ""  # Why it is not selected at all.
    unknown_checks: list[str] = []  # Those that were asked for, and that it does not have.


class Progress(BaseModel):
    """A check that has finished, or a step that went wrong, or both."""

    dag_id: str
    check: Check | None = None
    problem: Step | None = None


class ChildMessage(BaseModel):
    """A message from a child."""

    plans: list[Plan] = []
    credentials: list[str] = []  # To hide in its log.
    progress: Progress | None = None
    record: Record | None = None  # Not read back from the file, which another run may have replaced by then.
