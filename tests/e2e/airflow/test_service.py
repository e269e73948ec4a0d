"""One real service for all of these tests. The last one stops it and starts it again."""

import datetime
import json
import os
import re
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from nightrig.reports import html
from nightrig.reports.exhibits import Links
from nightrig.simulator.sweep import layout, report
from tests.support.folders import CHECKOUT, SUPPORT
from tests.support.service import browser, local, reader, smtp
from tests.support.service.records import ago, keep
from tests.support.service.rest import Airflow, eventually

MARKUP = "<script>document.title='owned'</script><b id=bold>{{ 7*7 }} `id`</b>"
OWN_SETTINGS = """\
[core]
auth_manager = per_dag_auth.PerDagAuthManager
simple_auth_manager_users = admin:admin,guest:viewer
"""


@pytest.fixture(scope="module")
def mailbox():
    with smtp.serving() as mailbox:
        yield mailbox


@pytest.fixture(scope="module")
def service(sandbox, mailbox, tmp_path_factory):
    home = tmp_path_factory.mktemp("service")
    (home / "service/airflow").mkdir(parents=True)
    (home / "service/airflow/airflow.cfg").write_text(OWN_SETTINGS)
    (home / "service/airflow/config").mkdir()
    (home / "service/airflow/config/per_dag_auth.py").symlink_to(SUPPORT / "service/per_dag_auth.py")
    (home / "known.yaml").touch()
    settings = {
        "NIGHTRIG_KNOWN_FAILURES": str(home / "known.yaml"),
        **mailbox.settings,
        "NIGHTRIG_SCHEDULE_TICK": "CRON_TZ=Asia/Kolkata 15 3 * * *",
        "NIGHTRIG_RETENTION_DAYS": "30",
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": "sqlite:////dev/null/another-deployment.db",
    }
    with local.running(home, "--kubeconfig", sandbox.kubeconfig, "--dags", local.DAGS, **settings) as service:
        yield service


@pytest.fixture
def airflow(service, monkeypatch):
    monkeypatch.setenv("NIGHTRIG_STORAGE", str(service.home / "storage"))
    return service.airflow


def test_every_part_listens_on_loopback_only(service):
    sockets = [each for process in service.processes() if process.is_running() for each in _listening(process)]
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    assert len({each.laddr.port for each in sockets}) == 2


def _listening(process):
    try:
        return [each for each in process.net_connections() if each.status == "LISTEN"]
    except psutil.NoSuchProcess:  # One that has parsed its file.
        return []


def test_up_again_repeats_the_password_but_takes_no_new_arguments(service):
    again, other = service.nightrig("up"), service.nightrig("up", "--port", "1")
    assert (again.code, other.code) == (0, 2)
    assert service.airflow.password in again.output
    assert "another --port. Run `nightrig down` first." in other.output


def test_without_a_login_every_route_is_refused(airflow):
    from nightrig.pages.routes import app

    keep("tick", ago(3))
    folder = max(Path(os.environ["NIGHTRIG_STORAGE"], "runs/tick").iterdir()).name
    paths = [route.path.format(dag_id="tick", folder=folder, name="report.html", sweep="a") for route in app.routes]
    assert len(paths) >= 7
    for path in paths:
        address = f"{airflow.address}/nightrig{path}"
        assert httpx.get(address, trust_env=False).status_code == 401
        assert httpx.get(address, trust_env=False, headers={"Authorization": "Bearer made-up"}).status_code == 403
    assert airflow.http.get(f"/nightrig/runs/tick/{folder}/report.html").status_code == 200


def test_a_user_sees_only_the_dags_that_they_may_read(service, airflow):
    passwords = json.loads((service.home / "service/passwords.json").read_text())
    guest = Airflow(airflow.address, passwords["guest"], "guest")
    allowed, secret = keep("tick", ago(2)), keep("secret_plans", ago(2))
    (link,) = set(re.findall(r'/nightrig/runs/secret_plans/[^"]+', airflow.http.get("/nightrig/").text))

    overview = guest.http.get("/nightrig/").text
    assert ("/runs/tick/" in overview, "secret_plans" in overview) == (True, False)
    assert guest.report("tick", allowed.run_id).status_code == 200
    assert guest.report("secret_plans", secret.run_id).status_code == guest.http.get(link).status_code == 403
    compare = "/nightrig/compare?before=latest&after=latest&dag_id="
    progress = "/nightrig/progress?run_id=a&dag_id={}"
    for path in ("/nightrig/runs/{}", progress, compare + "{}", compare + "tick&after_dag_id={}"):
        assert [guest.http.get(path.format(each)).status_code for each in ("tick", "secret_plans")] == [200, 403]

    with reader.logged_in(guest) as user:
        user.open_nights()
        expect(user.frame.get_by_role("rowheader")).to_have_text([re.compile("^tick")])
        assert user.page.goto(airflow.address + link).status == 403
        expect(user.page.get_by_text("You may not read the runs and logs of secret_plans")).to_be_visible()


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/runs/%2E%2E/20260101T000000Z-0123456789/record.json", 404),
        ("/runs/tick/%2E%2E/record.json", 404),
        ("/report?dag_id=../../service&run_id=x", 404),
        ("/report?dag_id=tick&run_id=%00", 400),
        ("/report?dag_id=tick", 400),
        ("/?nights=0", 400),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_so(airflow, path, status):
    reply = airflow.http.get(f"/nightrig{path}")
    assert (reply.status_code, reply.headers["content-type"]) == (status, "text/html; charset=utf-8")


def test_a_schedule_runs_the_latest_night_only_and_prunes(airflow):
    old = keep("tick", ago(40))
    airflow.switch("tick", on=True)
    first = eventually(lambda: airflow.runs("tick", run_type="scheduled"), "the scheduler")[0]
    assert airflow.outcome("tick", first["dag_run_id"]) == "success"

    due = datetime.datetime.fromisoformat(first["run_after"])
    assert (due.hour, due.minute) == (21, 45)
    assert ago(1.1) < due < ago(0)
    assert airflow.api("GET", "/dags/tick")["max_active_runs"] == 1
    assert "It ran." in airflow.report("tick", first["dag_run_id"]).text
    assert "NIGHTRIG_RETENTION_DAYS" in airflow.report("tick", old.run_id).text


def test_a_backfill_from_the_command_line_runs_each_night(service, airflow):
    airflow.switch("tick", on=True)
    dates = ["--from-date", "2026-01-01", "--to-date", "2026-01-03"]
    assert service.nightrig("airflow", "backfill", "create", "--dag-id", "tick", *dates).code == 0
    runs = airflow.runs("tick", run_type="backfill")
    assert [airflow.outcome("tick", each["dag_run_id"]) for each in runs] == ["success"] * 2
    assert [airflow.report("tick", each["dag_run_id"]).status_code for each in runs] == [200] * 2


def test_the_form_refuses_a_bad_param(airflow):
    airflow.await_dags("echo")
    reply = airflow.http.post("/api/v2/dags/echo/dagRuns", json={"logical_date": None, "conf": {"keep": "always"}})
    assert reply.status_code == 400


def test_a_red_night_and_its_repair_as_the_user_meets_them(airflow, mailbox):
    program = browser.find()
    red = airflow.trigger("echo", code=3)
    with browser.page(program) as page:
        hosts = set()
        page.on("request", lambda request: hosts.add(urlsplit(request.url.removeprefix("blob:")).hostname))
        assert airflow.outcome("echo", red) == "failed"
        ((subject, body),) = mailbox.about("echo")
        assert (subject, "E1 The pod ends well" in body) == ("echo is red", True)

        page.goto(re.search(r'href="(.+?)"', body)[1].replace("&amp;", "&"))
        page.get_by_role("link", name="Log in").click()
        browser.log_in(page, airflow)
        expect(page.get_by_role("heading", name="echo: failed")).to_be_visible()

        page.goto(f"{airflow.address}/dags/echo")
        page.get_by_test_id("trigger-dag-button").click()
        page.locator("#element_words").fill(MARKUP)
        page.get_by_test_id("trigger-dag-submit").click()
        page.wait_for_url("**/runs/manual*")
        green = airflow.runs("echo")[-1]["dag_run_id"]
        assert airflow.outcome("echo", green) == "success"
        expect(page.get_by_test_id("header-card").get_by_test_id("state-badge").first).to_have_text("Success")

        page.get_by_role("link", name="Report").click()
        frame = page.frame_locator("iframe")
        expect(frame.get_by_role("heading", name="echo: passed")).to_be_visible()
        frame.get_by_text("echo / echo").click()
        expect(frame.locator("details[open] pre")).to_have_text(MARKUP)
        expect(frame.locator("body script, #bold")).to_have_count(0)
        expect(frame.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")

        page.evaluate("localStorage.setItem('theme', 'dark')")  # As Airflow's own switch does.
        page.reload()
        page.get_by_role("link", name="Nights").click()
        expect(frame.locator("body")).to_have_css("background-color", "rgb(16, 19, 26)")
        expect(frame.get_by_role("row").filter(has_text="echo").first).to_contain_text("green")
        frame.get_by_role("link", name="passed (1 of 2 runs were red)").click()
        frame.get_by_role("listitem").filter(has_text="failed").get_by_role("link", name="Compare…").click()
        frame.get_by_role("link", name="Compare with this").click()
        expect(frame.get_by_role("heading", name="1 of 1 check differs")).to_be_visible()
        expect(frame.locator("pre .failed")).to_contain_text(["hello", "3"])
        frame.get_by_role("definition").nth(1).get_by_role("link").click()
        expect(frame.get_by_role("heading", name="echo: passed")).to_be_visible()

    assert hosts - {None} == {"127.0.0.1"}  # A data: address has no host.
    assert [subject for subject, _ in mailbox.about("echo")] == ["echo is red", "echo is green again"]
    assert "Pausing task as DEFERRED" in json.dumps(airflow.of_run("echo", green, "/taskInstances/ended/logs/1"))
    link = airflow.of_run("echo", green, "/taskInstances/verdict/links")["extra_links"]["Report"]
    assert airflow.http.get(link).text == airflow.report("echo", green).text


def test_every_page_reads_well_and_is_a_link_away(service, airflow):
    """It reads the two runs of the test above, and what 940686a stored."""
    red, green = (each["dag_run_id"] for each in airflow.runs("echo")[:2])
    storage = service.home / "storage"
    shutil.copytree(
        CHECKOUT / "tests/released/940686a/storage", storage, dirs_exist_ok=True, ignore=lambda *_: ["storage-id"]
    )
    tables = [Links(title="Tables", links=report.table_links("."))]
    sweep = storage / "simulator/sweeps/sweep"
    (sweep / layout.PAGE).write_text(html.render("page.html", title="Sweep: old", subtitle="", exhibits=tables))

    with reader.logged_in(airflow) as user:
        page, frame = user.page, user.frame
        user.open_report_tab("echo", green)
        user.read("echo: passed")
        assert json.loads(user.download("Record"))["run_id"] == green
        assert b"E1 The pod ends well" in user.download("JUnit")
        user.follow("Nights")
        page.get_by_role("link", name="Report").click()
        expect(frame.get_by_role("heading", name="echo: passed")).to_be_visible()

        user.open_report_tab("echo", red)
        page.get_by_title("Show Graph").click()  # Which leaves the tab little room.
        user.read("echo: failed")
        frame.get_by_role("button", name="E1 The pod ends well: failed").click()
        frame.locator(":popover-open li", has_text="ended").get_by_role("link", name="log").last.click()
        page.wait_for_url("**/tasks/ended?try_number=1*")
        expect(page.get_by_text("Pod/echo failed").first).to_be_visible()

        for width in reader.WIDTHS:
            page.set_viewport_size({"width": width, "height": 860})
            user.open_nights()
            user.read("")
            user.follow("passed (1 of 2 runs were red)")
            user.read("Runs of echo on")
            user.follow("Compare…")
            user.follow("Compare with this")
            user.read("1 of 1 check differs")

            user.open_nights()
            frame.get_by_role("row", name="training").get_by_role("link").nth(1).click()
            user.read("training: failed")
            expect(frame.get_by_role("link", name="Airflow run")).to_have_count(0)  # This Airflow never had it.

            user.open_nights()
            frame.get_by_role("row", name="simulator_sweep").get_by_role("link").nth(1).click()
            user.follow(layout.PAGE)
            user.read("Sweep: old")
            assert user.download(layout.TABLES[0]) == (sweep / layout.TABLES[0]).read_bytes()
        user.open_nights()

        folder = min((storage / "runs/training").iterdir())
        (folder / "record.json").write_text("damaged")
        (folder / "report.html").write_text("<h1>As stored</h1><script>document.body.append('It ran.')</script>")
        page.goto(f"{airflow.address}/nightrig/runs/training/{folder.name}/report.html")
        assert page.locator("body").inner_text() == "As stored"


@pytest.mark.soak
def test_a_report_tab_left_open_shows_each_result_when_it_comes(airflow):
    run_id = "odd:id+1~a"
    airflow.switch("tick", on=False)
    airflow.api("POST", "/dags/tick/dagRuns", json={"logical_date": None, "dag_run_id": run_id})
    with reader.logged_in(airflow) as user:
        user.open_report_tab("tick", run_id)
        user.read("No report yet")
        airflow.switch("tick", on=True)
        user.read("tick: passed")

        airflow.outcome("tick", run_id)
        airflow.switch("tick", on=False)
        cleared = {"dag_run_id": run_id, "task_ids": ["runs"], "include_downstream": True, "only_failed": False}
        airflow.api("POST", "/dags/tick/clearTaskInstances", json=cleared | {"dry_run": False})
        expect(user.frame.get_by_role("status")).to_contain_text("has not ended again")
        airflow.switch("tick", on=True)

        user.follow("attempt 1 (passed)")
        expect(user.frame.get_by_text("This is an earlier attempt")).to_be_visible()
        user.read("tick: passed")
        logs = user.frame.locator("#tasks + div").get_by_role("link", name="log")
        expect(logs.first).to_have_attribute("href", re.compile(r"/tasks/runs\?try_number=1$"))
        user.follow("the latest")
        expect(logs.first).to_have_attribute("href", re.compile(r"/tasks/runs\?try_number=2$"))
        user.follow("Airflow run")
        expect(user.page.locator("iframe")).to_have_count(0)
        expect(user.page.get_by_test_id("header-card")).to_contain_text(run_id)


@pytest.mark.soak
def test_a_known_failure_a_cleared_task_and_mistyped_params_leave_the_history_green(service, airflow):
    (service.home / "known.yaml").write_text("- {scenario: echo, check: E1, reason: Bug 12, until: 2999-01-01}")
    run_id = airflow.trigger("echo", code=3, words="first words")
    assert airflow.outcome("echo", run_id) == "success"

    cleared = {"dag_run_id": run_id, "task_ids": ["ended"], "include_downstream": True, "dry_run": False}
    airflow.api("POST", "/dags/echo/clearTaskInstances", json=cleared | {"only_failed": False})
    assert airflow.outcome("echo", run_id) == "failed"
    report = airflow.report("echo", run_id).text
    assert "cleared after the cleanup had removed" in report
    earlier = airflow.http.get(re.search(r'href="([^"]+attempt=[^"]+)"', report)[1].replace("&amp;", "&"))
    assert "<pre>first words" in earlier.text

    for conf, said in [({"cod": 3}, "Did you mean &#39;code&#39;?"), ({"namespace": "nosuch"}, "no namespace nosuch")]:
        refused = airflow.trigger("echo", **conf)
        assert airflow.outcome("echo", refused) == "failed"
        assert said in airflow.report("echo", refused).text
    (scenario,) = json.loads(service.nightrig("history", "echo", "--json").output)["scenarios"]
    assert (scenario["state"], scenario["failing"][0]["known"]["reason"]) == ("green", "Bug 12")


@pytest.mark.soak
def test_down_stops_everything_and_the_next_up_has_the_history(service, airflow):
    run_id = airflow.trigger("tick")
    assert airflow.outcome("tick", run_id) == "success"
    assert service.nightrig("down").code == 0
    assert service.processes() == []

    service.up()
    assert service.airflow.password == airflow.password
    assert service.airflow.of_run("tick", run_id)["state"] == "success"
    with reader.logged_in(service.airflow) as user:
        user.open_nights()
        user.follow("tick")
        user.frame.get_by_role("listitem").filter(has_text=run_id).get_by_role("link").first.click()
        user.read("tick: passed")
        expect(user.frame.get_by_role("link", name="Airflow run")).to_be_visible()
