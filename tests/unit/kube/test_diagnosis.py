"""What a diagnosis leaves out, and what it must not."""

import re

import pytest

from nightrig.kube import diagnosis
from nightrig.kube.diagnosis import controllers
from nightrig.kube.evidence import Controller, Event, Evidence, Log

JOB = {"apiVersion": "x.io/v1", "kind": "Thing", "metadata": {"name": "job", "uid": "1"}, "status": {"phase": "Busy"}}
STACK = "goroutine 1 [running]:\n" + "main.main()\n\tmain.go:1 +0x1\n" * 5


def pod(name, **status):
    spec = {"containers": [], "nodeName": "node"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec, "status": status}


def warning(subject, reason, message):
    return Event(time=0, type="Warning", reason=reason, subject=subject, subject_uid="", message=message, count=1)


def causes_from_log(*lines, objects=(JOB,), sought=""):
    log = Log(pod="p", container="c", text="\n".join(lines))
    controller = Controller(name="op", place="home/op", wanted=1, ready=1, logs=[log])
    return diagnosis.likely_causes(Evidence(objects=list(objects), controllers=[controller]), "ours", sought)


def test_equal_crashes_are_reported_once_and_different_ones_separately():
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


def owned(obj, owner):
    obj["metadata"] |= {"uid": obj["metadata"]["name"], "ownerReferences": [{"uid": owner}]}
    return obj


def test_a_crash_is_not_reported_again_for_its_sidecar_or_its_owners():
    failed = {"status": {"conditions": [{"type": "Failed", "status": "True"}]}}
    statuses = [
        {"name": name, "state": {"terminated": {"exitCode": code}}} for name, code in (("tap", 255), ("main", 2))
    ]
    evidence = Evidence(objects=[JOB | failed])
    for name in ("job-x7k2mzqw", "job-bbn4fhts"):
        evidence.objects += [
            owned({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, **failed}, "1"),
            owned(pod(f"{name}-pd", phase="Failed", containerStatuses=statuses), name),
        ]
        evidence.logs.append(Log(pod=f"{name}-pd", container="tap", text=f"no such option\n{name} has failed\n{STACK}"))
        evidence.events.append(warning(f"Job/{name}", "BackoffLimitExceeded", "Job has reached the backoff limit"))
    (cause,) = diagnosis.likely_causes(evidence, "ours")
    assert "main of Pod/job-x7k2mzqw-pd (and 1 more) exited with code 2. The log of tap ends:\nno such option" in cause


def test_a_long_line_keeps_its_beginning_and_its_end():
    line = f"cannot read {'x' * 5000}: no such file"
    crashed = pod("a", containerStatuses=[{"name": "main", "state": {"terminated": {"exitCode": 1}}}])
    evidence = Evidence(objects=[crashed], logs=[Log(pod="a", container="main", text=line)])
    for cause in (*diagnosis.likely_causes(evidence, "ours"), *causes_from_log(f"ERROR ours/job: {line}")):
        assert re.search("cannot read x+…x+: no such file$", cause)
        assert len(cause) < 800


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
        "E0101 00:00:00.0 1 a.go:1] ours/job-2: pods is forbidden",
    )
    assert "op logged no error" in cause


@pytest.mark.parametrize(
    "line",
    [
        '{"level":"error","msg":"Cannot sync","namespace":"ours","name":"job","error":"no room","stacktrace":"main"}',
        '2026-01-01T00:00:00Z\tERROR\tCannot sync\t{"namespace": "ours", "name": "job", "error": "no room"}',
        'E0101 00:00:00.0 1 a.go:1] "Cannot sync" err="no room" job="ours/job"',
    ],
)
def test_a_structured_line_is_cut_down_to_its_message_and_error(line):
    assert causes_from_log(line) == ["op logged: Cannot sync: no room"]


def test_the_log_still_explains_an_object_that_has_been_deleted():
    lines = ["ERROR ours/job: no room", "ERROR ours/neighbour: no time"]
    assert causes_from_log(*lines, objects=[], sought="Thing/job is gone.") == ["op logged: ERROR ours/job: no room"]


def test_waiting_is_a_cause_only_once_it_goes_on():
    line = "ours/job has no metrics, requeued"
    assert causes_from_log(*[line] * 5) == [f"op keeps logging: {line}"]
    assert "logged no error" in causes_from_log(line, line)[0]


def test_a_lost_event_explains_a_missing_event_and_hides_no_other_cause():
    line = "ERROR Server rejected event for ours/job: events is forbidden"
    queued = [JOB | {"spec": {"suspend": True}}]
    assert causes_from_log(line, objects=queued, sought="some Normal event Created") == [f"op logged: {line}"]
    (cause,) = causes_from_log(line, objects=queued, sought="Thing/job to meet: Running")
    assert "has suspend set" in cause


def test_a_controllers_restart_counts_only_if_it_came_during_the_run():
    status = {
        "state": {"running": {"startedAt": "1970-01-01T00:01:00Z"}},
        "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}},
    }
    restarted = pod("op-x", containerStatuses=[status])
    (cause,) = controllers.pod_restarts("op", restarted, since=59)
    assert "after exit code 137 (OOMKilled)" in cause
    assert diagnosis.likely_causes(Evidence(objects=[JOB]), "ours", restarts=[cause])[0] == cause
    assert not list(controllers.pod_restarts("op", restarted, since=61))
