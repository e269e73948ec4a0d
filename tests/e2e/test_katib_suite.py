"""The fourteen Experiments of Katib's own PyTorch job, as they ship, through `nightrig katib`."""

import shutil

import pytest
import yaml

from tests.support import clusters

pytestmark = pytest.mark.soak

# Each batch is one run.
BATCHES = {
    "resume-and-collectors": (
        "resume-experiment/long-running-resume",
        "resume-experiment/from-volume-resume",
        "early-stopping/median-stop",
        "early-stopping/median-stop-with-json-format",
        "metrics-collector/file-metrics-collector",
        "metrics-collector/file-metrics-collector-with-json-format",
    ),
    "algorithms": (
        "hp-tuning/grid",
        "hp-tuning/bayesian-optimization",
        "hp-tuning/tpe",
        "hp-tuning/multivariate-tpe",
        "hp-tuning/cma-es",
        "hp-tuning/hyperband",
        "hp-tuning/hyperopt-distribution",
        "hp-tuning/optuna-distribution",
    ),
}


@pytest.mark.parametrize("batch", BATCHES)
def test_katibs_own_experiments_pass(sandbox, nightrig, tmp_path, batch):
    (folder := tmp_path / "experiments").mkdir()
    for example in BATCHES[batch]:
        shutil.copy(sandbox.source("katib") / f"examples/v1beta1/{example}.yaml", folder)
    with clusters.new_namespace(sandbox) as namespace:
        result = nightrig(
            "katib", "--experiment-path", folder, "--namespace", namespace, env={"KUBECONFIG": str(sandbox.kubeconfig)}
        )
        record = result.record("katib_e2e")
        assert clusters.leftovers(sandbox, record) == []

    def passed(check):
        return {each.subject for each in record.checks if (each.id, each.status) == (check, "passed")}

    assert result.code == 0
    assert len(passed("K3") & passed("K7") & passed("K13")) == len(BATCHES[batch])
    assert passed("K6") == {name for name in passed("K3") if name.endswith("-resume")}


def test_the_example_trainer_is_stopped_when_it_does_badly(sandbox, nightrig, tmp_path):
    """With Katib's own ranges that takes luck. Here one of the two Experiments tries the bad rate second."""
    example = sandbox.source("katib") / "examples/v1beta1/early-stopping/median-stop-with-json-format.yaml"
    experiments = []
    for name, rates in {"one": ["0.1", "0.00001"], "other": ["0.00001", "0.1"]}.items():
        experiments.append(yaml.safe_load(example.read_text()) | {"metadata": {"name": name}})
        experiments[-1]["spec"]["algorithm"] = {"algorithmName": "grid"}
        experiments[-1]["spec"]["parameters"][0] |= {"parameterType": "discrete", "feasibleSpace": {"list": rates}}
        experiments[-1]["spec"]["parameters"][1]["feasibleSpace"]["max"] = "3"
    (tmp_path / "two.yaml").write_text(yaml.safe_dump_all(experiments))
    result = nightrig("run", "katib_e2e", "--kubeconfig", sandbox.kubeconfig, "--conf", '{"experiments": "two.yaml"}')
    statuses = result.statuses("katib_e2e")
    assert result.code == 0
    assert {statuses["K14 one"], statuses["K14 other"]} == {"passed", "not_applicable"}
