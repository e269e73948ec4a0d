"""The workflow that the docs offer to an operator's maintainers."""

import argparse
import shlex

import pytest

from nightrig import paths
from nightrig.cli import run, selection
from tests.support.service import plain

WORKFLOW = paths.dags().parent / "examples/github-actions.yaml"


@pytest.mark.slow
def test_actionlint_accepts_it():
    assert plain.run(plain.program("actionlint", "actionlint"), WORKFLOW) == ""


def test_its_command_is_one_that_nightrig_takes():
    (line,) = [each for each in WORKFLOW.read_text().splitlines() if "/nightrig run " in each]
    run.configure(parser := argparse.ArgumentParser())
    args = parser.parse_args(shlex.split(line)[2:])
    assert set(args.scenarios) < set(selection.scenarios())
    assert f"path: {args.out}\n" in WORKFLOW.read_text()
