"""The messages between `nightrig run` and its child processes, one line of JSON at a time."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from nightrig.profiles.model import Profile
from nightrig.reports.record import Check, Record, Step


class Source(BaseModel):
    """A DAG file, and the cluster's profile under which to read it."""

    file: Path
    profile: Profile = Profile()

    @property
    def dag_id(self) -> str:
        """The likely id, for use until the file has been read."""
        return self.profile.dag_id(self.file.stem)


class RunRequest(Source):
    """The first message to a child."""

    conf: dict[str, Any]
    out: Path


class Plan(BaseModel):
    """A scenario that the file defines. `problem` says why it cannot run."""

    dag_id: str
    checks: dict[str, str] = {}
    params: list[str] = []
    kinds: list[str] = []
    uses_default_connection: bool = False
    problem: str = ""


class Progress(BaseModel):
    """A check that has finished, or a step that went wrong, or both."""

    dag_id: str
    check: Check | None = None
    problem: Step | None = None


class ChildMessage(BaseModel):
    """A message from a child."""

    plans: list[Plan] = []
    progress: Progress | None = None
    record: Record | None = None  # Not read back from the file, which another run may have replaced by then.
