"""The files of a rehearsal."""

from pathlib import Path
from typing import get_args

from nightrig import disk
from nightrig.errors import SetupError
from nightrig.rehearsal.model import Outcome, Rehearsal, Side
from nightrig.reports import html, index_page, store
from nightrig.reports.run_page import duration

PAGE, DATA = "report.html", "rehearsal.json"


def require_writable(out: Path) -> None:
    store.require_writable(out)
    for side in get_args(Side):
        if (out / side).exists():
            store.require_writable(out / side)


def remove_earlier(out: Path, scenario: str) -> None:
    """Delete an earlier rehearsal's results, which could be taken for this one's."""
    of_run = [Path(index_page.NAME), *(Path(scenario, name) for name in (store.RECORD, store.JUNIT, store.REPORT))]
    for file in (out / PAGE, out / DATA, *(out / side / each for side in get_args(Side) for each in of_run)):
        try:
            file.unlink(missing_ok=True)
        except OSError as error:
            raise SetupError(f"Cannot replace {file}: {error.strerror}. Choose another folder with --out.") from None


def export(rehearsal: Rehearsal, out: Path) -> None:
    title = f"{rehearsal.title}: {rehearsal.headline}"
    page = html.render("upgrade.html", title=title, rehearsal=rehearsal, Outcome=Outcome, duration=duration)
    files = {out / PAGE: page, out / DATA: rehearsal.model_dump_json(indent=1)}
    try:
        disk.write_all({file: text.encode(errors="replace") for file, text in files.items()})
    except OSError as error:
        raise SetupError(
            f"Cannot write to {out}: {error.strerror}. Make room there, or choose another folder with --out."
        ) from None
