import signal

import pytest

from tests.support import clusters
from tests.support.folders import SCENARIOS

WAITING = SCENARIOS / "waiting.py"


@pytest.fixture(scope="module")
def stopped(sandbox, nightrig_for_module):
    """By signal, a run that got it in the middle of a wait: Ctrl-C in a plain one, SIGTERM in a trigger."""
    command = ("run", WAITING, "--kubeconfig", sandbox.kubeconfig, "--verbose")
    runs = {
        signal.SIGINT: nightrig_for_module.start(*command),
        signal.SIGTERM: nightrig_for_module.start(*command, env={"NIGHTRIG_WAITS": "deferred"}),
    }
    for number, run in runs.items():
        run.read_until("running trigger in line")
        run.process.send_signal(number)
    return {number: run.finish() for number, run in runs.items()}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cleans_up_reports_and_exits_non_zero(sandbox, stopped, number):
    result = stopped[number]
    record = result.record("waiting")
    assert result.code == 128 + number
    assert result.statuses("waiting") == {"T1": "passed", "T2": "interrupted", "T3": "not_run"}
    assert "ConfigMap/never-ready" in result.file("waiting", "report.html")
    assert 'errors="1"' in result.file("waiting", "junit.xml")
    assert clusters.leftovers(sandbox, record) == []
