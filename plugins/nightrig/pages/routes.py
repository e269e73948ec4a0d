"""The pages' routes. Airflow does not protect a plugin's routes, so the whole application requires its login."""

import datetime
import re
import socket
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, Response
from starlette.exceptions import HTTPException

from nightrig import storage
from nightrig.compat import api_server
from nightrig.compat.api_server import GetUserDep
from nightrig.errors import SetupError
from nightrig.kube.ownership import digest
from nightrig.operators import links
from nightrig.operators.lifecycle.verdict import FOLDER_KEY
from nightrig.reports import comparison, history, html, overview, store
from nightrig.reports.runs import Runs
from nightrig.runtime import scenario_spec
from nightrig.settings import Settings

_TYPES = {store.REPORT: "text/html", store.JUNIT: "application/xml", store.RECORD: "application/json"}
_HEADERS = {
    # Also for stored files: whoever can write to the storage must not be able to run a script as an Airflow user.
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; form-action 'none'; "
    "base-uri 'none'; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_TITLES = {401: "Log in first", 403: "Not allowed", 404: "No report", 503: "The history cannot be read"}
_PRUNED = "This run's evidence is no longer in the storage. NIGHTRIG_RETENTION_DAYS says how long it is kept."
_NO_ATTEMPT = "This attempt's files are not in the storage. They were pruned, or an earlier nightrig replaced them."
_RUNS_PER_PAGE = 100

_Attempt = Annotated[str | None, Query(pattern=f"^{history.STAMP}$")]
_Text = Annotated[str, Query(pattern=r"^[^\x00]+$")]

app = FastAPI(dependencies=[Depends(api_server.get_user)], openapi_url=None, redirect_slashes=False)


@app.get("/")
def nights(user: GetUserDep, nights: Annotated[int, Query(ge=1, le=overview.MAX_NIGHTS)] = overview.NIGHTS) -> Any:
    loaded = overview.load(
        [each for each in history.dag_ids() if api_server.may_read_runs_and_logs(user, each)], nights
    )
    return _page("overview.html", title="Nights", overview=loaded)


@app.get("/runs/{dag_id}")
def runs_of_scenario(
    user: GetUserDep,
    dag_id: str,
    date: datetime.date | None = None,
    page: Annotated[int, Query(ge=1)] = 1,
    compare: _Attempt = None,
) -> Any:
    """List a scenario's runs, or one night's. With `compare`, each links to its comparison with that one."""
    _require_access(user, dag_id)
    listing, zone = history.listing_of(dag_id), Settings().timezone
    runs = Runs(listing, zone)
    verdicts = (runs.by_date().get(date, []) if date else [*listing.dated, *listing.future])[::-1]
    entries = history.read(verdicts[(page - 1) * _RUNS_PER_PAGE : page * _RUNS_PER_PAGE])
    return _page(
        "runs.html",
        title=f"Runs of {dag_id}",
        dag_id=dag_id,
        runs=[runs.run(*each) for each in entries.items()],
        timezone=zone.key,
        date=date,
        page=page,
        has_more=len(verdicts) > page * _RUNS_PER_PAGE,
        chosen=compare,
    )


@app.get("/compare")
def compare_runs(user: GetUserDep, dag_id: str, before: _Text, after: _Text, after_dag_id: str = "") -> Any:
    verdicts = []
    for scenario, name in ((dag_id, before), (after_dag_id or dag_id, after)):
        _require_access(user, scenario)
        if not (verdict := comparison.find(scenario, name)):
            raise HTTPException(404, f"{scenario} has no run {name!r}. Give a run id, a run's folder or a date.")
        verdicts.append(verdict)
    return _page("comparison.html", title=f"Two runs of {dag_id}", comparison=comparison.compare(*verdicts))


@app.get("/report")
def report_of_run(user: GetUserDep, dag_id: str, run_id: _Text, attempt: _Attempt = None) -> Any:
    _require_access(user, dag_id)
    ending = f"-{digest(dag_id, run_id)}"
    folders = [each.folder for each in history.verdicts_of(dag_id) if each.folder.endswith(ending)]
    if not folders:  # A refused run has a report, and no entry in the history.
        folders = [each for each in storage.list_folder(storage.url("runs", dag_id)) if each.endswith(ending)]
    if not folders:
        raise HTTPException(404, _why_no_report(dag_id, run_id))
    return _stored(dag_id, folders[-1], store.REPORT, attempt)


@app.get("/runs/{dag_id}/{folder}/{name}")
def stored_file(user: GetUserDep, dag_id: str, folder: str, name: str, attempt: _Attempt = None) -> Any:
    _require_access(user, dag_id)
    if name not in _TYPES or not re.fullmatch(history.FOLDER_NAME, folder):
        raise HTTPException(404, f"A run has these files: {', '.join(_TYPES)}.")
    return _stored(dag_id, folder, name, attempt)


def _page(template: str, **values: Any) -> Response:
    return HTMLResponse(html.render(template, root=links.airflow_root() + links.PREFIX, **values), headers=_HEADERS)


def _require_access(user: Any, dag_id: str) -> None:
    """Require the right to read task logs too, since a report quotes them."""
    if not re.fullmatch(history.DAG_ID, dag_id):
        raise HTTPException(404, "That is not the id of a DAG.")
    if not api_server.may_read_runs_and_logs(user, dag_id):
        raise HTTPException(403, f"You may not read the runs and logs of {dag_id}. Ask Airflow's administrator.")


def _why_no_report(dag_id: str, run_id: str) -> str:
    if api_server.has_xcom(dag_id, run_id, scenario_spec.VERDICT, FOLDER_KEY):
        return (
            f"A worker has stored this report, but not in {storage.shown()} on {socket.gethostname()}. "
            "The workers and the API server do not share NIGHTRIG_STORAGE. Give them all one bucket or volume."
        )
    return (
        "The report appears when the run's last task, verdict, has ended. If it has, its log says what went wrong. "
        "Only nightrig's scenarios have one."
    )


def _stored(dag_id: str, folder: str, name: str, attempt: str | None) -> Response:
    address = storage.url("runs", dag_id, folder, *([store.ATTEMPTS, attempt] if attempt else []))
    if name not in storage.list_folder(address):
        raise HTTPException(404, _NO_ATTEMPT if attempt else _PRUNED)
    with storage.translate_errors():
        return Response(storage.read(f"{address}/{name}"), media_type=_TYPES[name], headers=_HEADERS)


@app.exception_handler(HTTPException)
def _refused(request: Request, error: HTTPException) -> Response:
    if error.status_code != 401:
        return _notice(error.status_code, error.detail)
    back = urlencode({"next": f"{request.url.path}?{request.url.query}".rstrip("?")})
    return _notice(401, "These pages are behind Airflow's login.", f"{links.airflow_root()}/api/v2/auth/login?{back}")


@app.exception_handler(RequestValidationError)
def _malformed(_: Request, error: RequestValidationError) -> Response:
    return _notice(400, " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors()))


@app.exception_handler(SetupError)
def _unavailable(_: Request, error: SetupError) -> Response:
    return _notice(503, str(error))


def _notice(status: int, text: str, login: str = "") -> Response:
    page = html.render("notice.html", title=_TITLES.get(status, "Correct the address"), text=text, login=login)
    return HTMLResponse(page, status, _HEADERS)
