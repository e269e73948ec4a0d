"""What a diagnosis leaves out, and what it must not."""

import re

import pytest

from nightrig.kube import diagnosis
from nightrig.kube.api.kinds import Kind
from nightrig.kube.diagnosis import admission, controllers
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


def test_a_service_address_that_the_api_server_repairs_itself_is_no_cause():
    events = [
        warning("Service/a", "ClusterIPNotAllocated", "Cluster IP [IPv4]: 10.96.92.244 is not allocated; repairing"),
        warning("Service/b", "ClusterIPAlreadyAllocated", "Cluster IP [IPv4]: 10.96.0.7 was assigned twice"),
    ]
    (cause,) = diagnosis.likely_causes(Evidence(objects=[JOB], events=events), "ours")
    assert "Service/b" in cause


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
    obj["metadata"] |= {"uid": obj["metadata"]["name"], "ownerReferences": [{"uid": owner, "kind": "Job"}]}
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
    assert not causes_from_log(
        "E0101 00:00:00.0 1 a.go:1] ours/job: the object has been modified",
        "E0101 00:00:00.0 1 a.go:1] ours/job: pods is forbidden: namespace ours is being terminated",
        "E0101 00:00:00.0 1 a.go:1] theirs/job: pods is forbidden",
        "E0101 00:00:00.0 1 a.go:1] ours/job-2: pods is forbidden",
    )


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
    assert not causes_from_log(line, line)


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


def failed(kind, name, reason, message):
    condition = {"type": "Failed", "status": "True", "reason": reason, "message": message}
    return JOB | {"kind": kind, "metadata": {"name": name, "uid": name}, "status": {"conditions": [condition]}}


def exited(name, code, **metadata):
    ended = {"exitCode": code, "finishedAt": "2026-01-01T00:00:10Z"}
    body = pod(name, containerStatuses=[{"name": "main", "state": {"terminated": ended}}])
    body["metadata"] |= metadata
    return body


def test_one_message_is_one_cause_whoever_quotes_it():
    message = "Job has reached the specified backoff limit"
    log = Log(pod="p", container="c", text=f"ERROR ours/top: cannot sync: {message}")
    evidence = Evidence(
        objects=[failed("Thing", "top", "Limit", message), failed("Job", "inner", "Limit", message)],
        events=[warning(subject, "Limit", message) for subject in ("Thing/top", "Job/inner")],
        controllers=[Controller(name="op", place="home/op", wanted=1, ready=1, logs=[log])],
    )
    assert diagnosis.likely_causes(evidence, "ours") == [f"Warning Limit on Thing/top: {message}"]


def test_the_condition_that_a_failure_quotes_is_not_its_cause():
    evidence = Evidence(objects=[failed("Thing", "top", "Limit", "too many")])
    assert diagnosis.likely_causes(evidence, "ours", "Thing/top failed: Failed=True (Limit: too many)") == []
    assert diagnosis.likely_causes(evidence, "ours", "Timed out waiting for Thing/top")


def test_nor_is_an_event_that_it_quotes():
    evidence = Evidence(objects=[JOB], events=[warning("Thing/job", "Limit", "too many")])
    assert diagnosis.likely_causes(evidence, "ours", "Rejected.\nWarning Limit on Thing/job: too many") == []


def test_what_a_job_got_over_is_no_cause():
    job = JOB | {"kind": "Job", "status": {"conditions": [{"type": "Complete", "status": "True"}]}}
    events = [warning("Job/job", "FailedCreate", "exceeded quota")]
    assert diagnosis.likely_causes(Evidence(objects=[job, owned(exited("first", 1), "1")], events=events), "ours") == []


@pytest.mark.parametrize(("code", "deleted", "count"), [(137, "40", 0), (255, "39", 0), (1, "50", 1)])
def test_a_pod_that_was_stopped_by_its_deletion_did_not_crash(code, deleted, count):
    stopped = exited("a", code, deletionTimestamp=f"2026-01-01T00:00:{deleted}Z", deletionGracePeriodSeconds=30)
    assert len(diagnosis.likely_causes(Evidence(objects=[stopped]), "ours")) == count


def test_a_missing_status_or_an_unread_log_does_not_explain_a_wrong_value():
    evidence = Evidence(objects=[JOB | {"status": {}}], controllers=[Controller(name="op", problem="forbidden")])
    assert diagnosis.likely_causes(evidence, "ours", "The colour is wrong.") == []
    assert len(diagnosis.likely_causes(evidence, "ours", "Timed out")) == 1


@pytest.mark.parametrize(
    ("group", "resource", "count"),
    [("x.io", "things/status", 1), ("x.io", "things", 0), ("*", "*/*", 0), ("y.io", "things/status", 0)],
)
def test_a_webhook_is_named_only_if_it_has_a_rule_for_that_status(group, resource, count):
    hooks = [{"rules": [{"apiGroups": [group], "resources": [resource]}]}]
    mutator = {"kind": "MutatingWebhookConfiguration", "metadata": {"name": "gloss"}, "webhooks": hooks}
    causes = admission.status_mutators(JOB, Kind("x.io/v1", "Thing", "things"), [mutator])
    assert ["mutating webhook gloss" in each for each in causes] == [True] * count


def test_not_found_is_a_cause_only_if_it_lasts_is_about_no_object_and_concerns_ours():
    def line(error, name="job"):
        return f'{{"level":"error","msg":"Starting","thing":"ours/{name}","error":"{error}"}}'

    assert causes_from_log(*[line("patch not found")] * 5) == ["op logged: Starting: patch not found"]
    assert causes_from_log(*[line("patch not found")] * 2) == []
    assert causes_from_log(*[line("patch not found", "other")] * 5) == []
    assert causes_from_log(*[line(r"pods \"a\" not found")] * 5) == []


def test_an_object_with_no_status_is_not_called_ignored_once_it_has_its_job():
    silent = {**JOB, "spec": {"managedBy": "x.io/controller"}, "status": None}
    job = {**JOB, "kind": "JobSet", "metadata": {"name": "job", "uid": "2", "ownerReferences": [{"uid": "1"}]}}
    assert "has no status" in causes_from_log(objects=[silent])[0]
    assert causes_from_log(objects=[silent, job]) == []
