"""Which events end the wait for an Experiment."""

import pytest

from nightrig.errors import CheckFailed
from nightrig.platforms.katib import events

EXPERIMENT = {"metadata": {"name": "tune-ab12cd"}}
DENIED = 'Error creating: admission webhook "pods.example.com" denied the request: no'
INSECURE = 'Error creating: pods "a" is forbidden: violates PodSecurity "restricted:latest"'


def judge_refusal(message, count=1, job="tune-ab12cd-trial"):
    about = {"involvedObject": {"kind": "Job", "name": job}, "type": "Warning", "reason": "FailedCreate"}
    return events.has_a_refused_pod({**about, "message": message, "count": count}, EXPERIMENT)


def test_a_full_quota_a_single_denial_and_a_neighbours_refusal_do_not_end_the_wait():
    assert not judge_refusal("exceeded quota: site", count=50)
    assert not judge_refusal(DENIED)
    assert not judge_refusal(INSECURE, job="other-ab12cd-trial")


@pytest.mark.parametrize(("message", "count"), [(INSECURE, 1), (DENIED, 3)])
def test_a_lasting_refusal_ends_the_wait_and_is_quoted(message, count):
    with pytest.raises(CheckFailed) as error:
        judge_refusal(message, count)
    assert message in str(error.value)


def test_a_refused_early_stopping_container_is_not_blamed_on_the_config():
    about = {"involvedObject": {"kind": "ReplicaSet", "name": "tune-ab12cd-random"}, "reason": "FailedCreate"}
    message = f'{INSECURE}: allowPrivilegeEscalation != false (container "early-stopping" must set it)'
    with pytest.raises(CheckFailed, match="cannot give its early-stopping container a securityContext"):
        events.cannot_go_on({**about, "type": "Warning", "message": message}, EXPERIMENT)


def test_an_exhausted_grid_ends_the_wait_and_a_waiting_hyperband_does_not():
    about = {"involvedObject": {"kind": "Suggestion", "name": "tune-ab12cd"}, "type": "Warning", "reason": "Error"}
    assert not events.cannot_go_on({**about, "message": "rpc error: code = FailedPrecondition", "count": 9}, EXPERIMENT)
    with pytest.raises(CheckFailed, match="no more to suggest"):
        events.cannot_go_on({**about, "message": "rpc error: code = OutOfRange desc = only 2 points"}, EXPERIMENT)
