"""`trainer_e2e` under the shipped RBAC, with users' jobs, a site's runtime and a queue."""

import json

import pytest
import yaml

from nightrig.platforms.kueue.spec import QUEUE_LABEL
from nightrig.sandbox import parse_addon
from tests.support import clusters, production, site, train_jobs

pytestmark = pytest.mark.soak

DAG = "trainer_e2e__site"
SITES_RUNTIME = train_jobs.runtime("sites", "ClusterTrainingRuntime")
ON_LINUX = {"kubernetes.io/os": "linux"}
PLACEMENT = {"node_selector": ON_LINUX, "tolerations": [{"key": "ml", "operator": "Exists"}], "env": {"SITE": "north"}}


@pytest.fixture(scope="module")
def cluster(bare):
    """A cluster of its own, so that other tests meet one without Trainer."""
    bare.install([parse_addon("trainer")])
    clusters.create(bare, SITES_RUNTIME)
    return bare


def with_jobs(folder, *bodies):
    (folder / "jobs.yaml").write_text(yaml.safe_dump_all(bodies))
    return ["--conf", json.dumps({"jobs": "jobs.yaml"})]


def pod_of(record, job):
    pods = [each for each in record.evidence.objects if each["kind"] == "Pod"]
    return next(each["spec"] for each in pods if each["metadata"]["name"].startswith(f"{job}-"))


def test_it_passes_under_the_cluster_role_and_the_whole_profile_reaches_a_sites_runtime(cluster, nightrig, tmp_path):
    jobs = with_jobs(
        tmp_path,
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}},
        train_jobs.train_job("on-sites", {"name": "sites"}, 'test "$SITE $(id -u)" = "north 4321"'),
        train_jobs.train_job("on-own", {"name": "own"}, suspend=True),
        train_jobs.runtime("own", "ClusterTrainingRuntime"),
        train_jobs.job_set(
            "driven",
            {"driver": "echo driven", "worker": "sleep 3600"},
            successPolicy={"operator": "All", "targetReplicatedJobs": ["driver"]},
            ttlSecondsAfterFinished=0,
        ),
    )
    settings = {"run_as_user": 4321, "pull_secrets": "registry", "images": {"busybox": "busybox:1.36"}, **PLACEMENT}
    flags = [*site.profile(tmp_path, namespace_labels=site.RESTRICTED, **settings), *jobs]
    with site.under_the_cluster_role(cluster, tmp_path) as kubeconfig:
        result = nightrig("run", "trainer_e2e", *flags, "--kubeconfig", kubeconfig)

    record, statuses = result.record(DAG), result.statuses(DAG)
    assert (result.code, set(statuses.values())) == (0, {"passed"})
    assert {f"{check} {job}" for check in ("T3", "T6") for job in ("on-sites", "on-own", "driven")} <= statuses.keys()
    pod = pod_of(record, "on-sites")
    assert (pod["nodeSelector"], pod["imagePullSecrets"]) == (ON_LINUX, [{"name": "registry"}])
    assert (pod["containers"][0]["image"], pod["tolerations"][0]["key"]) == ("busybox:1.36", "ml")
    assert "Rank 1 crashes on purpose." in result.file(DAG, "report.html")
    assert {"accuracy", "training"} <= {each.name for each in record.measurements}
    assert all(each.images for each in record.platform.controllers)
    assert clusters.leftovers(cluster, record) == []


def test_under_the_role_a_sites_runtime_gets_what_a_train_job_can_override(cluster, nightrig, tmp_path):
    jobs = with_jobs(tmp_path, train_jobs.train_job("on-sites", {"name": "sites"}, 'test "$SITE" = north'))
    with site.locked_down_namespace(cluster) as namespace:
        cluster.kubectl("create", "serviceaccount", "jobs", "-n", namespace)
        flags = ["run", "trainer_e2e", *jobs, "--kubeconfig", site.under_the_role(cluster, namespace, tmp_path)]
        refused = nightrig(*flags, *site.profile(tmp_path, namespace=namespace, run_as_user=4321))
        result = nightrig(*flags, *site.profile(tmp_path, namespace=namespace, service_account="jobs", **PLACEMENT))
        assert set(clusters.leftovers(cluster, result.record(DAG))) <= site.SITES_OWN

    assert refused.code == 2
    assert "run_as_user cannot reach the pods of TrainJob/on-sites" in refused.output
    assert (result.code, set(result.statuses(DAG).values())) == (0, {"passed"})
    pod = pod_of(result.record(DAG), "on-sites")
    assert (pod["serviceAccountName"], pod["nodeSelector"], pod["tolerations"][0]["key"]) == ("jobs", ON_LINUX, "ml")


def test_a_field_that_the_cluster_does_not_know_is_refused_with_its_place(cluster, nightrig, tmp_path):
    jobs = with_jobs(tmp_path, train_jobs.train_job("typo", {"name": "sites"}, numNodes=2))
    result = nightrig("run", "trainer_e2e", *jobs, "--kubeconfig", cluster.kubeconfig)
    (step,) = result.record("trainer_e2e").problems
    assert (result.code, step.task_id) == (2, "preflight")
    assert "jobs.yaml:1" in step.summary
    assert 'unknown field "spec.numNodes"' in step.summary


def test_under_a_queue_the_bundled_jobs_say_that_they_stay_outside_and_a_job_set_is_queued(cluster, nightrig, tmp_path):
    jobs = with_jobs(tmp_path, train_jobs.job_set("queued", {"main": "true"}))
    with (
        production.kueue(cluster),
        site.locked_down_namespace(cluster) as namespace,
        production.queue(cluster, namespace),
    ):
        flags = site.profile(tmp_path, namespace=namespace, labels={QUEUE_LABEL: production.QUEUE})
        kubeconfig = site.under_the_role(cluster, namespace, tmp_path)
        result = nightrig("run", "trainer_e2e", *jobs, *flags, "--kubeconfig", kubeconfig)

    assert (result.code, set(result.statuses(DAG).values())) == (0, {"passed"})
    assert "ran outside the profile" in result.file(DAG, "report.html")
    queued = site.queued_kinds(result.record(DAG))
    assert "JobSet" in queued
    assert "TrainJob" not in queued
