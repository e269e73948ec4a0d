import pytest

from nightrig import platforms
from nightrig.kube.times import stamps
from nightrig.kube.times.workloads import Workloads


def at(second):
    return f"2026-01-01T00:00:{second:02}Z"


def made(api, kind, name, owner="", true=None, **status):
    status["conditions"] = [
        {"type": each, "status": "True", "lastTransitionTime": at(second)} for each, second in (true or {}).items()
    ]
    metadata = {"name": name, "uid": name, "creationTimestamp": at(10), "ownerReferences": [{"uid": owner}]}
    return {"apiVersion": api, "kind": kind, "metadata": metadata, "status": status}


def pod(name, owner, started, phase="Succeeded"):
    state = {"terminated": {"startedAt": started, "finishedAt": at(30)}}
    return made("v1", "Pod", name, owner, {"PodScheduled": 12}, phase=phase, containerStatuses=[{"state": state}])


def event(name, reason, second):
    subject = {"kind": "Pod", "name": name, "uid": f"{name}-uid", "fieldPath": "spec.containers{main}"}
    return {"involvedObject": subject, "reason": reason, "firstTimestamp": at(second)}


def times(found, events=()):
    of_pods = stamps.PodEvents()
    for each in events:
        of_pods.add(each)
    merged = stamps.merge([*stamps.of_objects(found), *of_pods.stamps()])
    seconds = Workloads(merged, platforms.admission_conditions()).times("x")
    return {name.removeprefix("submit to "): each for name, each in seconds.items()}


JOB = made("batch/v1", "Job", "x", true={"Complete": 33})
QUEUED = made("kueue.x-k8s.io/v1beta2", "Workload", "job-x", "x", {"QuotaReserved": 10, "Admitted": 11, "Finished": 40})
STARTED = {"scheduled": 2, "running": 5}


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ([JOB, QUEUED, pod("a", "x", at(15)), pod("b", "x", at(25))], {"admitted": 1, **STARTED, "finished": 23}),
        ([pod("x", "", at(15))], {**STARTED, "finished": 20}),
        ([pod("x", "", at(15), "Failed")], STARTED),
        ([pod("x", "", at(8), "Failed")], {"scheduled": 2, "running": 0}),
        ([pod("x", "", "1970-01-01T00:00:00Z", "Failed")], {"scheduled": 2}),
        ([made("apps/v1", "Deployment", "x", true={"Available": 17}), pod("a", "x", at(15))], {**STARTED, "ready": 7}),
        ([made("a.b/v1", "Run", "x", phase="Succeeded"), pod("a", "x", at(15))], {**STARTED, "finished": 20}),
        ([made("a.b/v1", "Run", "x", phase="Succeeded", finishedAt={"odd": 1})], {}),
        ([made("batch/v1", "Job", "x", true={"Complete": 50}), JOB], {"finished": 23}),
        ([JOB, made("v1", "Pod", "gated", "x", phase="Succeeded")], {}),
        ([made("v1", "ConfigMap", "x")], {}),
    ],
)
def test_the_times_of_a_workload(found, expected):
    assert times(found) == expected


def test_events_tell_of_pulls_and_of_pods_that_are_gone():
    ours = [("Scheduled", 12), ("Pulling", 13), ("Pulled", 19), ("Started", 20), ("Pulled", 40), ("Started", 41)]
    events = [event("x-abcde", *each) for each in ours]
    events += [event("x-older", "Scheduled", 1), event("x-2-abcde", "Started", 11), event("xy-abcde", "Started", 11)]
    found = times([JOB, made("batch/v1", "Job", "x-2")], events)
    assert found == {"scheduled": 2, "running": 10, "finished": 23, "image pull": 6}
