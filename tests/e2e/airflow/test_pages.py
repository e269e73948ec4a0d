"""The pages with a bucket as storage, behind a path prefix, and across a restart."""

import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from nightrig.service import configuration
from nightrig.service.control import free_port
from nightrig.service.layout import Layout
from nightrig.simulator.sweep import layout
from tests.support.service import local, plain, reader, s3
from tests.support.service.rest import answers, eventually

pytestmark = pytest.mark.soak

SWEEP, CONF = "simulator_sweep", {"policies": "BestFit", "seeds": "1"}


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    with plain.Processes(tmp_path_factory.mktemp("processes")) as processes:
        yield processes


@pytest.fixture(scope="module")
def service(sandbox, processes, tmp_path_factory):
    settings = {**s3.start(processes), "NIGHTRIG_SCHEDULE": "off", "NIGHTRIG_TIMEZONE": "Asia/Kolkata"}
    with local.running(tmp_path_factory.mktemp("home"), "--kubeconfig", sandbox.kubeconfig, **settings) as service:
        service.settings = settings
        yield service


@pytest.fixture(scope="module")
def run_id(service):
    """A sweep that Airflow ran, and then one of `nightrig run`."""
    run_id = service.airflow.trigger(SWEEP, **CONF)
    assert service.airflow.outcome(SWEEP, run_id) == "success"
    assert service.nightrig("run", SWEEP, "--conf", '{"policies": "BestFit", "seeds": "2"}').code == 0
    return run_id


def read_everything(user, run_id):
    user.open_report_tab(SWEEP, run_id)
    user.read(f"{SWEEP}: passed")
    expect(user.frame.locator("header")).to_contain_text("IST")
    user.frame.get_by_role("button", name="G2").click()
    user.frame.locator(":popover-open").get_by_role("link", name="log").click()
    user.page.wait_for_url(f"{user.address}/dags/{SWEEP}/runs/*/tasks/simulate/mapped/0?try_number=1")
    expect(user.page.get_by_text("computed and").first).to_be_visible()

    for width in reader.WIDTHS:
        user.page.set_viewport_size({"width": width, "height": 860})
        user.open_nights()
        user.follow(SWEEP)
        user.read(f"Runs of {SWEEP}")
        expect(user.frame.get_by_role("listitem")).to_have_count(2)
        user.frame.get_by_role("listitem").get_by_role("link").first.click()  # That of `nightrig run`.
        user.read(f"{SWEEP}: passed")
        assert user.download(layout.TIDY).startswith(b"PAR1")
        user.follow("Full report")
        user.read("Sweep: synthetic")
        assert b"BestFit" in user.download(layout.TABLES[0])
    user.open_nights()


def test_the_pages_work_behind_a_path_prefix(service, processes, run_id):
    port = free_port()
    address = f"http://127.0.0.1:{port}/team/airflow"
    own = {**configuration.environment(Layout(service.home / "service")), **service.settings}
    command = [Path(sys.executable).with_name("airflow"), "api-server", "--host", "127.0.0.1", "--port", str(port)]
    with plain.Processes(processes.folder) as second:
        second.start("api-server", command, own | {"AIRFLOW__API__BASE_URL": address})
        eventually(lambda: second.are_running() and answers(f"{address}/api/v2/version"), "the second API server")
        with reader.logged_in(service.airflow, address) as user:
            requested = []
            user.page.on("request", lambda request: requested.append(request.url))
            read_everything(user, run_id)
    assert [each for each in requested if "/nightrig/" in each and not each.startswith(address)] == []


def test_the_history_in_a_bucket_outlives_a_restart(service, run_id):
    assert service.nightrig("down").code == 0
    service.up()
    with reader.logged_in(service.airflow) as user:
        read_everything(user, run_id)
    assert not (service.home / "storage").exists()
