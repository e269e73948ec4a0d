"""Under the real scheduler: processes that die, and users who clear and mark tasks."""

import json

import psutil
import pytest

from nightrig.reports import record
from tests.support import clusters
from tests.support.service import local
from tests.support.service.rest import eventually

pytestmark = pytest.mark.soak

IN_TRIGGERER, IN_WORKER = "lamp_in_triggerer", "lamp_in_worker"
# By default Airflow takes five minutes to miss a worker, and by then the sandbox's etcd may have compacted.
OWN_SETTINGS = "[scheduler]\ntask_instance_heartbeat_timeout = 120\n"


@pytest.fixture(scope="module")
def service(sandbox, tmp_path_factory):
    home, dags = tmp_path_factory.mktemp("service"), local.DAGS.with_name("disturbed_dags")
    (home / "service/airflow").mkdir(parents=True)
    (home / "service/airflow/airflow.cfg").write_text(OWN_SETTINGS)
    with local.running(home, "--kubeconfig", sandbox.kubeconfig, "--dags", dags, NIGHTRIG_SCHEDULE="off") as service:
        yield service


class Run:
    def __init__(self, service, sandbox, dag_id, **conf):
        self._service, self._sandbox = service, sandbox
        self._ids = dag_id, service.airflow.trigger(dag_id, **conf)

    def ask(self, path="", method="GET", **options):
        return self._service.airflow.of_run(*self._ids, path, method, **options)

    def task(self, task_id):
        return self.ask(f"/taskInstances/{task_id}")

    def await_the_wait(self, try_number=1):
        """Until it has noted where it starts, and is where it will do its waiting."""

        def is_waiting():
            task, notes = self.task("lit"), json.dumps(self.ask("/taskInstances/lit/state-store"))
            assert task["state"] not in ("success", "failed", "upstream_failed")
            is_there = task["triggerer_job"] if self._ids[0] == IN_TRIGGERER else task["state"] == "running"
            return is_there and task["try_number"] == try_number and f"nightrig.start.{task['max_tries']}" in notes

        eventually(is_waiting, "the wait to begin")
        self.namespace = self.ask("/taskInstances/namespace/xcomEntries/return_value")["value"]
        return self

    def switch(self, *states):
        for state in states:
            change = json.dumps({"data": {"state": state}})
            self._sandbox.kubectl("patch", "-n", self.namespace, "configmap/lamp", "-p", change)

    @property
    def budget(self):
        return clusters.get(self._sandbox, "-n", self.namespace, "configmap/lamp")["data"]["budget"]

    def clear(self, task_id):
        request = {"dry_run": False, "only_failed": False, "include_downstream": True, "task_ids": [task_id]}
        dag_id, run_id = self._ids
        self._service.airflow.api("POST", f"/dags/{dag_id}/clearTaskInstances", json={**request, "dag_run_id": run_id})

    def finish(self):
        """The record, once it is clear that Airflow agrees with it and that nothing is left."""
        eventually(lambda: self.task("verdict")["state"] in ("success", "failed"), "the verdict")
        state = self._service.airflow.outcome(*self._ids)
        files = (self._service.home / "storage/runs" / self._ids[0]).glob("*/record.json")
        records = [record.parse(file.read_bytes(), str(file)) for file in files]
        (own,) = [each for each in records if each.run_id == self._ids[1]]
        assert (state == "success") == (own.verdict == "passed")
        assert clusters.leftovers(self._sandbox, own) == []
        return own


@pytest.fixture
def start(service, sandbox):
    return lambda dag_id, **conf: Run(service, sandbox, dag_id, **conf)


def kill(processes):
    assert processes
    for process in processes:
        process.kill()
    eventually(lambda: all(map(_has_ended, processes)), "the processes to end")


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def part(service, name):
    """The process that the supervisor started under this name, and all beneath it."""
    supervisor = psutil.Process(int((service.home / "service/session").read_text()))
    (found,) = [each for each in supervisor.children() if name in " ".join(each.cmdline()).split()]
    return [found, *found.children(recursive=True)]


def test_what_happens_while_the_triggerer_is_dead_still_counts(service, start):
    lit, blown = start(IN_TRIGGERER), start(IN_TRIGGERER)
    lit.await_the_wait()
    blown.await_the_wait()
    kill(part(service, "triggerer"))
    lit.switch("on", "off")
    blown.switch("blown", "on")

    assert lit.finish().verdict == "passed"
    assert [(step.task_id, step.status) for step in blown.finish().problems] == [("lit", "failed")]


@pytest.mark.parametrize("victim", ["task", "worker"])
def test_what_happens_while_the_worker_is_dead_still_counts(service, start, victim):
    """The worker is the process that supervises the task's own, and would report its death."""
    run = start(IN_WORKER).await_the_wait()
    (task,) = [each for each in part(service, "scheduler") if each.pid == run.task("lit")["pid"]]
    kill([task] if victim == "task" else [task.parent(), task])
    run.switch("on", "off")

    assert run.finish().verdict == "passed"
    assert run.task("lit")["try_number"] == 2


def test_a_patch_is_applied_once_though_its_task_is_retried_and_then_cleared(start):
    run = start(IN_TRIGGERER, die_after_patching=True).await_the_wait()
    assert (run.task("resume")["try_number"], run.budget) == (2, "2")

    run.clear("resume")
    run.await_the_wait(try_number=2)
    assert (run.task("resume")["try_number"], run.budget) == (3, "2")
    run.switch("on")
    assert run.finish().verdict == "passed"


def test_a_wait_that_is_cleared_in_a_worker_starts_anew(start):
    run = start(IN_WORKER).await_the_wait()
    run.clear("lit")
    run.await_the_wait(try_number=2).switch("on", "off")
    assert run.finish().verdict == "passed"


@pytest.mark.parametrize(
    ("dag_id", "mark", "words"),
    [
        (IN_TRIGGERER, "failed", "killed or marked failed"),
        (IN_WORKER, "failed", "killed or marked failed"),
        (IN_TRIGGERER, "success", "marked successful, and left no evidence"),
    ],
)
def test_a_wait_that_is_marked_neither_passes_nor_blames_the_platform(start, dag_id, mark, words):
    run = start(dag_id).await_the_wait()
    run.ask("/taskInstances/lit", "PATCH", json={"new_state": mark})
    kept = run.finish()
    assert kept.verdict == "error"
    assert [words in step.summary for step in kept.problems] == [True]
