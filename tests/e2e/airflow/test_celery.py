"""Two Celery workers that share no disk, with the wheel, Redis and an S3-compatible server."""

import json
import os
import secrets

import pytest

from nightrig.service.control import free_port
from nightrig.settings import Settings
from tests.support.service import plain, s3
from tests.support.service.rest import Airflow, answers, eventually

pytestmark = pytest.mark.soak

WORKERS = ("worker-a", "worker-b")

# Left to chance, one worker might get every task.
POLICY = """
def task_policy(task):
    task.queue = "worker-a" if task.task_id in ("plan", "merge") else "worker-b"
"""


class Deployment:
    def __init__(self, folder, programs, settings):
        self.folder, self.programs, self.settings = folder, programs, settings

    def environment(self, machine):
        home = self.folder / machine
        for name, text in [
            ("dags/scenarios.py", "import nightrig; nightrig.airflow_dags('simulator_sweep')"),
            ("config/airflow_local_settings.py", POLICY),
        ]:
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        own = {name: str(home) for name in ("HOME", "AIRFLOW_HOME", "NIGHTRIG_HOME")}
        return {**self.settings, **own, "PATH": f"{self.programs}:{os.environ['PATH']}"}

    def workers(self, **overrides):
        processes = plain.Processes(self.folder / "logs")
        for name in WORKERS:
            options = ["--queues", name, "--celery-hostname", name, "--concurrency", "1", "--skip-serve-logs"]
            processes.start(name, ["airflow", "celery", "worker", *options], self.environment(name) | overrides)
        return processes

    def sweep(self, seed):
        run_id = self.airflow.trigger("simulator_sweep", policies="BestFit", seeds=seed)
        return self.airflow.outcome("simulator_sweep", run_id), self.airflow.report("simulator_sweep", run_id)


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("celery")
    programs = plain.plain_airflow(
        folder / "venv", plain.wheel(folder), "apache-airflow-providers-celery", "redis", "s3fs"
    )
    with plain.Processes(folder / "logs") as processes:
        database_port, password = processes.start_database()
        port, redis_port = free_port(), free_port()
        redis = [plain.program("redis-server=8.8.0", "redis-server"), "--bind", "127.0.0.1", "--port", str(redis_port)]
        processes.start("redis", [*redis, "--save", ""])
        (folder / "passwords.json").write_text(json.dumps({"admin": password}))
        database = f"postgresql+psycopg2://airflow:{password}@127.0.0.1:{database_port}/postgres"
        settings = {
            **s3.start(processes),
            "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{port}",
            "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(32),
            "AIRFLOW__CELERY__BROKER_URL": f"redis://127.0.0.1:{redis_port}/0",
            "AIRFLOW__CELERY__OPERATION_TIMEOUT": "60",
            "AIRFLOW__CELERY__RESULT_BACKEND": f"db+{database}",
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "120",
            "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(folder / "passwords.json"),
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database,
            "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "60",
            "NIGHTRIG_CACHE": str(Settings().cache),  # Only so that the simulator is not compiled twice more.
            "NIGHTRIG_SCHEDULE": "off",
        }
        deployed = Deployment(folder, programs, settings)
        control = deployed.environment("control")
        plain.run("airflow", "db", "migrate", env={**os.environ, **control})
        processes.start("api-server", ["airflow", "api-server", "--host", "127.0.0.1", "--port", str(port)], control)
        processes.start("scheduler", ["airflow", "scheduler", "--skip-serve-logs"], control)
        processes.start("dag-processor", ["airflow", "dag-processor"], control)
        eventually(lambda: answers(f"http://127.0.0.1:{port}/execution/health"), "the API server")
        deployed.airflow = Airflow(f"http://127.0.0.1:{port}", password)
        yield deployed


def test_no_task_relies_on_anothers_disk(deployment):
    with deployment.workers():
        outcome, report = deployment.sweep(42)
    assert (outcome, report.status_code) == ("success", 200)
    assert "All green" in deployment.airflow.http.get("/nightrig/").text
    ran = [{each.name for each in (deployment.folder / name).glob("logs/dag_id=*/*/task_id=*")} for name in WORKERS]
    assert ran == [{"task_id=plan", "task_id=merge"}, {"task_id=simulate", "task_id=verdict"}]
    assert not list(deployment.folder.glob("*/storage"))


def test_storage_that_is_not_shared_is_named(deployment):
    with deployment.workers(NIGHTRIG_STORAGE=""):
        outcome, report = deployment.sweep(43)
    assert (outcome, report.status_code) == ("failed", 404)
    assert "The workers and the API server do not share NIGHTRIG_STORAGE" in report.text
    (kept,) = deployment.folder.glob("worker-b/storage/runs/*/*/report.html")
    first_trouble = kept.read_text().partition("What happened")[2].partition("</dd>")[0]
    assert "The workers do not share NIGHTRIG_STORAGE" in first_trouble
    assert all(f"{deployment.folder / name}/storage on " in first_trouble for name in WORKERS)
