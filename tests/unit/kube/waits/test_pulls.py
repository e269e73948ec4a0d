"""What events mean for a wait's deadline, and which pods and grace periods the scenarios ask for."""

import datetime

import pytest

from nightrig.errors import CheckFailed
from nightrig.kube.api.kinds import EVENT, Target
from nightrig.kube.waits import pulls
from nightrig.kube.waits.spec import Wait
from nightrig.platforms.appwrapper import manifests as appwrapper
from nightrig.platforms.katib import manifests as katib
from nightrig.platforms.mpi import manifests as mpi

BEGAN, DEADLINE, ALLOWED = 1000, 1300, 1200
ATTEMPT_FAILED = "Error: ErrImagePull"


def stamp(seconds):
    return f"{datetime.datetime.fromtimestamp(seconds, datetime.UTC):%Y-%m-%dT%H:%M:%SZ}"


def workload(name):
    return {"metadata": {"name": name, "creationTimestamp": stamp(900)}}


PODS = pulls.Pods.of(workload("job"), r"job-\w")


def event(reason, at, pod="job-a", message="", count=1, last=None):
    subject = {"kind": "Pod", "name": pod, "uid": pod, "fieldPath": "spec.containers{main}"}
    times = {
        "firstTimestamp": stamp(at),
        "lastTimestamp": stamp(last or at),
        "metadata": {"creationTimestamp": stamp(at)},
    }
    return {"kind": "Event", "involvedObject": subject, "reason": reason, "message": message, "count": count, **times}


def pull(start, end, pod="job-a"):
    return [event("Pulling", start, pod), event("Pulled", end, pod)]


@pytest.mark.parametrize(
    ("events", "now", "extra"),
    [
        pytest.param([event("Pulled", 1010), event("FailedMount", 1010)], 1300, 0, id="no pull"),
        pytest.param(pull(1010, 1110), 1300, 100, id="a pull that is over"),
        pytest.param([event("Pulling", 1010)], 1300, 295, id="a pull under way"),
        pytest.param([event("Pulling", 1010)], 9000, ALLOWED, id="a pull that never ends"),
        pytest.param(pull(950, 1050), 1300, 50, id="a pull that began before the wait"),
        pytest.param([*pull(1010, 1110), *pull(1060, 1160, "job-b")], 1300, 150, id="pulls that overlap"),
        pytest.param([*pull(1010, 1110), *pull(1350, 1450, "job-b")], 1500, 200, id="a pull in the extra time"),
        pytest.param(pull(1310, 1900), 2000, 0, id="a pull after the deadline"),
        pytest.param(pull(1010, 1110, "other"), 1300, 0, id="another pod"),
        pytest.param([event("Pulling", 800)], 1300, 0, id="an earlier run's namesake"),
        pytest.param(
            [event("Pulling", 1010), event("Failed", 1020, message=ATTEMPT_FAILED)], 1300, 10, id="a failed pull"
        ),
        pytest.param(
            [event("Pulling", 1010, count=2, last=1030), event("Failed", 1020, message=ATTEMPT_FAILED)],
            1300,
            295,
            id="a second attempt under way",
        ),
    ],
)
def test_only_time_spent_pulling_postpones_the_deadline(events, now, extra):
    allowance = pulls.Allowance(pods=PODS, seconds=ALLOWED)
    assert pulls.extended_deadline(events, allowance, BEGAN, DEADLINE, now) == DEADLINE + extra


@pytest.mark.parametrize(
    ("message", "times"),
    [
        ("Error: InvalidImageName", 1),
        ("Error: ErrImageNeverPull", 1),
        ('Failed to pull image "a": rpc error: code = NotFound desc = a: not found', 2),
        ('Failed to pull image "a": pull access denied', 2),
        (ATTEMPT_FAILED, 3),
    ],
)
def test_a_failure_is_final_once_it_has_recurred_enough(message, times):
    def judge(count, at=1010, pod="job-a"):
        return pulls.has_failed(event("Failed", at, pod, message, count), PODS.model_dump())

    assert not any(map(judge, range(1, times)))
    assert not judge(times, pod="other")
    assert not judge(times, at=800)
    with pytest.raises(CheckFailed, match="Pod/job-a cannot pull its image"):
        judge(times)


@pytest.mark.parametrize(
    ("pods", "own", "others"),
    [
        (mpi.pods_of(workload("pi")), ["pi-worker-10", "pi-launcher-x7k2p"], ["pi-2-worker-0"]),
        (mpi.pods_of([workload("a" * 54)]), ["a" * 54 + "-laux7k2p"], ["pi-worker-0"]),
        (katib.pods_of(workload("tpe-abc")), ["tpe-abc-b2c3-x7k2p", "tpe-abc-tpe-5d8f-x7k2p"], ["tpe-2-abc-b2-x7k2p"]),
        (appwrapper.pods_of(workload("mnist-abc")), ["mnist-abc-x7k2p"], ["mnist-abd-x7k2p"]),
    ],
)
def test_a_scenario_tells_its_pods_from_their_neighbours(pods, own, others):
    assert [name for name in [*own, *others] if pods.are_subject_of(event("Pulling", 1010, name))] == own


@pytest.mark.parametrize(
    ("timeout", "warmup", "admission"), [(None, "25m", None), (3600, "3600s", "3585s"), (20.5, "21s", "60s")]
)
def test_the_timeout_governs_the_wrappers_grace_periods(timeout, warmup, admission):
    params = {"image": "trainer", "epochs": 1, "timeout": timeout}
    wrapper = appwrapper.wrapper(params, "team", "abc", lambda kind: "workload.codeflare.dev/v1beta2")
    periods = {key.partition("/")[2]: value for key, value in wrapper["metadata"]["annotations"].items()}
    assert (periods["warmupGracePeriodDuration"], periods.get("admissionGracePeriodDuration")) == (warmup, admission)


def test_a_wait_on_failed_pulls_can_be_deferred():
    wait = Wait(target=Target(EVENT, "team"), until=["create"], fail_on=[pulls.has_failed], deadline=DEADLINE)
    assert wait.portable
    assert Wait.model_validate_json(wait.model_dump_json()) == wait
