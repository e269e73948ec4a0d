"""Reading the user's TrainJobs and JobSets, and letting a profile reach their pods."""

import copy
import functools

import pytest
import yaml

from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.platforms.kueue.spec import QUEUE_LABEL
from nightrig.platforms.trainer import real_jobs
from nightrig.profiles import tailoring
from nightrig.profiles.model import Settings
from tests.support.train_jobs import job_set, runtime, train_job

SITES = {"name": "sites"}
TOLERATION = {"key": "ml", "operator": "Exists"}
OWN_OVERRIDE = {"targetJobs": [{"name": "node"}], "nodeSelector": {"pool": "own"}, "tolerations": [{"key": "own"}]}


@pytest.fixture
def params(tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTRIG_FOLDERS", str(tmp_path))

    def write(*bodies):
        (tmp_path / "jobs.yaml").write_text(yaml.safe_dump_all(bodies), encoding="utf-8-sig", newline="\r\n")
        return {"jobs": str(tmp_path), "image": "torch", "epochs": 1}

    return write


def at_site(params, *, may_read=True, is_v2_0=True, **profile):
    """Return the jobs and their companions by title, on a cluster that has the runtime `sites`."""
    settings, there = Settings.model_validate(profile), runtime("sites", "ClusterTrainingRuntime")
    functions = {
        "get": lambda name: copy.deepcopy(there) if name == f"{objects.group_kind(there)}/sites" else None,
        "missing_rules": lambda verb, kind: [] if may_read else ["RULE"],
        "apply_profile": functools.partial(tailoring.tailored, settings),
        "has_field": lambda kind, path: is_v2_0,
    }
    jobs = [each["manifest"] for each in real_jobs.to_submit(params, **functions, profile_labels=settings.labels)]
    found = [*real_jobs.companions(params, **functions), *jobs]
    return {objects.title(each): tailoring.tailored(settings, each) for each in found}


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (runtime("alone"), "holds no TrainJob or JobSet"),
        ({**train_job("a", SITES), "apiVersion": "kubeflow.org/v1"}, "jobs.yaml:1: TrainJob/a is kubeflow.org/v1"),
        ({**train_job("a", SITES), "spec": None}, "names no runtime"),
        (train_job("a", "sites"), "names no runtime"),
        (train_job("a", {**SITES, "kind": "Runtime"}), "Set it to TrainingRuntime or"),
        (train_job("a", SITES, trainer={"numNodes": 0}), "numNodes"),
        (train_job("a", SITES, managedBy="kueue.x-k8s.io/multikueue"), "Remove spec.managedBy"),
        (train_job("a" * 49, SITES), "within 63 characters"),
        (job_set("Capital", {"main": "true"}), "lower-case"),
        (job_set("a", {}), "no valid spec.replicatedJobs"),
        ({**job_set("a", {}), "spec": {"replicatedJobs": ["main"]}}, "no valid spec.replicatedJobs"),
    ],
)
def test_a_job_that_could_never_run_is_refused_without_a_cluster(params, body, said):
    with pytest.raises(SetupError, match=said):
        real_jobs.as_written(params(body))


def test_the_scenarios_own_objects_are_not_overwritten(params):
    with pytest.raises(SetupError, match="TrainingRuntime/nightrig-shell has the name of one of the scenario's"):
        real_jobs.as_written(params(runtime("nightrig-shell"), train_job("a", SITES)))


def test_nothing_keeps_a_job_from_starting_or_removes_it_early(params):
    found = at_site(params(job_set("ranks", {"main": "true"}, suspend=True, ttlSecondsAfterFinished=0)))
    assert list(found["JobSet/jobs"]["spec"]) == ["replicatedJobs"]  # Its own name is that of a bundled job.


def test_a_clusters_runtime_in_the_files_becomes_the_namespaces(params):
    jobs = train_job("a", {"name": "own"}), train_job("b", {"name": "own", "kind": "TrainingRuntime"})
    found = at_site(params(runtime("own", "ClusterTrainingRuntime"), runtime("own"), *jobs), may_read=False)
    for job, name in (("a", "nightrig-own"), ("b", "own")):
        assert found[f"TrainJob/{job}"]["spec"]["runtimeRef"] == {"kind": "TrainingRuntime", "name": name}
        assert f"TrainingRuntime/{name}" in found
    assert "ClusterTrainingRuntime/own" not in found


def test_a_runtime_that_is_nowhere_is_refused(params):
    with pytest.raises(SetupError, match="TrainJob/a names ClusterTrainingRuntime/absent, which is neither"):
        at_site(params(train_job("a", {"name": "absent"})))


@pytest.mark.parametrize("may_read", [True, False])
def test_without_pod_settings_a_job_runs_on_the_sites_own_runtime(params, may_read):
    found = at_site(params(job := train_job("a", SITES)), may_read=may_read)
    assert found["TrainJob/a"] == job
    assert "TrainingRuntime/sites" not in found


def test_a_profile_reaches_the_pods_through_one_copy_of_the_sites_runtime(params):
    jobs = train_job("a", SITES), train_job("b", SITES, podSpecOverrides=[OWN_OVERRIDE])
    found = at_site(params(*jobs), pull_secrets="registry", run_as_user=7, tolerations=[TOLERATION])
    (pod,) = tailoring.pods_of(found["TrainingRuntime/sites"])
    assert (pod["imagePullSecrets"], pod["securityContext"]["runAsUser"]) == ([{"name": "registry"}], 7)
    assert [found[f"TrainJob/{name}"]["spec"]["runtimeRef"] for name in "ab"] == [
        {**SITES, "kind": "TrainingRuntime"}
    ] * 2
    assert found["TrainJob/b"]["spec"]["podSpecOverrides"][0]["tolerations"] == [{"key": "own"}, TOLERATION]


def test_a_runtime_that_cannot_be_read_is_overridden_and_the_jobs_own_settings_stay(params):
    job = train_job(
        "a", SITES, trainer=None, initializer={"model": {"storageUri": "hf://a"}}, podSpecOverrides=[OWN_OVERRIDE]
    )
    profile = {"service_account": "jobs", "node_selector": {"pool": "site", "zone": "a"}, "env": {"TZ": "UTC"}}
    spec = at_site(params(job), may_read=False, **profile)["TrainJob/a"]["spec"]
    assert spec["trainer"] == {"env": [{"name": "TZ", "value": "UTC"}]}
    assert spec["podSpecOverrides"] == [
        {**OWN_OVERRIDE, "serviceAccountName": "jobs", "nodeSelector": {"pool": "own", "zone": "a"}},
        {
            "targetJobs": [{"name": "model-initializer"}],
            "serviceAccountName": "jobs",
            "nodeSelector": profile["node_selector"],
        },
    ]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"pull_secrets": "registry", "run_as_user": 7}, "pull_secrets, run_as_user"),
        ({"tolerations": [TOLERATION], "is_v2_0": False}, "tolerations"),
    ],
)
def test_a_setting_that_cannot_reach_the_pods_is_refused(params, arguments, said):
    with pytest.raises(SetupError, match=f"profile's {said} cannot reach the pods of TrainJob/a.*RULE"):
        at_site(params(train_job("a", SITES)), may_read=False, **arguments)


@pytest.mark.parametrize(("is_v2_0", "queued"), [(True, ["a"]), (False, ["mnist-ddp", "a"])])
def test_only_the_bundled_job_and_only_on_trainer_v2_0_stays_outside_the_queue(params, is_v2_0, queued):
    found = at_site(params(train_job("a", SITES)), is_v2_0=is_v2_0, labels={QUEUE_LABEL: "nightly"})
    assert [
        objects.name(each) for each in found.values() if QUEUE_LABEL in each["metadata"].get("labels", {})
    ] == queued
