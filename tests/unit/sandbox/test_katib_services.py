"""Our Katib services, called over gRPC inside the environment that their images use."""

import asyncio
import itertools
import json
import math
import statistics
import subprocess
from pathlib import Path

import pytest

from nightrig.sandbox.addons import katib
from tests.support.folders import CHECKOUT

pytestmark = pytest.mark.slow


class Refused(Exception):
    pass


@pytest.fixture(scope="module")
def call():
    command = [asyncio.run(katib.OPTUNA.ensure()) / "bin/python", "-BP", CHECKOUT / "tests/support/katib_services.py"]
    env = {"PYTHONPATH": str(Path(katib.__file__).parent / "image"), "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def call(method, reports=None, **request):
            line = json.dumps({"method": method, "request": request, "reports": reports or {}})
            print(line, file=process.stdin, flush=True)
            if "error" in (answer := json.loads(process.stdout.readline())):
                raise Refused(answer["error"])
            return answer

        yield call


def algorithm(name, **settings):
    return {"algorithm_name": name, "algorithm_settings": [{"name": k, "value": str(v)} for k, v in settings.items()]}


def experiment(name, parameters, goal="MINIMIZE", **settings):
    spec = {
        "algorithm": algorithm(name, **{"random_state": 1, **settings}),
        "objective": {"type": goal, "objective_metric_name": "loss"},
        "parameter_specs": {"parameters": parameters},
    }
    return {"spec": spec | {"parallel_trial_count": 4, "max_trial_count": 4}}


@pytest.fixture
def suggest(call):
    """Return, by name, the values of each parameter, and under `trial` the name of each trial."""

    def suggest(experiment, count, trials=()):
        call("ValidateAlgorithmSettings", experiment=experiment)
        numbers = {"current_request_number": count, "total_request_number": count + len(trials)}
        items = call("GetSuggestions", experiment=experiment, trials=trials, **numbers)["parameterAssignments"]
        assert len(items) == count
        points = [{each["name"]: each["value"] for each in item["assignments"]} for item in items]
        values = {name: [point[name] for point in points] for name in points[0]}
        return values | {"trial": [item.get("trialName") for item in items]}

    return suggest


def parameter(name, kind, **space):
    return {"name": name, "parameter_type": kind, "feasible_space": space}


def trial(loss, condition="SUCCEEDED", trial_name="", **values):
    assignments = [{"name": name, "value": str(value)} for name, value in values.items()]
    return {
        "name": trial_name,
        "spec": {"parameter_assignments": {"assignments": assignments}},
        "status": {"condition": condition, "observation": {"metrics": [{"name": "loss", "value": str(loss)}]}},
    }


X = parameter("x", "DOUBLE", min="0", max="1")
EPOCHS = parameter("epochs", "INT", min="1", max="1")
CHOICE = parameter("choice", "CATEGORICAL", list=["sgd", "adam"])
HYPERBAND = {"resource_name": "epochs", "r_l": 4, "eta": 2}
USELESS = [trial("unavailable", x=0.5), trial("nan", x=0.5), trial(0, "RUNNING", x=0.5), trial(0, y=1), trial(0, x=7)]


def test_random_draws_follow_each_kind_of_range(suggest):
    space = [
        CHOICE,
        parameter("stepped", "INT", min="2", max="8", step="3"),
        parameter("log", "DOUBLE", min="0.0001", max="1", distribution="LOG_UNIFORM"),
        parameter("bell", "DOUBLE", min="0", max="6", distribution="NORMAL"),
        parameter("log-bell", "INT", min="10", max="1000", distribution="LOG_NORMAL"),
    ]
    drawn = suggest(experiment("random", space), 400)
    assert set(drawn["choice"]) == {"sgd", "adam"}
    assert set(drawn["stepped"]) == {"2", "5", "8"}
    assert statistics.mean(math.log10(float(text)) for text in drawn["log"]) == pytest.approx(-2, abs=0.2)
    bell = statistics.NormalDist.from_samples(map(float, drawn["bell"]))
    assert (bell.mean, bell.stdev) == pytest.approx((3, 1), abs=0.2)
    assert statistics.median(map(int, drawn["log-bell"])) == pytest.approx(100, rel=0.2)


@pytest.mark.parametrize(
    ("goal", "distribution", "low", "high"), [("MINIMIZE", "UNIFORM", 0, 0.25), ("MAXIMIZE", "NORMAL", 0.62, 1)]
)
def test_tpe_learns_from_the_trials_that_have_a_result(suggest, goal, distribution, low, high):
    trials = [trial(loss=step / 40, x=step / 40) for step in range(41)] + USELESS
    space = [parameter("x", "DOUBLE", min="0", max="1", distribution=distribution)]
    drawn = suggest(experiment("tpe", space, goal), 20, trials)
    assert low <= statistics.median(map(float, drawn["x"])) <= high  # Without learning it would be near 0.5.


def test_only_multivariate_tpe_learns_how_parameters_go_together(suggest):
    values = [step / 10 for step in range(11)]
    trials = [trial(loss=abs(x - y), x=x, y=y) for x, y in itertools.product(values, values)]

    def distance(name):
        drawn = suggest(experiment(name, [X, X | {"name": "y"}], n_ei_candidates=24), 30, trials)
        return statistics.mean(abs(float(x) - float(y)) for x, y in zip(drawn["x"], drawn["y"], strict=True))

    assert distance("multivariate-tpe") < distance("tpe") / 2


@pytest.mark.parametrize(
    ("goal", "settings"),
    [
        ("MINIMIZE", {}),
        ("MAXIMIZE", {"acq_func": "EIps", "acq_optimizer": "sampling"}),
        *(("MINIMIZE", {"base_estimator": each, "acq_func": "LCB"}) for each in ("RF", "ET", "GBRT")),
    ],
)
def test_bayesian_optimization_goes_to_the_optimum(suggest, goal, settings):
    sign = 1 if goal == "MINIMIZE" else -1
    trials = [trial(loss=sign * (step / 20 - 0.8) ** 2, x=step / 20) for step in range(21)] + USELESS[:2]
    (drawn,) = suggest(experiment("bayesianoptimization", [X], goal, **settings), 1, trials)["x"]
    assert float(drawn) == pytest.approx(0.8, abs=0.2)


def test_bayesian_optimization_keeps_to_each_kind_of_range(suggest):
    space = [CHOICE, EPOCHS, parameter("x", "DOUBLE", min="0.1", max="0.3", step="0.1")]
    trials = [trial(1, choice="sgd", epochs=1, x=0.1), trial(2, "RUNNING", choice="adam", epochs=1, x=0.3)]
    search = experiment("bayesianoptimization", space, n_initial_points=0, acq_optimizer="sampling")
    for drawn in (suggest(search, 2), suggest(search, 2, trials)):
        assert {*drawn["choice"], *drawn["epochs"], *drawn["x"]} <= {"sgd", "adam", "1", "0.1", "0.2", "0.3"}


def test_grid_gives_each_point_once_and_then_ends(suggest):
    grid = experiment("grid", [CHOICE, EPOCHS, parameter("x", "DOUBLE", min="0.1", max="0.35", step="0.1")])
    replies = [suggest(grid, 2), suggest(grid, 4, [trial(1)] * 2)]
    points = [point for each in replies for point in zip(each["choice"], each["epochs"], each["x"], strict=True)]
    assert sorted(points) == list(itertools.product(["adam", "sgd"], ["1"], ["0.1", "0.2", "0.3"]))
    with pytest.raises(Refused, match="OUT_OF_RANGE: the grid has only 6 points"):
        suggest(grid, 1, [trial(1)] * 6)


def finished(drawn, condition="SUCCEEDED"):
    """Return hyperband's suggestions as trials whose loss is their x."""
    rows = zip(drawn["x"], drawn["epochs"], drawn["trial"], strict=True)
    return [trial(x, condition, name, x=x, epochs=epochs) for x, epochs, name in rows]


@pytest.mark.parametrize("goal", ["MINIMIZE", "MAXIMIZE"])
def test_hyperband_promotes_the_best_with_more_of_the_resource(suggest, goal):
    search, trials, rungs = experiment("hyperband", [X, EPOCHS], goal, **HYPERBAND), [], []
    for count in (4, 2, 1, 3, 1, 3, 4):
        rungs.append(suggest(search, count, trials))
        trials += finished(rungs[-1])

    def best(rung, count):
        return sorted(rung["x"], key=float, reverse=goal == "MAXIMIZE")[:count]

    assert ["".join(each["epochs"]) for each in rungs] == ["1111", "22", "4", "222", "4", "444", "1111"]
    assert [rungs[index]["x"] for index in (1, 2, 4)] == [best(rungs[0], 2), best(rungs[0], 1), best(rungs[3], 1)]


def test_hyperband_waits_for_a_whole_rung_skips_its_failures_and_fills_the_request(suggest):
    search = experiment("hyperband", [X, EPOCHS], **HYPERBAND)
    first = suggest(search, 4)
    with pytest.raises(Refused, match="FAILED_PRECONDITION"):
        suggest(search, 3, finished(first)[:3] + finished(first, "RUNNING")[3:])
    second = suggest(search, 4, finished(first)[:1] + finished(first, "FAILED")[1:])
    assert [x in first["x"] for x in second["x"]] == [True, False, False, False]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (experiment("multivariate-tpe", [X], gamma=0.1), "multivariate-tpe has no setting gamma"),
        (experiment("tpe", [X], n_startup_trials=-1), "n_startup_trials cannot be '-1'"),
        (experiment("random", [parameter("x", "DOUBLE", min="2", max="1")]), "parameter x"),
        (experiment("bayesianoptimization", [X], acq_func="best"), "must be one of gp_hedge"),
        (experiment("bayesianoptimization", [X], base_estimator="RF", acq_optimizer="lbfgs"), "sampling"),
        (experiment("grid", [X]), "needs a step"),
        (experiment("grid", [parameter("x", "INT", min="1", max="9", step="0")]), "min, max and step"),
        (experiment("grid", [CHOICE]), "maxTrialCount is 4, but the grid has only 2 points"),
        (experiment("hyperband", [EPOCHS], eta=2), "needs the settings r_l and resource_name"),
        (experiment("hyperband", [X], **HYPERBAND), "'epochs' is not one of the parameters"),
        (experiment("hyperband", [EPOCHS], resource_name="epochs", r_l=9), "parallelTrialCount must be at least 9"),
    ],
)
def test_a_wrong_experiment_is_refused_with_the_reason(call, wrong, message):
    with pytest.raises(Refused, match=f"INVALID_ARGUMENT: .*{message}"):
        call("ValidateAlgorithmSettings", experiment=wrong)


@pytest.mark.parametrize(("goal", "comparison"), [("MINIMIZE", "GREATER"), ("MAXIMIZE", "LESS")])
def test_the_rule_is_the_median_of_the_succeeded_trials_early_means(call, goal, comparison):
    reports = {"a": [1, 3, 99], "b": [4, "nan", 6], "c": [50], "stopped": [70], "silent": ["unavailable"]}
    trials = [trial(0, "EARLYSTOPPED" if name == "stopped" else "SUCCEEDED", name) for name in reports]
    spec = experiment("random", [X], goal)["spec"] | {"early_stopping": algorithm("medianstop", start_step=2)}

    def rules(trials):
        return call("GetEarlyStoppingRules", reports, experiment={"spec": spec}, trials=trials).get(
            "earlyStoppingRules"
        )

    assert rules(trials) == [{"name": "loss", "value": "5.0", "comparison": comparison, "startStep": 2}]
    assert rules(trials[1:]) is None  # It takes three by default.


@pytest.mark.parametrize(
    "wrong", [algorithm("mean"), algorithm("medianstop", start_step=0), algorithm("medianstop", a=1)]
)
def test_wrong_early_stopping_is_refused(call, wrong):
    with pytest.raises(Refused, match="INVALID_ARGUMENT"):
        call("ValidateEarlyStoppingSettings", early_stopping=wrong)
