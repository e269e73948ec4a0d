"""An APIService whose server is gone keeps every namespace from being deleted."""

import contextlib
import json

import pytest

from nightrig.kube import leftovers
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError
from tests.support import clusters, production, site

SCENARIO = """
import pathlib
import time

from nightrig import ApplyOperator, VerifyOperator, scenario

def pause():
    while pathlib.Path("paused").exists():
        time.sleep(0.1)

@scenario(checks={"T1": "It is made", "T2": "It goes on"})
def small():
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "made"}}
    made = ApplyOperator(task_id="make", check="T1", manifest=body)
    made >> VerifyOperator(task_id="pause", check="T2", verify=pause)

small()
"""


@pytest.fixture
def small(sandbox, tmp_path):
    (tmp_path / "small.py").write_text(SCENARIO)
    return ["run", "small.py"]


@pytest.mark.soak
def test_preflight_names_it_and_creates_nothing_and_a_named_namespace_works(sandbox, nightrig, small, tmp_path):
    with (
        clusters.new_namespace(sandbox) as namespace,
        site.under_the_cluster_role(sandbox, tmp_path) as config,  # It may not read APIServices.
        production.dead_api_service(sandbox),
    ):
        refused = nightrig(*small, "--kubeconfig", config)
        named = nightrig(*small, "--kubeconfig", sandbox.kubeconfig, "--conf", json.dumps({"namespace": namespace}))
        left = clusters.leftovers(sandbox, refused.record("small")) + clusters.leftovers(sandbox, named.record("small"))

    (step,) = refused.record("small").problems
    assert (refused.code, step.task_id, named.code, left) == (2, "preflight", 0, [])
    assert f"APIService {production.DEAD_API_SERVICE} is unavailable" in step.summary
    assert "name an existing namespace" in step.summary
    (cleanup,) = [each for each in named.record("small").steps if each.task_id == "cleanup"]
    assert f"No answer came from APIService {production.DEAD_API_SERVICE}" in cleanup.summary


@pytest.mark.soak
def test_if_it_dies_during_a_run_all_but_the_namespace_goes_and_it_is_named(sandbox, nightrig, small, tmp_path):
    (tmp_path / "paused").touch()
    running = nightrig.start(*small, "--kubeconfig", sandbox.kubeconfig)
    running.read_until("T1")
    with production.dead_api_service(sandbox):
        (tmp_path / "paused").unlink()
        record = running.finish().record("small")
        assert clusters.leftovers(sandbox, record) == [f"Namespace/{record.namespace}"]
    (step,) = record.problems
    assert (step.task_id, production.DEAD_API_SERVICE in step.causes[0]) == ("cleanup", True)
    sandbox.kubectl("wait", "--for=delete", f"namespace/{record.namespace}", "--timeout=300s")


class Failing(production.DistantServer):
    """Answers 503 for some paths, as the aggregator does until discovery has noticed that a server is gone."""

    def __init__(self, sandbox, folder):
        super().__init__(sandbox.kubeconfig, folder)
        self.is_down = lambda address: False

    def arrives(self, verb, address):
        return 503 if self.is_down(address) else None


@pytest.mark.parametrize(
    ("down", "outcome"),
    [("/apis/kubeflow.org/", contextlib.nullcontext()), ("/api", pytest.raises(ApiError, match="503"))],
    ids=["one group", "the whole server"],
)
def test_a_survey_passes_over_a_group_that_is_down_but_not_over_an_outage(sandbox, tmp_path, down, outcome):
    with Failing(sandbox, tmp_path) as server:
        cluster = Cluster(server.connect, retry_seconds=1)
        kinds = list(map(cluster.kinds.named, ("MPIJob.kubeflow.org", "AppWrapper.workload.codeflare.dev")))
        server.is_down = lambda address: address.startswith(down)
        with outcome:
            cluster.list_kinds(kinds, "default")
    assert [each.name for each in cluster.broken_kinds] == ["MPIJob"] * (down != "/api")


def test_an_owner_whose_group_is_down_is_not_taken_for_gone(sandbox, tmp_path):
    owner = {"apiVersion": "kubeflow.org/v2beta1", "kind": "MPIJob", "name": "absent", "uid": "1"}
    metadata = {"name": "a", "namespace": "default", "uid": "2", "creationTimestamp": "2026-01-01T00:00:00Z"}
    child = {"apiVersion": "workload.codeflare.dev/v1beta2", "kind": "AppWrapper"}
    child["metadata"] = metadata | {"ownerReferences": [owner]}
    with Failing(sandbox, tmp_path) as server:
        cluster = Cluster(server.connect, retry_seconds=1)
        assert leftovers.orphans(cluster, [child], (), since=0) == [child]
        server.is_down = lambda address: address.startswith("/apis/kubeflow.org/")
        cluster.list_kinds([cluster.kinds.of(owner)], "default")
        assert leftovers.orphans(cluster, [child], (), since=0) == []
