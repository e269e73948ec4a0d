import pytest

from nightrig.errors import CheckFailed
from nightrig.kube.waits import pulls, rejections

INVALID = 'Job.batch "a" is invalid: spec.template.annotations: Invalid value: "a b"'
DENIED = 'admission webhook "gate" denied the request: no'
NO_ACCOUNT = 'Error creating: pods "a-" is forbidden: error looking up service account ours/absent'
QUOTA = 'Error creating: pods "a" is forbidden: exceeded quota: q, requested: cpu=4, used: cpu={}, limited: cpu=2'


def event(message, reason="ReconcileError", count=1, seconds=0, name="job-launcher", year=2026):
    began = f"{year}-01-01T00:00:00Z"
    times = {"firstTimestamp": began, "lastTimestamp": f"{year}-01-01T00:00:{seconds:02}Z"}
    about = {"involvedObject": {"kind": "Job", "name": name}, "metadata": {"creationTimestamp": began}}
    return {"type": "Warning", "reason": reason, "message": message, "count": count, **times, **about}


@pytest.mark.parametrize(
    ("passing", "lasting"),
    [
        (event(INVALID), event(INVALID, count=3)),
        (event(DENIED, count=9, seconds=2), event(DENIED, count=12, seconds=10)),
        (event(DENIED, "FailedCreate"), event(f"(combined from similar events): {DENIED}", "FailedCreate")),
        (event(NO_ACCOUNT, "FailedCreate", 4, 7), event(NO_ACCOUNT, "FailedCreate", 6, 31)),
        (event(QUOTA.format("10"), "FailedCreate", 9, 59), event(QUOTA.format("0"), "FailedCreate")),
    ],
)
def test_a_rejection_is_lasting_only_once_nothing_suggests_that_it_will_pass(passing, lasting):
    assert (rejections.is_lasting(passing), rejections.is_lasting(lasting)) == (False, True)


def test_only_a_rejection_of_this_workload_ends_its_wait():
    job = {"metadata": {"name": "job", "creationTimestamp": "2026-01-01T00:00:00Z"}}
    pods = pulls.Pods.of(job, r"job-launcher-\w{5}").model_dump()
    assert not rejections.has_been_rejected(event(INVALID, count=3, name="job-2-launcher"), pods)
    assert not rejections.has_been_rejected(event(INVALID, count=3, year=2025), pods)
    for name in ("job", "job-launcher"):
        with pytest.raises(CheckFailed, match="Invalid value"):
            rejections.has_been_rejected(event(INVALID, count=3, name=name), pods)
