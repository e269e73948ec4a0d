"""What the command and its child processes tell each other, one line of JSON at a time."""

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
        """A guess, for as long as the file has not been read."""
        return self.profile.dag_id(self.file.stem)


class Order(Source):
    """To the child, first."""

    conf: dict[str, Any]
    out: Path


class Go(BaseModel):
    """To the child, once the cluster is there. Closing the child's input afterwards interrupts it."""

    connection: dict[str, Any] | None = None  # The extras of the default connection.


class Plan(BaseModel):
    """A scenario that the file defines. `problem` says why it cannot run."""

    dag_id: str
    checks: dict[str, str] = {}
    params: list[str] = []
    kinds: list[str] = []
    uses_default_connection: bool = False
    problem: str = ""


class Finished(BaseModel):
    """A check that has finished, or a step that went wrong, or both."""

    dag_id: str
    check: Check | None = None
    trouble: Step | None = None


class News(BaseModel):
    """From the child."""

    plans: list[Plan] = []
    finished: Finished | None = None
    record: Record | None = None  # Not read back from the file, which another run may have replaced by then.
