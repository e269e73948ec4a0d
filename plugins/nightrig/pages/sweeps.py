"""The route to a sweep's full report and tables."""

from pathlib import Path, PurePath

from fastapi import APIRouter, Response
from starlette.exceptions import HTTPException

from nightrig import storage
from nightrig.compat import api_server
from nightrig.compat.api_server import GetUserDep
from nightrig.profiles.model import SWEEP
from nightrig.simulator.sweep import layout

_TYPES = {".html": "text/html", ".csv": "text/csv", ".parquet": "application/vnd.apache.parquet"}
_HEADERS = {
    # Whoever can write to the storage must not be able to run a script as an Airflow user.
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; form-action 'none'; "
    "base-uri 'none'; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

router = APIRouter()


@router.get("/sweeps/{sweep}/{name}")
def sweep_file(user: GetUserDep, sweep: str, name: str) -> Response:
    # The DAG is not part of the address, or the right to read any DAG would open every sweep.
    if not api_server.may_read_runs_and_logs(user, SWEEP):
        raise HTTPException(403, f"You may not read the runs and logs of {SWEEP}. Ask Airflow's administrator.")
    if name not in layout.FILES:
        raise HTTPException(404, f"A sweep has these files: {', '.join(layout.FILES)}.")
    if not _is_stored(sweep, name):
        raise HTTPException(
            404,
            f"The storage has no {name} of the sweep {sweep!r:.100}. A run of {SWEEP} with that sweep writes it. If "
            "one has, check that the workers and the API server share NIGHTRIG_STORAGE.",
        )
    with storage.translate_errors():
        content = storage.read(f"{layout.folder(sweep)}/{name}")
    download = {} if name == layout.PAGE else {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, media_type=_TYPES[PurePath(name).suffix], headers=_HEADERS | download)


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
