"""Every run that breaks the platform."""

from tests.support.breaking import appwrapper_cases, katib_cases, mpijob_cases

RUNS = [*mpijob_cases.RUNS, *katib_cases.RUNS, *appwrapper_cases.RUNS]
