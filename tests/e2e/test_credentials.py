"""A real run of `scenarios/planted.py`, whose every output is searched for the credentials that it plants."""

import base64
import json
import re

import pytest
import yaml

from tests.support import clusters
from tests.support.folders import SCENARIOS

MARK = "Planted"


@pytest.fixture(scope="module")
def folder(nightrig_for_module):
    (nightrig_for_module.folder / "tmp").mkdir()
    return nightrig_for_module.folder


@pytest.fixture(scope="module")
def result(sandbox, nightrig_for_module, folder, tmp_path_factory):
    config, kubeconfig = yaml.safe_load(sandbox.kubeconfig.read_text()), tmp_path_factory.mktemp("login") / "kubeconfig"
    cluster = config["clusters"][0]["cluster"]
    cluster["server"] = cluster["server"].replace("://", f"://me:{MARK}/in#server@")
    kubeconfig.write_text(json.dumps(config))
    with clusters.new_namespace(sandbox) as namespace:
        sandbox.kubectl("create", "secret", "generic", "theirs", "-n", namespace, f"--from-literal=theirs={MARK}Theirs")
        conf = {"index": f"https://u:{MARK}/in@x?@index.test/simple", "db": {"password": f"{MARK}Nested"}}
        arguments = ["--kubeconfig", kubeconfig, "--conf", json.dumps(conf | {"namespace": namespace}), "--verbose"]
        settings = {"TMPDIR": str(folder / "tmp"), "NIGHTRIG_STORAGE": str(folder / "storage")}
        return nightrig_for_module("run", SCENARIOS / "planted.py", *arguments, env=settings)


def test_later_tasks_submit_and_judge_the_true_values(result):
    problems = {step.task_id: step.status for step in result.record("planted").problems}
    assert problems == {"asserts": "failed", "raises": "error", "fails": "failed"}
    assert result.statuses("planted")["T"] == "passed"


def test_no_output_has_a_credential(result, folder):
    outputs = {str(file.relative_to(folder)): file.read_text() for file in folder.rglob("*") if file.is_file()}
    assert all("<redacted:" in outputs[name] for name in ("database.txt", "trigger.txt"))
    assert any(name.startswith("storage/history/") for name in outputs)
    in_base64 = [base64.b64encode(bytes(offset) + MARK.encode()).decode()[offset + 1 : 9] for offset in range(3)]
    pattern = re.compile(f"(?:{'|'.join(map(re.escape, [MARK, *in_base64]))}).{{0,80}}")
    found = {name: pattern.findall(text)[:3] for name, text in (outputs | {"console": result.output}).items()}
    assert {name: places for name, places in found.items() if places} == {}


def test_the_text_around_a_credential_stays(result):
    record = result.record("planted")
    assert "refused <redacted>, <redacted>" in record.evidence.logs[0].text
    assert record.params["index"] == "https://u:<redacted>@index.test/simple"


def test_nothing_is_left_in_tmpdir(result, folder):
    assert list((folder / "tmp").iterdir()) == []
