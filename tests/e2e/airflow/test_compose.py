"""docker-compose.yaml without a Docker engine: Compose resolves it, and its commands run as plain processes."""

import base64
import json
import os
import re
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest

from nightrig.service.control import free_port
from tests.support.service import local, plain
from tests.support.service.rest import Airflow, answers, eventually

pytestmark = pytest.mark.soak

SECRETS = ("PASSWORD", "DATABASE_PASSWORD", "API_SECRET", "JWT_SECRET", "FERNET_KEY")


@pytest.fixture
def resolve(tmp_path):
    compose = plain.program("docker-compose=5.5.1", "docker-compose")
    shutil.copy(plain.CHECKOUT / "docker-compose.yaml", tmp_path)

    def resolved(variables):
        (tmp_path / ".env").write_text("".join(f"NIGHTRIG_{name}={value}\n" for name, value in variables.items()))
        return subprocess.run([compose, "config", "--format", "json"], cwd=tmp_path, capture_output=True, text=True)

    return resolved


def variables(kubeconfig):
    made = {name: base64.urlsafe_b64encode(secrets.token_bytes(32)).decode() for name in SECRETS}
    return {**made, "UID": os.getuid(), "KUBECONFIG": kubeconfig, "PORT": free_port()}


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(resolve, missing):
    refusal = resolve({name: value for name, value in variables("/kubeconfig").items() if name != missing})
    assert refusal.returncode
    assert f"NIGHTRIG_{missing}" in refusal.stderr


def test_its_commands_run_a_scenario(resolve, sandbox, tmp_path):
    (tmp_path / "nightrig.env").write_text("NIGHTRIG_TIMEZONE=Asia/Tokyo\n")
    home = tmp_path / "container"
    with plain.Processes(home) as processes:
        database_port, password = processes.start_database()
        chosen = variables(sandbox.kubeconfig) | {"DATABASE_PASSWORD": password}
        resolved = resolve(chosen)
        assert resolved.returncode == 0, resolved.stderr
        outside = {  # What Docker's mounts and network would do, and `config`'s escape of the dollar sign.
            "/opt/airflow": str(home),
            "postgres:5432": f"127.0.0.1:{database_port}",
            "api-server:8080": f"127.0.0.1:{chosen['PORT']}",
            "--host 0.0.0.0 --port 8080": f"--host 127.0.0.1 --port {chosen['PORT']}",
            "$$": "$",
        }
        text = re.sub("|".join(map(re.escape, outside)), lambda found: outside[found[0]], resolved.stdout)
        services = json.loads(text)["services"]
        assert services.pop("postgres")["environment"] == {"POSTGRES_USER": "airflow", "POSTGRES_PASSWORD": password}
        assert [port["host_ip"] for each in services.values() for port in each.get("ports", [])] == ["127.0.0.1"]
        assert "0.0.0.0" not in text

        shutil.copytree(local.DAGS, tmp_path / "dags")
        for mount in services["scheduler"]["volumes"]:
            if mount["type"] == "bind":
                Path(mount["target"]).symlink_to(mount["source"])
        # Like the image, it has only the locked Airflow and the wheel's requirements: no PostgreSQL provider.
        programs = plain.plain_airflow(tmp_path / "venv", plain.wheel(tmp_path / "dist"))
        image = {"AIRFLOW_HOME": str(home), "PATH": f"{programs}:{os.environ['PATH']}"}
        migrate = services.pop("migrate")
        plain.run(*migrate["command"], env={**os.environ, **image, **migrate["environment"]})
        for name, service in services.items():
            processes.start(name, service["command"], image | service["environment"])

        address = f"http://127.0.0.1:{chosen['PORT']}"
        eventually(lambda: answers(f"{address}/execution/health"), "the API server")
        airflow = Airflow(address, chosen["PASSWORD"])
        run_id = airflow.trigger("echo")
        assert airflow.outcome("echo", run_id) == "success"
        assert "echo: <b>passed" in airflow.report("echo", run_id).text
        assert "Asia/Tokyo" in airflow.http.get("/nightrig/").text
