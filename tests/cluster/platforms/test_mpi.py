"""The checks for real MPIJobs accept every valid job under the real operator, and refuse what is wrong."""

import copy
import json
import os
import time

import pytest
import yaml

from nightrig.errors import CheckFailed
from nightrig.kube import objects
from nightrig.kube.api import kubeconfig
from nightrig.kube.api.kinds import POD, Target
from nightrig.platforms.mpi import checks, manifests
from tests.support import clusters

ANY_JOBS_CHECKS = ("M1", "M2", "M3", "M7", "M9", "M10", "M12")
VARIANTS = {
    "patient": (3, {"launcherCreationPolicy": "WaitForWorkersReady", "runPolicy": {"cleanPodPolicy": "All"}}),
    "hands-on": (1, {"runLauncherAsWorker": True, "slotsPerWorker": 4, "runPolicy": {}}),
    "alone": (0, {"runLauncherAsWorker": True, "mpiImplementation": "MPICH"}),
}


def variant(name, workers, spec):
    body = manifests.bundled("pi")
    body["metadata"]["name"] = name
    body["spec"] |= spec
    body["spec"]["mpiReplicaSpecs"]["Worker"]["replicas"] = workers
    if not workers:
        del body["spec"]["mpiReplicaSpecs"]["Worker"]
    return body


def pod_specs(job):
    return [role["template"]["spec"] for role in job["spec"]["mpiReplicaSpecs"].values()]


def examples(sandbox):
    return sandbox.source("mpi-operator") / "examples/v2beta1"


class Driven:
    """Jobs whose pods have no kubelet but us, and so need neither their images nor GPUs."""

    def __init__(self, sandbox, namespace, jobs):
        self.cluster, self.namespace = kubeconfig.open_cluster(sandbox.kubeconfig), namespace
        for job in jobs:
            job["metadata"]["namespace"] = namespace
            for spec in pod_specs(job):
                spec["schedulingGates"] = [{"name": "nightrig.io/driven-by-the-test"}]
        clusters.create(sandbox, *jobs)

    def all(self, kind):
        return list(self.cluster.iter_objects(Target(self.cluster.kinds.named(kind), self.namespace)))

    def once(self, condition, meanwhile=lambda: None):
        """By name, each job and its dependants once all jobs meet the condition."""
        deadline = time.monotonic() + 300
        while not all(map(condition, jobs := self.all("mpijobs"))):
            assert time.monotonic() < deadline, list(map(objects.state, jobs))
            meanwhile()
            time.sleep(0.3)
        rest = [each for kind in ("pods", "jobs", "services", "configmaps", "secrets") for each in self.all(kind)]
        return {objects.name(job): (job, objects.descendants([job], rest)) for job in jobs}

    def run_pods(self):
        for pod in self.all("pods"):
            if pod["status"]["phase"] == "Pending" and not objects.is_terminating(pod):
                phase = "Succeeded" if "-launcher-" in objects.name(pod) else "Running"
                path = POD.path(self.namespace, objects.name(pod), "status")
                patch = {"body": manifests.pod_phase(phase), "content_type": "application/strategic-merge-patch+json"}
                self.cluster.client.request("PATCH", path, **patch)

    def is_tidy(self, job):
        pods = objects.descendants([job], self.all("pods"))
        return all(checks.may_stay(pod, job) for pod in pods if not objects.is_terminating(pod))


@pytest.fixture(scope="module")
def seen(sandbox):
    """Every example and variant when it is set up, and when it has succeeded and been tidied."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NIGHTRIG_FOLDERS", str(examples(sandbox)))
        jobs = [each["manifest"][-1] for each in manifests.real_jobs({"jobs": str(examples(sandbox))})[1:]]
    assert len(jobs) == len(list(examples(sandbox).rglob("*.yaml"))) >= 5
    with clusters.new_namespace(sandbox) as namespace:
        driven = Driven(sandbox, namespace, jobs + [variant(name, *rest) for name, rest in VARIANTS.items()])
        first = driven.once(lambda job: "replicaStatuses" in job.get("status", {}) and checks.is_set_up(job))
        driven.once(lambda job: objects.condition(job, "Succeeded"), driven.run_pods)
        return first, driven.once(driven.is_tidy)


def test_every_example_and_variant_passes_however_early_or_late_it_is_judged(seen):
    first, last = seen
    for name, (ended, remains) in last.items():
        job, parts = first[name]
        for dependants, now in ((parts, job), (remains, ended)):
            assert checks.owns_its_parts(job, dependants, lambda _, now=now: now)
            assert checks.is_wired(job, dependants)
        assert checks.launcher_completed(ended, remains, {})
        assert checks.counts_the_success(ended)
        assert checks.follows_clean_pod_policy(ended, remains)


def test_running_workers_may_stay_only_if_the_policy_says_so(seen):
    def stay(name):
        job, parts = seen[0][name]
        return {checks.may_stay(each, job) for each in parts if "-worker-" in objects.name(each)}

    assert (stay("pi-intel"), stay("patient"), stay("hands-on")) == ({False}, {False}, {True})


@pytest.mark.parametrize(
    ("judge", "title", "damage", "complaint"),
    [
        ("owns_its_parts", "Pod/hands-on-worker-0", {"metadata": {}}, "does not control Pod/hands-on-worker-0"),
        ("owns_its_parts", "Job/hands-on-launcher", {"metadata": {}}, "does not control Job/hands-on-launcher"),
        ("owns_its_parts", "Service/hands-on", {"spec": {"clusterIP": "10.96.0.9"}}, "not headless"),
        ("is_wired", "Service/hands-on", {"spec": {"selector": {"app": "other"}}}, "does not select"),
        ("is_wired", "Pod/hands-on-worker-0", {"spec": {}}, "no secret volume"),
        ("is_wired", "ConfigMap/hands-on-config", {"data": {"hostfile": "hands-on-worker-0 slots=4"}}, "hostfile"),
        (
            "follows_clean_pod_policy",
            "Pod/hands-on-worker-0",
            {"metadata": {}},
            "does not control Pod/hands-on-worker-0",
        ),
        ("launcher_completed", "Job/hands-on-launcher", {"status": {}}, "launcher is not complete"),
    ],
)
def test_a_damaged_part_fails_its_check(seen, judge, title, damage, complaint):
    job, parts = seen[0]["hands-on"]
    damaged = [{**each, **damage} if objects.title(each) == title else each for each in parts]
    more = {"owns_its_parts": [lambda _: job], "launcher_completed": [{}]}.get(judge, [])
    with pytest.raises(CheckFailed, match=complaint):
        getattr(checks, judge)(job, damaged, *more)


def test_a_job_that_counts_no_success_fails_m7(seen):
    job = copy.deepcopy(seen[1]["patient"][0])
    job["status"]["replicaStatuses"]["Launcher"] = {}
    with pytest.raises(CheckFailed, match="does not fit its success"):
        checks.counts_the_success(job)


def run(nightrig, sandbox, **conf):
    result = nightrig("run", "mpijob_lifecycle", "--conf", json.dumps(conf), "--kubeconfig", sandbox.kubeconfig)
    assert clusters.leftovers(sandbox, result.record("mpijob_lifecycle")) == []
    return result, result.record("mpijob_lifecycle")


def launching(name, script, **container):
    """A job of one worker, with its script in place of mpirun."""
    body = variant(name, 1, {"runPolicy": {"backoffLimit": 0, "suspend": True, "ttlSecondsAfterFinished": 0}})
    body["metadata"]["namespace"] = "team"
    pod_specs(body)[0]["containers"][0] |= {"command": ["bash", "-c", script], **container}
    return body


@pytest.mark.soak
def test_the_pi_example_and_jobs_of_ones_own_run_for_real(sandbox, nightrig, tmp_path):
    example = yaml.safe_load((examples(sandbox) / "pi/pi.yaml").read_text())
    for spec in pod_specs(example) if os.cpu_count() < 8 else []:  # It asks for three whole cores.
        spec["containers"][0]["resources"]["requests"] = {"cpu": "50m"}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"KEY": "open sesame"}}
    keyed = launching("keyed", 'echo "$KEY"; [[ ${#KEY} == 11 ]]', envFrom=[{"secretRef": {"name": "key"}}])
    team = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team"}}
    (tmp_path / "jobs").mkdir()
    (tmp_path / "jobs/pi.yaml").write_text(yaml.safe_dump(example))
    mine = [team, keyed, secret, launching("crashing", "echo no data here; exit 3")]
    (tmp_path / "jobs/mine.yaml").write_text(yaml.safe_dump_all(mine))

    result, record = run(nightrig, sandbox, jobs="jobs")

    assert result.code == 1
    statuses = result.statuses("mpijob_lifecycle")
    assert {statuses[f"{check} {name}"] for check in ANY_JOBS_CHECKS for name in ("pi", "pi-2", "keyed")} == {"passed"}
    failed = {f"{step.check} {step.subject}": "\n".join([step.summary, *step.causes]) for step in record.problems}
    assert failed.keys() == {"M12 crashing"}
    assert "no data here" in failed["M12 crashing"]
    (log,) = [each.text for step in record.steps if step.subject == "pi-2" for each in step.exhibits]
    assert "pi is approximately 3.1" in log
    assert "open sesame" not in result.file("mpijob_lifecycle", "record.json") + result.output
    assert "open sesame" not in result.file("mpijob_lifecycle", "airflow.log")


@pytest.mark.soak
def test_the_untouched_examples_lack_nothing_but_their_images_and_hardware(sandbox, nightrig):
    result, record = run(nightrig, sandbox, jobs=str(examples(sandbox)), timeout=45)
    theirs = {check.subject for check in record.checks} - {"pi", "succeeds", "fails", "suspends"}
    assert theirs == {"pi-2", "pi-intel", "pi-mpich", "tensorflow-benchmarks", "tensorflow-mnist"}
    statuses = result.statuses("mpijob_lifecycle")
    assert {statuses[f"{check} {name}"] for check in ("M1", "M2", "M3") for name in theirs} == {"passed"}
    for step in record.problems:
        assert step.check == "M12"
        assert any(cause in step.causes[0] for cause in ("cannot pull the image", "is unschedulable"))


@pytest.mark.soak
def test_a_spec_that_only_the_operator_refuses_fails_m1_with_its_reason(sandbox, nightrig, tmp_path):
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(variant("invalid", 1, {"runPolicy": {"backoffLimit": -1}})))
    result, record = run(nightrig, sandbox, jobs="job.yaml", timeout=30)
    assert result.code == 1
    (step,) = [each for each in record.problems if (each.check, each.subject) == ("M1", "invalid")]
    assert "spec.runPolicy.backoffLimit" in step.causes[0]
