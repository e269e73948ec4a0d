"""Serve a run's files. Its report is made anew from the record, so that it has today's layout, links and zone."""

import contextlib
import re
import socket
from collections.abc import Sequence
from urllib.parse import quote, urlencode

from fastapi.responses import Response
from starlette.exceptions import HTTPException

from nightrig import storage
from nightrig.compat import api_server
from nightrig.compat.api_server import Try
from nightrig.errors import SetupError
from nightrig.kube.ownership import digest
from nightrig.operators import links
from nightrig.operators.lifecycle.verdict import FOLDER_KEY
from nightrig.pages import serving, sweeps
from nightrig.reports import history, html, run_page, store
from nightrig.reports.judging import Instance
from nightrig.reports.record import Record, parse
from nightrig.runtime.scenario_spec import VERDICT

_TYPES = {store.REPORT: "text/html", store.JUNIT: "application/xml", store.RECORD: "application/json"}
_PRUNED = "This run's evidence is no longer in the storage. NIGHTRIG_RETENTION_DAYS says how long it is kept."
_NO_ATTEMPT = "This attempt's files are not in the storage. They were pruned, or an earlier nightrig replaced them."
_ENDED = ("success", "failed", "upstream_failed", "skipped", "removed")
_UNDER_WAY = "under way"


def progress(dag_id: str, run_id: str) -> str:
    """Return when the run's verdict task ended, that it has not, or nothing if Airflow has no such task."""
    verdict = api_server.current_try(dag_id, run_id, VERDICT)
    if verdict is None:
        return ""
    return f"{verdict.state} {verdict.end_date}" if verdict.state in _ENDED else _UNDER_WAY


def report_of(dag_id: str, run_id: str, attempt: str | None) -> Response:
    before = progress(dag_id, run_id)  # First, so that a verdict that comes meanwhile still reloads the page.
    ending = f"-{digest(dag_id, run_id)}"
    folders = [each for each in storage.list_folder(storage.url("runs", dag_id)) if each.endswith(ending)]
    # A folder is there a moment before its files.
    if folders and (
        before != _UNDER_WAY or store.RECORD in storage.list_folder(storage.url("runs", dag_id, folders[-1]))
    ):
        return file_of(dag_id, folders[-1], store.REPORT, attempt, before)
    is_pruned = any(each.folder.endswith(ending) for each in history.listing_of(dag_id).dated)
    page = html.render(
        "notice.html",
        root=serving.root(),
        title="No report yet" if before == _UNDER_WAY else "No report",
        text=_PRUNED if is_pruned and before != _UNDER_WAY else _why_no_report(dag_id, run_id, before),
        login="",
        run=_run_url(dag_id, run_id) if before else "",
    )
    return serving.rendered_page(page, 404, _watch(dag_id, run_id, before))


def file_of(dag_id: str, folder: str, name: str, attempt: str | None, before: str | None = None) -> Response:
    """Return a file of a run's folder. `before` is the run's `progress`, if that has been read."""
    if name not in _TYPES or not re.fullmatch(history.FOLDER_NAME, folder):
        raise HTTPException(404, f"A run has these files: {', '.join(_TYPES)}.")
    address = storage.url("runs", dag_id, folder, *([store.ATTEMPTS, attempt] if attempt else []))
    stored = storage.list_folder(address)
    if name == store.REPORT and store.RECORD in stored and (record := _record_at(address)):
        return _report(record, dag_id, folder, attempt, before)
    if name not in stored:
        raise HTTPException(404, _NO_ATTEMPT if attempt else _PRUNED)
    with storage.translate_errors():
        content = storage.read(f"{address}/{name}")
    if name == store.REPORT:
        return serving.stored_page(content)
    return Response(content, media_type=_TYPES[name], headers=serving.HEADERS)


def _record_at(address: str) -> Record | None:
    """Return None for a record that is damaged or from a later nightrig. Its stored report may still be whole."""
    with storage.translate_errors(), contextlib.suppress(SetupError):
        return parse(storage.read(f"{address}/{store.RECORD}"), store.RECORD)
    return None


def _report(record: Record, dag_id: str, folder: str, attempt: str | None, before: str | None) -> Response:
    before = progress(dag_id, record.run_id) if before is None else before
    tries, run = api_server.tries_of(dag_id, record.run_id), _run_url(dag_id, record.run_id)
    runs, query = f"{serving.root()}/runs/{quote(dag_id)}", f"?attempt={attempt}" if attempt else ""
    report = f"{runs}/{folder}/{store.REPORT}"
    is_from_this_try = any(
        each.task_id == VERDICT and each.state == "running" and _began_by(each, record) for each in tries
    )
    addresses = run_page.Addresses(
        record=f"{runs}/{folder}/{store.RECORD}{query}",
        junit=f"{runs}/{folder}/{store.JUNIT}{query}",
        attempt=lambda stamp: f"{report}?attempt={stamp}",
        nights=f"{serving.root()}/",
        runs=runs,
        airflow_run=run if tries else "",
        logs=_log_urls(record, run, tries),
        latest_attempt=report if attempt else "",
        is_running_again=before == _UNDER_WAY and not attempt and not is_from_this_try,
    )
    sweeps.point_links_here(record)
    page = run_page.render(record, addresses, root=serving.root())
    return serving.rendered_page(page, watch=None if attempt else _watch(dag_id, record.run_id, before))


def _log_urls(record: Record, run: str, tries: Sequence[Try]) -> dict[Instance, str]:
    """Return the log of each task that had started when the record was made, at the try that it tells of."""
    urls = {}
    for each in sorted((each for each in tries if each.try_number), key=lambda each: each.try_number):
        if _began_by(each, record):
            mapped = f"/mapped/{each.map_index}" if each.map_index >= 0 else ""
            task = f"{run}/tasks/{quote(each.task_id, safe='')}{mapped}"
            urls[each.task_id, each.map_index] = f"{task}?try_number={each.try_number}"
    return urls


def _began_by(task: Try, record: Record) -> bool:
    return task.start_date is not None and task.start_date.timestamp() <= record.ended


def _run_url(dag_id: str, run_id: str) -> str:
    return f"{links.airflow_root()}/dags/{quote(dag_id)}/runs/{quote(run_id, safe='')}"


def _watch(dag_id: str, run_id: str, before: str) -> dict[str, str]:
    query = urlencode({"dag_id": dag_id, "run_id": run_id})
    return {"url": f"{serving.root()}/progress?{query}", "progress": before}


def _why_no_report(dag_id: str, run_id: str, before: str) -> str:
    if before == _UNDER_WAY:
        return "The run has not ended. Its report will appear here when it has."
    if api_server.has_xcom(dag_id, run_id, VERDICT, FOLDER_KEY):
        return (
            f"A worker has stored this report, but not in {storage.shown()} on {socket.gethostname()}. "
            "The workers and the API server do not share NIGHTRIG_STORAGE. Give them all one bucket or volume."
        )
    if before:
        return "The run's last task, verdict, has ended without storing a report. Its log says what went wrong."
    return "Airflow has no such run, or it is not of one of nightrig's scenarios. Only those have a report."
