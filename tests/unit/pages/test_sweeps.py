"""The route to a sweep's files, in the plugin's application. Only Airflow's login and permissions are replaced."""

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from nightrig import storage
from nightrig.simulator.sweep import layout

pytestmark = pytest.mark.slow

SWEEP, QUOTED = "my #1 [50%] swëep", "my%20%231%20%5B50%25%5D%20sw%C3%ABep"


@pytest.fixture(params=["{folder}/storage", "memory://{folder}"])
def client(request, tmp_path, monkeypatch):
    """A client whose user may read the DAGs in `client.readable`."""
    from nightrig.compat import api_server
    from nightrig.pages import plugin, routes

    monkeypatch.setenv("NIGHTRIG_STORAGE", request.param.format(folder=tmp_path))
    storage.write_all({f"{layout.folder(SWEEP)}/{name}": name.encode() for name in (*layout.SERVED, "notes.csv")})
    storage.write(storage.url("simulator", layout.PAGE), b"private")
    server = FastAPI()
    server.mount("/nightrig", plugin.NightrigPlugin.fastapi_apps[0]["app"])
    client = TestClient(server)
    client.readable = {"simulator_sweep"}
    monkeypatch.setitem(routes.app.dependency_overrides, api_server.get_user, lambda: client)
    monkeypatch.setattr(api_server, "may_read_runs_and_logs", lambda user, dag_id: dag_id in user.readable)
    return client


def test_the_report_opens_and_the_tables_download(client):
    for name in layout.SERVED:
        reply = client.get(f"/nightrig/sweeps/{QUOTED}/{name}")
        assert (reply.status_code, reply.text.rpartition("</script>")[2]) == (200, name)
        assert "default-src 'none'" in reply.headers["content-security-policy"]
        assert ("attachment" in reply.headers.get("content-disposition", "")) == (name != layout.PAGE)


def test_nothing_but_a_sweeps_files_is_served(client):
    wrong = [f"{QUOTED}/notes.csv", f"{QUOTED}/ledger", "%2E%2E/report.html", "..%2F/report.html", "*/report.html"]
    for path in (*wrong, "%00/report.html", "unknown/report.html"):
        reply = client.get(f"/nightrig/sweeps/{path}")
        assert (reply.status_code, reply.headers["content-type"]) == (404, "text/html; charset=utf-8"), path


@pytest.mark.parametrize("client", ["{folder}/storage"], indirect=True)
def test_a_symbolic_link_is_not_followed(client, tmp_path):
    sweeps = tmp_path / "storage/simulator/sweeps"
    (sweeps / "folder").symlink_to(sweeps.parent)
    (sweeps / "file").mkdir()
    (sweeps / "file/report.html").symlink_to(sweeps.parent / "report.html")
    assert [client.get(f"/nightrig/sweeps/{each}/report.html").status_code for each in ("folder", "file")] == [404, 404]


def test_it_needs_the_right_to_read_the_dag_and_a_login(client):
    from nightrig.pages import routes

    client.readable = {"another_dag"}
    assert client.get(f"/nightrig/sweeps/{QUOTED}/report.html").status_code == 403
    routes.app.dependency_overrides.clear()
    assert client.get(f"/nightrig/sweeps/{QUOTED}/report.html").status_code == 401
