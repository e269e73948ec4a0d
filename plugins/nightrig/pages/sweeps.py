"""The route to a sweep's full report and tables."""

import re
from pathlib import Path, PurePath
from urllib.parse import quote

from fastapi import APIRouter, Response
from starlette.exceptions import HTTPException

from nightrig import storage
from nightrig.compat.api_server import GetUserDep
from nightrig.pages import serving
from nightrig.profiles.model import SWEEP
from nightrig.reports.exhibits import Link, Links
from nightrig.reports.record import Record
from nightrig.simulator.sweep import layout

_TYPES = {".csv": "text/csv", ".parquet": "application/vnd.apache.parquet"}
_REPORT_IN_SUMMARY = re.compile(r"Full report: .*/simulator/sweeps/([^/]+)/report\.html$")

router = APIRouter()


@router.get("/sweeps/{sweep}/{name}")
def sweep_file(user: GetUserDep, sweep: str, name: str) -> Response:
    # The DAG is not part of the address, or the right to read any DAG would open every sweep.
    serving.require_access(user, SWEEP)
    if name not in layout.SERVED:
        raise HTTPException(404, f"A sweep's files are among these: {', '.join(layout.SERVED)}.")
    if not _is_stored(sweep, name):
        raise HTTPException(
            404,
            f"The storage has no {name} of the sweep {sweep!r:.100}. A run of {SWEEP} with that sweep writes it. If "
            "one has, check that the workers and the API server share NIGHTRIG_STORAGE.",
        )
    with storage.translate_errors():
        content = storage.read(f"{layout.folder(sweep)}/{name}")
    if name == layout.PAGE:
        return serving.stored_page(content)
    download = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, media_type=_TYPES[PurePath(name).suffix], headers=serving.HEADERS | download)


def point_links_here(record: Record) -> None:
    """Make a run's links to its sweep lead to this route. They were written for a disk, or for another path prefix."""
    for step in record.steps:
        lists = [each for each in step.exhibits if isinstance(each, Links)]
        for link in (link for each in lists for link in each.links):
            link.href = "/".join([serving.root(), "sweeps", *link.href.split("/")[-2:]])
        if not lists and (match := _REPORT_IN_SUMMARY.search(step.summary)):  # A record of format 1 has only a path.
            folder = f"{serving.root()}/sweeps/{quote(match[1], safe='')}"
            found = [Link(text=name, description="", href=f"{folder}/{name}") for name in layout.FILES]
            step.exhibits.append(Links(title="All results so far", links=found))


def _is_stored(sweep: str, name: str) -> bool:
    """Whether the file is in the sweep's own folder. Only a name that the storage lists becomes part of an address."""
    if sweep in (".", "..") or sweep not in storage.list_folder(layout.root()):
        return False
    if name not in storage.list_folder(layout.folder(sweep)):
        return False
    if not storage.is_local():
        return True
    folder = Path(layout.folder(sweep).removeprefix("file://")).expanduser()
    return not (folder.is_symlink() or (folder / name).is_symlink())
