"""The operators and sensors in real runs: of `scenarios/working.py`, `scenarios/broken.py` and the docs' example."""

import base64
import json
import os
import re
from xml.etree import ElementTree

import pytest

from nightrig.sandbox.layout import Layout
from tests.support import clusters
from tests.support.folders import CHECKOUT, SCENARIOS

ROOT = CHECKOUT
EXAMPLE = ROOT / "examples/web_scales.py"


@pytest.fixture(scope="module")
def runs(sandbox, nightrig_for_module):
    green = nightrig_for_module.start("run", SCENARIOS / "working.py", EXAMPLE, "--kubeconfig", sandbox.kubeconfig)
    red = nightrig_for_module("run", SCENARIOS / "broken.py", "--kubeconfig", sandbox.kubeconfig)
    return green.finish(), red


@pytest.fixture
def green(runs):
    return runs[0]


@pytest.fixture
def red(runs):
    return runs[1]


def enforces_memory_limits(sandbox):
    return bool(json.loads(Layout(sandbox.kubeconfig.parent).cgroups.read_text()))


def trouble(red, subject):
    (step,) = [each for each in red.record("broken").problems if each.subject == subject]
    return step


@pytest.mark.parametrize(
    "subject", ["custom_kind", "no_jinja", "since", "deferred", "overlap", "selection", "secret", "quiet", "#0", "#1"]
)
def test_a_working_use_passes(green, subject):
    assert green.statuses("working")[f"T {subject}"] == "passed"


def test_not_applicable_is_passed_on_and_leaves_the_run_green(green):
    assert green.code == 0
    assert [each.status for each in green.record("working").checks if each.id == "R"] == ["not_applicable"]
    assert re.search(r"n/a +working +T It works \[inapplicable\]: there is no GPU", green.output)


def test_the_terminal_has_a_line_for_each_check_and_not_airflows_log(green):
    checks = len(green.record("working").checks) + len(green.record("web_scales").checks)
    assert len(green.output.partition("\n\n")[0].splitlines()) == checks


def test_a_secret_reaches_no_file_and_not_the_terminal(green):
    texts = [green.output, *(file.read_text() for file in (green.out / "working").iterdir())]
    for spelling in ("9-swordfish", base64.b64encode(b"9-swordfish").decode()):
        assert not any(spelling in text for text in texts)
    assert "</script> <redacted>" in green.file("working", "record.json")


def test_markup_in_a_pods_log_stays_text(green):
    page = green.file("working", "report.html")
    assert "&lt;script&gt;alert(1)" in page
    assert "<script" not in page


def test_the_example_in_the_docs_is_the_one_that_runs(green):
    assert green.statuses("web_scales") == {"W1": "passed", "W2": "passed"}
    assert EXAMPLE.read_text() in (ROOT / "docs/write-your-own.md").read_text()
    assert len(EXAMPLE.read_text().splitlines()) < 30


@pytest.mark.parametrize(
    ("subject", "cause"),
    [
        ("image", "cannot pull the image localhost/absent:1"),
        ("unschedulable", "Insufficient cpu"),
        ("oom", "ran out of memory (OOMKilled) at its limit of 32Mi"),
        ("crash", "exited with code 3:\nno such column"),
        ("forbidden", "is forbidden"),
        ("webhook", 'failed calling webhook "gate.broken.test"'),
        ("finalizer", "held by the finalizer broken.test/hold"),
    ],
)
def test_a_failed_wait_names_its_own_cause_first(sandbox, red, subject, cause):
    if subject == "oom" and not enforces_memory_limits(sandbox):
        lack = "no cgroup is delegated to this user, so the sandbox cannot enforce memory limits"
        (pytest.fail if os.environ.get("CI") == "true" and os.geteuid() == 0 else pytest.skip)(lack)
    step = trouble(red, subject)
    assert step.status == "failed"
    assert cause in step.causes[0]
    assert step.expected
    assert step.last_seen


def test_a_timeout_names_the_absent_field(red):
    assert "self.status.ready is absent" in trouble(red, "absent_field").last_seen


@pytest.mark.parametrize(
    ("subject", "summary"),
    [
        ("vanished", "ConfigMap/vanished was deleted"),
        ("also_watched", "ConfigMap/owner failed"),
        ("assertion", "the lamp is not green"),
        ("nothing_found", "returned None"),
        ("foreign", "ZeroDivisionError"),
    ],
)
def test_a_failure_says_what_happened(red, subject, summary):
    assert summary in trouble(red, subject).summary
    assert summary in red.output


def test_a_check_after_a_failure_has_not_run(red):
    assert red.code == 1
    assert red.statuses("broken")["T after_a_failure"] == "not_run"


def test_a_failed_check_is_not_retried(red):
    assert red.file("broken", "airflow.log").count("starting task_id=assertion.verify ") == 1


def test_junit_has_every_failure(sandbox, red):
    suite = ElementTree.fromstring(red.file("broken", "junit.xml"))[0]
    expected = 13 if enforces_memory_limits(sandbox) else 12
    assert int(suite.get("failures")) + int(suite.get("errors")) == len(red.record("broken").problems) == expected


def test_nothing_is_left_not_even_outside_the_namespace(sandbox, green, red):
    for record in (green.record("working"), green.record("web_scales"), red.record("broken")):
        assert clusters.leftovers(sandbox, record) == []
