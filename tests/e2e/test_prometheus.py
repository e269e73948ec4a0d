"""The metrics and the alert rules, judged by the real promtool and scraped by a real Prometheus."""

import json
import re
import sys
from pathlib import Path

import httpx
import pytest
import yaml

from nightrig.service.control import free_port
from tests.support.folders import CHECKOUT, SUPPORT
from tests.support.service import plain, prometheus
from tests.support.service.rest import Airflow, answers, eventually

RULES = prometheus.INCLUDED / "alerts.yaml"


def test_promtool_accepts_the_metrics_and_the_rules_use_only_those(nightrig, storage_folder):
    prometheus.fill_history()
    result = nightrig("history", "--prometheus", env={"NIGHTRIG_STORAGE": str(storage_folder)})
    plain.run(prometheus.program("promtool"), "check", "metrics", input=result.output)
    lines = result.output.splitlines()
    assert 'nightrig_scenario_state{scenario="secret_plans",state="red"} 1' in lines
    assert 'nightrig_check_state{scenario="secret_plans",check="W2",state="failed"} 1' in lines
    assert r'nightrig_measurement{scenario="tick",name="say \"ü\" \\ {x}",unit="s"} 21.5' in lines
    (age,) = re.findall(r"^nightrig_check_failing_age_seconds.* (\d+)$", result.output, re.MULTILINE)
    assert 12 <= int(age) / 3600 < 13

    names = set(re.findall(r"^nightrig_\w+", result.output, re.MULTILINE))
    assert set(re.findall(r"nightrig_\w+", RULES.read_text())) <= names
    assert (
        set(re.findall(r"^\| `(nightrig_\w+)", (CHECKOUT / "docs/measurements.md").read_text(), re.MULTILINE)) == names
    )


def test_the_rules_fire_when_they_should():
    promtool = prometheus.program("promtool")
    assert "7 rules found" in plain.run(promtool, "check", "rules", RULES)
    assert "SUCCESS" in plain.run(promtool, "test", "rules", Path(__file__).with_name("alert_tests.yaml"))


def serve_airflow(folder, processes):
    settings = {
        "AIRFLOW_HOME": str(folder),
        "PYTHONPATH": str(SUPPORT / "service"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__AUTH_MANAGER": "per_dag_auth.PerDagAuthManager",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "monitor:viewer,guest:viewer",
    }
    program, port = Path(sys.executable).with_name("airflow"), free_port()
    plain.run("env", *map("=".join, settings.items()), program, "db", "migrate")
    processes.start("airflow", [program, "api-server", "--apps=core", "--host=127.0.0.1", f"--port={port}"], settings)
    eventually(lambda: processes.are_running() and answers(f"http://127.0.0.1:{port}/api/v2/version"), "Airflow")
    return f"127.0.0.1:{port}", json.loads((folder / "simple_auth_manager_passwords.json.generated").read_text())


@pytest.mark.soak
@pytest.mark.usefixtures("storage_folder")
def test_prometheus_scrapes_the_route_as_the_docs_say(tmp_path):
    prometheus.fill_history()
    with plain.Processes(tmp_path / "servers") as processes:
        target, passwords = serve_airflow(tmp_path / "airflow", processes)
        assert httpx.get(f"http://{target}/nightrig/metrics", trust_env=False).status_code == 401
        seen = Airflow(f"http://{target}", passwords["guest"], "guest").http.get("/nightrig/metrics").text
        assert ('scenario="tick"' in seen, "secret_plans" in seen) == (True, False)

        (token := tmp_path / "token").write_text("no-longer-valid")
        (shown,) = re.findall(
            r"```yaml\n(rule_files.*?)```", (CHECKOUT / "docs/measurements.md").read_text(), re.DOTALL
        )
        config = yaml.safe_load(shown) | {"global": {"evaluation_interval": "1s"}, "rule_files": [str(RULES)]}
        job = config["scrape_configs"][0]
        job |= {
            "scheme": "http",
            "scrape_interval": "3s",
            "scrape_timeout": "3s",
            "static_configs": [{"targets": [target]}],
        }
        job["authorization"]["credentials_file"] = str(token)
        (file := tmp_path / "prometheus.yaml").write_text(yaml.safe_dump(config))
        address = f"127.0.0.1:{free_port()}"
        flags = [f"--config.file={file}", f"--web.listen-address={address}"]
        processes.start("prometheus", [prometheus.program("prometheus"), *flags])
        eventually(lambda: processes.are_running() and answers(f"http://{address}/-/ready"), "Prometheus")

        def query(text):
            reply = httpx.get(f"http://{address}/api/v1/query", params={"query": text}, trust_env=False)
            return reply.json()["data"]["result"]

        eventually(lambda: query('up == 0 and on () ALERTS{alertname="NightrigNothingHasRun"}'), "a refused scrape", 90)
        (login := tmp_path / "login.json").write_text(
            json.dumps({"username": "monitor", "password": passwords["monitor"]})
        )
        plain.run("env", "no_proxy=*", prometheus.INCLUDED / "renew-token.sh", f"http://{target}", login, token)
        (found,) = eventually(lambda: query("nightrig_measurement"), "a scrape with the new token", 90)
        assert (found["metric"]["name"], found["value"][1]) == (prometheus.ODD_NAME, "21.5")
        wanted = {"NightrigCheckFailing", "NightrigSlowdown"}
        eventually(lambda: {each["metric"]["alertname"] for each in query("ALERTS")} == wanted, "the alerts", 90)
