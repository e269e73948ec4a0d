"""Trials keep their threads within their CPU limit."""

import json

import pytest

from nightrig.platforms.katib import preparing

PARAMS = {"experiments": None, "resume_all": False, "trial_pod_annotations": None}
FROM_THE_LIMIT = {"name": "OMP_NUM_THREADS", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}
OWN = {"name": "OMP_NUM_THREADS", "value": "8"}


def trainer(experiment):
    return experiment["spec"]["trialTemplate"]["trialSpec"]["spec"]["template"]["spec"]["containers"][0]


def test_the_bundled_trials_use_one_thread():
    planned = preparing.experiments(PARAMS, "abc")
    assert [{**OWN, "value": "1"} in trainer(each["manifest"])["env"] for each in planned] == [True] * 3


@pytest.mark.parametrize(
    ("changes", "env"),
    [
        pytest.param({"env": None}, [FROM_THE_LIMIT], id="a limit"),
        pytest.param({"env": [], "resources": {}}, [], id="no limit"),
        pytest.param({"env": [OWN]}, [OWN], id="its own setting"),
        pytest.param({"env": [], "envFrom": [{"configMapRef": {"name": "a"}}]}, [], id="settings that we cannot see"),
    ],
)
def test_a_users_trial_gets_as_many_threads_as_its_cpu_limit(tmp_path, monkeypatch, changes, env):
    monkeypatch.setenv("NIGHTRIG_FOLDERS", str(tmp_path))
    experiment = preparing.experiments(PARAMS, "abc")[0]["manifest"]
    trainer(experiment).update(changes)
    (tmp_path / "mine.json").write_text(json.dumps(experiment))
    (planned,) = preparing.experiments(PARAMS | {"experiments": str(tmp_path / "mine.json")}, "def")
    assert trainer(planned["manifest"])["env"] == env
