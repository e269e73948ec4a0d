"""One page over all the scenarios of a `nightrig run`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from nightrig import disk, plurals
from nightrig.errors import SetupError
from nightrig.reports import html, store
from nightrig.reports.record import Record, Status
from nightrig.reports.run_page import duration

NAME = "index.html"


def export(records: Sequence[Record], left_out: Mapping[str, str], directory: Path) -> None:
    """Write the page beside the scenarios' folders. `left_out` says why each other scenario was not selected."""
    red = [each for each in records if each.verdict is not Status.PASSED]
    verdict = Status.FAILED if any(each.verdict is Status.FAILED for each in red) else Status.ERROR
    page = html.render(
        "index.html",
        title=f"{len(records) - len(red)} of {plurals.count(len(records), 'scenario')} passed",
        verdict=verdict if red else Status.PASSED,
        is_partial=bool(left_out) or any(each.is_partial for each in records),
        records=[*red, *(each for each in records if each.verdict is Status.PASSED)],
        left_out=left_out,
        seconds=max(each.ended for each in records) - min(each.started for each in records),
        duration=duration,
        store=store,
    )
    try:
        disk.write(directory / NAME, page.encode(errors="replace"))
    except OSError as error:
        raise SetupError(f"Cannot write {directory / NAME}: {error.strerror}. Make room there.") from None
