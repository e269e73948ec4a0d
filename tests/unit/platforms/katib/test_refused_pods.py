"""Which refusals of Katib's pods end a wait."""

import pytest

from nightrig.errors import CheckFailed
from nightrig.platforms.katib import refusals

EXPERIMENT = {"metadata": {"name": "tune-ab12cd"}}
DENIED = 'Error creating: admission webhook "pods.example.com" denied the request: no'
INSECURE = 'Error creating: pods "a" is forbidden: violates PodSecurity "restricted:latest"'


def judge(message, count=1, job="tune-ab12cd-trial"):
    about = {"involvedObject": {"kind": "Job", "name": job}, "type": "Warning", "reason": "FailedCreate"}
    return refusals.has_a_refused_pod({**about, "message": message, "count": count}, EXPERIMENT)


def test_a_full_quota_a_single_denial_and_a_neighbours_trouble_do_not():
    assert not judge("exceeded quota: site", count=50)
    assert not judge(DENIED)
    assert not judge(INSECURE, job="other-ab12cd-trial")


@pytest.mark.parametrize(("message", "count"), [(INSECURE, 1), (DENIED, 3)])
def test_one_that_will_last_does_and_is_quoted(message, count):
    with pytest.raises(CheckFailed) as error:
        judge(message, count)
    assert message in str(error.value)
