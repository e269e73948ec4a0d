"""Three real nights of one scenario: a known failure, a new outage beside it, and the repair of both."""

import json
from xml.etree import ElementTree

import pytest

from nightrig.reports import history, overview
from tests.support.folders import SUPPORT
from tests.support.service import slack

pytestmark = pytest.mark.slow


def test_a_known_failure_hides_nothing_and_slack_is_told(nightrig, storage_folder, tmp_path):
    known = tmp_path / "known.yaml"
    known.write_text("- {scenario: outages, check: K, reason: Bug 12, until: 2999-01-01}")
    with slack.serving(tmp_path / "provider") as (messages, settings):
        settings["NIGHTRIG_NOTIFY"] = json.dumps([{"classpath": "no.such.Notifier"}, slack.NOTIFIER])
        settings["NIGHTRIG_KNOWN_FAILURES"] = "known.yaml"

        def run(failing):
            return nightrig("run", SUPPORT / "scenarios/outages.py", env=settings | {"FAILING": failing})

        amber = run("K")
        assert (amber.code, amber.statuses("outages")) == (0, {"K": "known_failure", "B": "not_run", "N": "passed"})
        suite = ElementTree.fromstring(amber.file("outages", "junit.xml"))
        assert [suite.get(each) for each in ("failures", "errors", "skipped")] == ["0", "0", "2"]
        assert "Bug 12" in amber.file("outages", "report.html")
        assert "Known until 2999-01-01: Bug 12" in amber.output
        assert "FAILED" not in amber.output
        assert "cannot import 'no.such.Notifier'" in amber.output
        assert messages == []

        red = run("K,N")
        (scenario,) = overview.load(["outages"]).scenarios
        assert (red.code, [(each.check, each.runs) for each in scenario.failing]) == (1, [("K", 2), ("N", 1)])
        assert "A notifier cannot be loaded" in scenario.notices[0].text
        assert "CANARY" not in red.file("outages", "airflow.log")

        assert run("").code == 0
    assert {path for path, _ in messages} == {slack.SECRET_PATH}
    first, second = (text for _, text in messages)
    assert first.startswith("outages is red\nNewly failing: N A new outage\n")
    assert second.startswith("outages is green again\nPasses again: K A known bug\nPasses again: N A new outage\n")
    assert "Remove it from the known failures" in second
    assert {each.schedule.cron for each in history.read(history.verdicts_of("outages")).values()} == {"0 0 * * *"}
