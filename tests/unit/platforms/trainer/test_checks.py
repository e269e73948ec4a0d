"""Judging a job's parts, its crash, its resumption and its removal."""

import re

import pytest

from nightrig.errors import CheckFailed, NotApplicable
from nightrig.platforms.kueue.checks import is_not_queued
from nightrig.platforms.trainer import checks, manifests

LABEL = {"jobset.sigs.k8s.io/jobset-name": "ranks"}


def part(kind, name, owner=None, **fields):
    metadata = {"name": name, "uid": f"{kind}-{name}", "labels": LABEL}
    metadata["ownerReferences"] = [{"uid": owner["metadata"]["uid"], "controller": True}] if owner else []
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}


def pod(name, owner=None, phase="Succeeded", code=0):
    container = {"name": "node", "command": manifests.bundled("ranks")["spec"]["trainer"]["command"]}
    status = {"phase": phase, "containerStatuses": [{"name": "node", "state": {"terminated": {"exitCode": code}}}]}
    return part(
        "Pod", name, owner, spec={"containers": [container], "hostname": name, "subdomain": "ranks"}, status=status
    )


JOB = part("TrainJob", "ranks")


@pytest.fixture
def parts():
    job_set = part("JobSet", "ranks", JOB)
    nodes = part("Job", "ranks-node-0", job_set)
    service = part("Service", "ranks", job_set, spec={"clusterIP": "None", "selector": LABEL})
    return {"job_set": job_set, "nodes": nodes, "service": service, "a": pod("a", nodes), "b": pod("b", nodes)}


def judge(parts, second="rank=1 nodes=2 master=a.ranks"):
    return checks.has_its_parts(JOB, list(parts.values()), {"a": "rank=0 nodes=2 master=a.ranks\n", "b": second})


@pytest.mark.parametrize(
    ("message", "matches"),
    [
        ('TrainingRuntime.trainer.kubeflow.org "no-such-runtime" not found: specified trainingRuntime must', True),
        ("runtime 'no-such-runtime' not found", True),
        ('RuntimeRef{Name:"no-such-runtime"}: namespaces "team" not found', False),
        ('TrainingRuntime.trainer.kubeflow.org "other" not found', False),
    ],
)
def test_only_a_refusal_that_misses_the_runtime_counts(message, matches):
    assert bool(re.search(checks.RUNTIME_NOT_FOUND, message)) == matches


def test_the_report_shows_what_each_pod_saw(parts):
    assert judge(parts).exhibits[0].rows == [["a", "0", "2", "a.ranks"], ["b", "1", "2", "a.ranks"]]


@pytest.mark.parametrize(
    ("log", "said"),
    [
        ("rank=0 nodes=2 master=a.ranks", "a rank of their own"),
        ("rank= nodes= master=", "a rank of their own"),
        ("rank=1 nodes=1 master=a.ranks", "wrong number of nodes"),
        ("rank=1 nodes=2 master=b.ranks", "the address of rank 0"),
        ("", "Pod/b did not log its rank"),
    ],
)
def test_a_pod_that_saw_something_else_fails(parts, log, said):
    with pytest.raises(CheckFailed, match=said):
        judge(parts, log)


@pytest.mark.parametrize(
    ("name", "field", "change", "said"),
    [
        ("job_set", "metadata", {"ownerReferences": []}, "TrainJob/ranks controls no JobSet"),
        ("service", "metadata", {"ownerReferences": []}, "JobSet/ranks controls no Service"),
        ("b", "metadata", {"ownerReferences": []}, "controls 1 Pod, and should control 2"),
        ("service", "spec", {"clusterIP": "192.0.2.1"}, "not headless"),
        ("service", "spec", {"selector": {}}, "does not select Pod/a"),
        ("b", "spec", {"subdomain": "other"}, "Pod/b has no name under Service/ranks"),
        ("b", "spec", {"containers": [{"name": "node", "command": ["echo"]}]}, "did not run the command"),
    ],
)
def test_a_wrong_part_fails(parts, name, field, change, said):
    parts[name][field] |= change
    with pytest.raises(CheckFailed, match=said):
        judge(parts)


def test_a_complete_job_needs_a_pod_that_succeeded():
    assert checks.pods_that_succeeded(JOB, [pod("a", phase="Running"), pod("b")]).output == [pod("b")]
    with pytest.raises(CheckFailed, match="no pod of it has succeeded"):
        checks.pods_that_succeeded(JOB, [pod("a", phase="Running")])


def test_a_failure_counts_only_with_the_crashs_exit_code_and_line():
    killed, crashed = pod("a", phase="Failed", code=137), pod("b", phase="Failed", code=3)
    assert checks.failed_by_its_crash(JOB, [killed, crashed]).output == crashed
    with pytest.raises(CheckFailed) as error:
        checks.failed_by_its_crash(JOB, [killed])
    assert error.value.last_seen == "Pod/a: Failed, exit code 137"
    line = "Rank 1 crashes on purpose."
    assert checks.logged_its_crash(crashed, {"b": f"{line}\n"}).exhibits[0].text == line
    with pytest.raises(CheckFailed, match="does not show its crash"):
        checks.logged_its_crash(crashed, {"a": line})


def test_only_new_pods_show_that_a_resumed_job_ran_again():
    before = [pod("a"), pod("b")]
    assert "Pod/c, Pod/d succeeded" in checks.ran_again(JOB, [pod("c"), pod("d")], before)
    with pytest.raises(CheckFailed, match="1 new pods have succeeded, and not 2"):
        checks.ran_again(JOB, [pod("a"), pod("d")], before)


def test_suspension_is_not_applicable_where_kueue_suspended_the_job():
    with pytest.raises(NotApplicable):
        is_not_queued({**JOB, "spec": {"suspend": True}}, lambda kind: "v1beta2")


def test_a_job_with_no_pods_proves_nothing_by_its_deletion(parts):
    with pytest.raises(CheckFailed, match="owns no Pod"):
        checks.list_dependants(JOB, [parts["job_set"], parts["nodes"]])


def test_what_was_seen_and_what_has_only_the_label_must_be_gone(parts):
    seen = checks.list_dependants(JOB, list(parts.values())).output

    def judge_with(there):
        return checks.left_nothing(JOB, seen, lambda name, selector="": there.get(name, [] if selector else None))

    assert judge_with({}).summary == "TrainJob/ranks is gone, with 1 Job, 1 JobSet, 2 Pods, 1 Service."
    with pytest.raises(CheckFailed, match="has left Service/ranks, Pod/orphan") as error:
        judge_with({"Service/ranks": parts["service"], "Pod": [pod("orphan")]})
    assert error.value.causes == ["Pod/orphan has no ownerReferences."]
