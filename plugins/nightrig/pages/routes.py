"""The pages' routes. Airflow does not protect a plugin's routes, so the whole application requires its login."""

import datetime
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse, Response
from starlette.exceptions import HTTPException

from nightrig.compat import api_server
from nightrig.compat.api_server import GetUserDep
from nightrig.errors import SetupError
from nightrig.operators import links
from nightrig.pages import metrics, run_files, serving, sweeps
from nightrig.reports import comparison, history, overview
from nightrig.reports.runs import Runs
from nightrig.settings import Settings

_RUNS_PER_PAGE = 100

_Attempt = Annotated[str | None, Query(pattern=f"^{history.STAMP}$")]
_Text = Annotated[str, Query(pattern=r"^[^\x00]+$")]

app = FastAPI(dependencies=[Depends(api_server.get_user)], openapi_url=None, redirect_slashes=False)
app.include_router(sweeps.router)
app.include_router(metrics.router)


@app.get("/")
def nights(user: GetUserDep, nights: Annotated[int, Query(ge=1, le=overview.MAX_NIGHTS)] = overview.NIGHTS) -> Any:
    loaded = overview.load(
        [each for each in history.dag_ids() if api_server.may_read_runs_and_logs(user, each)], nights
    )
    return serving.page("overview.html", title="Nights", overview=loaded)


@app.get("/runs/{dag_id}")
def runs_of_scenario(
    user: GetUserDep,
    dag_id: str,
    date: datetime.date | None = None,
    page: Annotated[int, Query(ge=1)] = 1,
    compare: _Attempt = None,
) -> Any:
    """List a scenario's runs, or one night's. With `compare`, each links to its comparison with that one."""
    serving.require_access(user, dag_id)
    listing, zone = history.listing_of(dag_id), Settings().timezone
    runs = Runs(listing, zone)
    verdicts = (runs.by_date().get(date, []) if date else [*listing.dated, *listing.future])[::-1]
    entries = history.read(verdicts[(page - 1) * _RUNS_PER_PAGE : page * _RUNS_PER_PAGE])
    return serving.page(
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
        serving.require_access(user, scenario)
        if not (verdict := comparison.find(scenario, name)):
            raise HTTPException(404, f"{scenario} has no run {name!r}. Give a run id, a run's folder or a date.")
        verdicts.append(verdict)
    return serving.page("comparison.html", title=f"Two runs of {dag_id}", comparison=comparison.compare(*verdicts))


@app.get("/report")
def report_of_run(user: GetUserDep, dag_id: str, run_id: _Text, attempt: _Attempt = None) -> Any:
    serving.require_access(user, dag_id)
    return run_files.report_of(dag_id, run_id, attempt)


@app.get("/progress")
def progress_of_run(user: GetUserDep, dag_id: str, run_id: _Text) -> Any:
    """Return a text that changes when the run is cleared or gets its verdict. An open report asks for it."""
    serving.require_access(user, dag_id)
    return PlainTextResponse(run_files.progress(dag_id, run_id), headers=serving.HEADERS)


@app.get("/runs/{dag_id}/{folder}/{name}")
def stored_file(user: GetUserDep, dag_id: str, folder: str, name: str, attempt: _Attempt = None) -> Any:
    serving.require_access(user, dag_id)
    return run_files.file_of(dag_id, folder, name, attempt)


@app.exception_handler(HTTPException)
def _refused(request: Request, error: HTTPException) -> Response:
    if error.status_code != 401:
        return serving.notice(error.status_code, error.detail)
    back = urlencode({"next": f"{request.url.path}?{request.url.query}".rstrip("?")})
    login = f"{links.airflow_root()}/api/v2/auth/login?{back}"
    return serving.notice(401, "These pages are behind Airflow's login.", login=login)


@app.exception_handler(RequestValidationError)
def _malformed(_: Request, error: RequestValidationError) -> Response:
    return serving.notice(400, " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors()))


@app.exception_handler(SetupError)
def _unavailable(_: Request, error: SetupError) -> Response:
    return serving.notice(503, str(error))
