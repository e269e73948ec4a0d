"""A wait that a release deferred goes on after an upgrade. If a function has moved, add a row to old_names.py."""

import asyncio
import inspect
import json
import pkgutil
import time
from pathlib import Path

import pytest

from nightrig import old_names
from nightrig.kube.waits.progress import Progress
from nightrig.kube.waits.spec import Outcome, Wait
from tests.released import api_server, surface

FILES = sorted(Path(__file__).parent.glob("*/waits.jsonl"))
CASES = [json.loads(line) for file in FILES for line in file.read_text().splitlines()]


def wait_of(case):
    _, arguments = case["trigger"]
    return arguments["waits"][0]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['task']}-{case['ending']}")
def test_a_wait_judges_as_the_release_did(case):
    progress = Progress(Wait.model_validate_json(wait_of(case)))
    progress.listed([case["object"]], "8", now=1100)
    assert (progress.outcome.ending if progress.outcome else None) == case["ending"]


@pytest.mark.parametrize(("old", "new"), old_names.MOVED.items())
def test_each_old_name_was_released_and_leads_to_a_function(old, new):
    assert any(f'"{old}"' in wait_of(case) for case in CASES)
    assert callable(pkgutil.resolve_name(new))


@pytest.mark.slow
def test_a_stored_trigger_runs_to_its_event(tmp_path, monkeypatch):
    """Airflow imports the trigger itself, so no row in old_names.py could stand in for its path."""
    case = next(each for each in CASES if (each["task"], each["ending"]) == ("mcad_mnist/running", "met"))
    (path, arguments), kubeconfig = case["trigger"], tmp_path / "kubeconfig"
    wait = json.loads(wait_of(case)) | {"deadline": time.time() + 60}
    trigger = pkgutil.resolve_name(path)(**arguments | {"waits": [json.dumps(wait)]})
    connection = {"conn_type": "kubernetes", "extra": {"kube_config_path": str(kubeconfig)}}
    monkeypatch.setenv("AIRFLOW_CONN_NIGHTRIG", json.dumps(connection))

    async def events():
        return [each async for each in trigger.run()]

    with api_server.serving(kubeconfig, [case["object"]]):
        (event,) = asyncio.run(events())
    assert [json.loads(each)["ending"] for each in event.payload] == ["met"]


@pytest.mark.slow
def test_a_task_can_resume_with_an_event_from_before_the_upgrade():
    for case in filter(lambda each: each["event"], CASES):
        dag_id, task_id = case["task"].split("/")
        inspect.signature(surface.bundled_dags()[dag_id].get_task(task_id).resume).bind({}, event=[case["event"]])
        assert Outcome.model_validate_json(case["event"]).model_dump(exclude_unset=True) == json.loads(case["event"])
