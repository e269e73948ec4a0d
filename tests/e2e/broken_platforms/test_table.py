"""No check is without a case that turns it red."""

import pytest

from nightrig import platforms
from tests.support.breaking.table import RUNS

CHECKS = {
    spec.scenario: spec.checks for spec in platforms.specs() if spec.scenario and (spec.addon or spec.sandbox_images)
}


@pytest.mark.parametrize("dag_id", CHECKS)
def test_every_check_has_a_case_that_says_what_to_expect(dag_id):
    cases = [case for run in RUNS if run.dag_id == dag_id for case in run.cases]
    covered = {key.split()[0] for case in cases for key, words in case.red.items() if words}
    assert covered - {"cleanup"} == CHECKS[dag_id].keys()
