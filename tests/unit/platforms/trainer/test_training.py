"""Judging what the ranks have logged."""

import json

import pytest

from nightrig import measurements
from nightrig.errors import CheckFailed
from nightrig.platforms.trainer import manifests, training

COMMAND = manifests.bundled(manifests.MNIST)["spec"]["trainer"]["command"]
COMMON = {"nodes": 2, "digits": 2000, "first_weights": "c" * 12, "weights": "d" * 12, "accuracies": [0.8, 0.9]}
RESULTS = [{**COMMON, "rank": rank, "shard": str(rank) * 12, "seconds": 1 + rank} for rank in range(2)]


def judge(second=(), *, floor=0.9, command=COMMAND, name=manifests.MNIST, count=2):
    results = dict(zip("ab", [RESULTS[0], RESULTS[1] | dict(second)], strict=True))
    spec = {"containers": [{"name": "node", "command": command}]}
    pods = [{"kind": "Pod", "metadata": {"name": each}, "spec": spec} for each in results][:count]
    logs = {pod: f"joining\nresult {json.dumps(each)}\n" for pod, each in results.items()}
    with measurements.collect(measured := measurements.Collected()):
        passed = training.has_a_good_result(pods, name, logs, {"accuracy_floor": floor})
    return passed, {each.name: each.value for each in measured.values()}


def test_equal_weights_from_different_shards_pass_and_are_measured():
    passed, measured = judge()
    assert "the same weights (dddddddddddd)" in passed.summary
    assert measured == {"accuracy": 0.9, "training": 2}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"second": {"weights": "e" * 12}}, "different weights"),
        ({"second": {"shard": "0" * 12}}, "the same digits"),
        ({"second": {"first_weights": "d" * 12}}, "did not change the weights"),
        ({"second": {"rank": 0}}, "one group of 2 ranks"),
        ({"second": {"nodes": 1}}, "one group of 2 ranks"),
        ({"count": 1}, "one group of 2 ranks"),
        ({"second": {"accuracies": [float("nan")]}}, "Pod/b logged no result"),
        ({"second": {"weights": ""}}, "Pod/b logged no result"),
        ({"floor": 0.91}, "0.9, below the floor of 0.91"),
        ({"command": ["echo"]}, "did not run the command"),
    ],
)
def test_anything_less_fails(arguments, said):
    with pytest.raises(CheckFailed, match=said):
        judge(**arguments)


def test_of_a_users_job_the_logs_are_shown():
    passed, measured = judge(name="own", command=["echo"])
    assert ([each.title for each in passed.exhibits], measured) == ([f"The log of Pod/{n} ends" for n in "ab"], {})
