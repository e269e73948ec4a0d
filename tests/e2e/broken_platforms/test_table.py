"""No check is without a case that turns it red."""

import pytest

from nightrig.platforms import katib
from nightrig.platforms.appwrapper import appwrapper
from nightrig.platforms.mpi import mpijob
from tests.support.breaking.table import RUNS

CHECKS = {"mpijob_lifecycle": mpijob.CHECKS, "katib_e2e": katib.CHECKS, "mcad_mnist": appwrapper.CHECKS}


@pytest.mark.parametrize("dag_id", CHECKS)
def test_every_check_has_a_case_that_says_what_to_expect(dag_id):
    cases = [case for run in RUNS if run.dag_id == dag_id for case in run.cases]
    covered = {key.split()[0] for case in cases for key, words in case.red.items() if words}
    assert covered - {"cleanup"} == CHECKS[dag_id].keys()
