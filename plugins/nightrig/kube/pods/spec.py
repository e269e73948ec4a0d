"""Which pods a step is about, and a wait on their logs, as data that can travel to a triggerer."""

from pydantic import BaseModel

from nightrig.kube.api.kinds import Target
from nightrig.kube.waits.spec import Outcome


class PodScope(BaseModel):
    """The pods among `candidates` that are one of `roots`, or that one of them owns, directly or not."""

    roots: list[Target]
    candidates: Target

    def __str__(self) -> str:
        return ", ".join(map(str, self.roots))


class LogWait(BaseModel):
    scope: PodScope
    pattern: str
    fail_on: list[str] = []
    container: str = ""
    began: float
    deadline: float


class LogOutcome(Outcome):
    groups: dict[str, str | None] = {}  # noqa: RUF012 (pydantic copies defaults)
