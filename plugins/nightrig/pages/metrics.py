"""The route that Prometheus scrapes."""

from fastapi import APIRouter, Response

from nightrig.compat import api_server
from nightrig.compat.api_server import GetUserDep
from nightrig.pages import serving
from nightrig.reports import history, overview, prometheus

router = APIRouter()


@router.get("/metrics")
def metrics(user: GetUserDep) -> Response:
    readable = [each for each in history.dag_ids() if api_server.may_read_runs_and_logs(user, each)]
    text = prometheus.render(overview.load(readable, nights=1))
    return Response(text.encode(errors="replace"), media_type=prometheus.CONTENT_TYPE, headers=serving.HEADERS)
