"""Our Katib suggestion service, called directly inside the environment that its image uses."""

import asyncio
import json
import math
import statistics
import subprocess
from pathlib import Path

import pytest

from nightrig.sandbox.addons import katib

pytestmark = pytest.mark.slow

CALL = """
import json, sys, suggestion
from google.protobuf.json_format import ParseDict
reply = suggestion.suggest(ParseDict(json.load(sys.stdin), suggestion.katib.GetSuggestionsRequest()), None)
print(json.dumps([{each.name: each.value for each in point.assignments} for point in reply.parameter_assignments]))
"""


def suggest(algorithm, parameters, count, trials=(), goal="MINIMIZE"):
    spec = {
        "algorithm": {"algorithm_name": algorithm, "algorithm_settings": [{"name": "random_state", "value": "1"}]},
        "objective": {"type": goal, "objective_metric_name": "loss"},
        "parameter_specs": {"parameters": parameters},
    }
    request = {"experiment": {"spec": spec}, "trials": trials, "current_request_number": count}
    result = subprocess.run(
        [asyncio.run(katib.OPTUNA.ensure()) / "bin/python", "-B", "-E", "-c", CALL],
        input=json.dumps({**request, "total_request_number": count + len(trials)}),
        cwd=Path(katib.__file__).parent / "image",
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    points = json.loads(result.stdout.splitlines()[-1])
    assert len(points) == count
    return {each["name"]: [point[each["name"]] for point in points] for each in parameters}


def parameter(name, kind, **space):
    return {"name": name, "parameter_type": kind, "feasible_space": space}


def trial(loss, condition="SUCCEEDED", **values):
    return {
        "spec": {"parameter_assignments": {"assignments": [{"name": k, "value": str(v)} for k, v in values.items()]}},
        "status": {"condition": condition, "observation": {"metrics": [{"name": "loss", "value": str(loss)}]}},
    }


def test_random_draws_follow_each_kind_of_range():
    drawn = suggest(
        "random",
        [
            parameter("choice", "CATEGORICAL", list=["sgd", "adam"]),
            parameter("stepped", "INT", min="2", max="8", step="3"),
            parameter("log", "DOUBLE", min="0.0001", max="1", distribution="LOG_UNIFORM"),
            parameter("bell", "DOUBLE", min="0", max="6", distribution="NORMAL"),
            parameter("log-bell", "INT", min="10", max="1000", distribution="LOG_NORMAL"),
        ],
        count=400,
    )
    assert set(drawn["choice"]) == {"sgd", "adam"}
    assert set(drawn["stepped"]) == {"2", "5", "8"}
    assert statistics.mean(math.log10(float(text)) for text in drawn["log"]) == pytest.approx(-2, abs=0.2)
    bell = statistics.NormalDist.from_samples(map(float, drawn["bell"]))
    assert (bell.mean, bell.stdev) == pytest.approx((3, 1), abs=0.2)
    assert statistics.median(map(int, drawn["log-bell"])) == pytest.approx(100, rel=0.2)


@pytest.mark.parametrize(
    ("goal", "distribution", "low", "high"), [("MINIMIZE", "UNIFORM", 0, 0.25), ("MAXIMIZE", "NORMAL", 0.62, 1)]
)
def test_tpe_learns_from_the_trials_that_have_a_result(goal, distribution, low, high):
    trials = [trial(loss=step / 40, x=step / 40) for step in range(41)]
    trials += [trial("unavailable", x=0.5), trial("nan", x=0.5), trial(0, "RUNNING", x=0.5), trial(0, namesakes=1)]
    space = [parameter("x", "DOUBLE", min="0", max="1", distribution=distribution)]
    drawn = suggest("tpe", space, 20, trials, goal)
    assert low <= statistics.median(map(float, drawn["x"])) <= high  # Without learning it would be near 0.5.
