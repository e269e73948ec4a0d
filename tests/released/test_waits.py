"""A wait that a release deferred goes on after an upgrade. If a function has moved, add a row to old_names.py."""

import json
import pkgutil
from pathlib import Path

import pytest

from nightrig import old_names
from nightrig.kube.waits.progress import Progress
from nightrig.kube.waits.spec import Wait

FILES = sorted(Path(__file__).parent.glob("*/waits.jsonl"))
CASES = [json.loads(line) for file in FILES for line in file.read_text().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['task']}-{case['ending']}")
def test_a_wait_judges_as_the_release_did(case):
    progress = Progress(Wait.model_validate_json(case["wait"]))
    progress.listed([case["object"]], "8", now=1100)
    assert (progress.outcome.ending if progress.outcome else None) == case["ending"]


@pytest.mark.parametrize(("old", "new"), old_names.MOVED.items())
def test_each_old_name_was_released_and_leads_to_a_function(old, new):
    assert any(f'"{old}"' in case["wait"] for case in CASES)
    assert callable(pkgutil.resolve_name(new))
