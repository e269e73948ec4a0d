"""What the history keeps of one verdict. It is small, and outlives the run's evidence."""

import json
from typing import Any

from pydantic import BaseModel

from nightrig.reports.record import Record, Status

FORMAT = 1

_LONGEST_CAUSE = 1000


class Cause(BaseModel):
    """The first thing that went wrong."""

    check: str = ""
    summary: str = ""
    likely: str = ""


class Conditions(BaseModel):
    """All that may differ between two runs and explain why their verdicts do."""

    server: str = ""
    kubernetes: str = ""
    images: dict[str, str] = {}
    kinds: dict[str, str] = {}
    params: dict[str, Any] = {}
    manifests: dict[str, str] = {}


class Entry(BaseModel):
    format: int = FORMAT
    run_id: str
    tally: str = ""
    cause: Cause | None = None
    checks: dict[str, Status] = {}
    conditions: Conditions = Conditions()

    @classmethod
    def of(cls, record: Record) -> "Entry":
        platform = record.platform
        return cls(
            run_id=record.run_id,
            tally=record.tally,
            cause=None if record.verdict is Status.PASSED else _cause(record),
            checks={check.name: check.status for check in record.checks},
            conditions=Conditions(
                server=platform.server,
                kubernetes=platform.kubernetes,
                images={each.name: ", ".join(each.images) for each in platform.controllers if each.images},
                kinds=platform.kinds,
                params=record.params,
                manifests={name: digest for step in record.steps for name, digest in step.manifests.items()},
            ),
        )


def parse(content: bytes) -> Entry:
    """One entry that cannot be read must not hide the others, so it stands for its own problem."""
    try:
        fields = json.loads(content)
        if fields["format"] <= FORMAT:
            return Entry.model_validate(fields)
        problem = "This entry is from a later nightrig. Upgrade to read it."
    except (ValueError, KeyError, TypeError):
        problem = "This entry of the history is damaged. The run's report may still be whole."
    return Entry(run_id="", cause=Cause(summary=problem))


def _cause(record: Record) -> Cause:
    for step in record.troubles:
        likely = "".join(step.causes[:1])
        return Cause(check=record.heading(step), summary=step.summary[:_LONGEST_CAUSE], likely=likely[:_LONGEST_CAUSE])
    idle = next((check for check in record.checks if check.status is Status.NOT_RUN), None)
    return Cause(check=idle.name, summary=f"Not run. {idle.summary}".strip()) if idle else Cause(summary=record.tally)
