"""What a diagnosis leaves out, and what it must not."""

import pytest

from nightrig.kube import diagnosis
from nightrig.kube.evidence import Controller, Event, Evidence, Log

JOB = {"apiVersion": "x.io/v1", "kind": "Thing", "metadata": {"name": "job", "uid": "1"}, "status": {"phase": "Busy"}}


def pod(name, **status):
    spec = {"containers": [], "nodeName": "node"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec, "status": status}


def warning(subject, reason, message):
    return Event(time=0, type="Warning", reason=reason, subject=subject, subject_uid="", message=message, count=1)


def causes_from_log(*lines):
    log = Log(pod="p", container="c", text="\n".join(lines))
    controller = Controller(name="op", place="home/op", wanted=1, ready=1, logs=[log])
    return diagnosis.likely_causes(Evidence(objects=[JOB], controllers=[controller]), "ours")


def test_one_crash_is_told_once_and_another_apart():
    said = {"a": "12:01 no file for a", "b": "12:02 no file for b", "c": "12:03 no file for c", "d": "disk full"}
    crashed = [{"name": "main", "state": {"terminated": {"exitCode": 1}}}]
    evidence = Evidence(
        objects=[pod(name, containerStatuses=crashed) for name in said],
        logs=[Log(pod=name, container="main", text=text) for name, text in said.items()],
        events=[warning(f"Pod/{name}", "BackOff", "Back-off restarting") for name in said],
    )
    assert diagnosis.likely_causes(evidence, "ours") == [
        "Container main of Pod/a (and 2 more) exited with code 1:\n12:01 no file for a",
        "Container main of Pod/d exited with code 1:\ndisk full",
    ]


def test_a_failed_probe_counts_only_while_its_pod_is_not_ready():
    pods = [pod("up", conditions=[{"type": "Ready", "status": "True"}]), pod("down")]
    events = [warning(f"Pod/{name}", "Unhealthy", "Readiness probe failed") for name in ("up", "gone", "down")]
    assert diagnosis.likely_causes(Evidence(objects=pods, events=events), "ours") == [
        "Warning Unhealthy on Pod/down: Readiness probe failed"
    ]


@pytest.mark.parametrize(
    "line",
    [
        '{"level":"info","msg":"ours/job: admission webhook \\"gate\\" denied the request"}',
        'E0101 00:00:00.0 1 a.go:1] ours/job: failed calling webhook "gate": service "gate" not found',
        'E0101 00:00:00.0 1 a.go:1] ours/job: Resource "job-ssh" already exists and is not managed by MPIJob',
        'E0101 00:00:00.0 1 a.go:1] leases "op" is forbidden: cannot get resource in the namespace "home"',
    ],
)
def test_a_refusal_in_a_controllers_log_is_a_cause_once(line):
    (cause,) = causes_from_log(line, line.replace("00.0", "01.0"))
    assert cause.startswith("op logged: ")


def test_routine_errors_and_those_of_others_are_no_cause():
    (cause,) = causes_from_log(
        "E0101 00:00:00.0 1 a.go:1] ours/job: the object has been modified",
        "E0101 00:00:00.0 1 a.go:1] ours/job: pods is forbidden: namespace ours is being terminated",
        "E0101 00:00:00.0 1 a.go:1] theirs/job: pods is forbidden",
    )
    assert "no error in the log of op" in cause
