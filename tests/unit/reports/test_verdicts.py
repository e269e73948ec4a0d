import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from nightrig.errors import SetupError
from nightrig.reports import judging, junit, record, run_page
from nightrig.reports.judging import Task
from nightrig.reports.record import Record, Status, Step

TASKS = [Task("one", "C"), Task("two", "C"), Task("cleanup")]
FORMAT_1 = Path(__file__).with_name("record-format-1.json")


def judge(summary="", **tasks):
    """Each task has a state in Airflow and what it said. Those that are not given have passed."""
    given = {task.task_id: ("success", "passed") for task in TASKS} | tasks
    said = [
        Step(task_id=task.task_id, check=task.check, status=given[task.task_id][1], summary=summary)
        for task in TASKS
        if given[task.task_id][1]
    ]
    steps = judging.steps_from(TASKS, {(name, -1): state for name, (state, _) in given.items()}, said, now=0)
    checks = judging.checks_from({"C": "It works"}, steps)
    verdict = judging.verdict_from(checks, steps)
    return Record(dag_id="d", run_id="r", started=0, ended=1, verdict=verdict, checks=checks, steps=steps)


@pytest.mark.parametrize(
    ("state", "said", "check", "verdict"),
    [
        ("success", "passed", "passed", "passed"),
        ("success", "not_applicable", "not_applicable", "passed"),
        ("failed", "failed", "failed", "failed"),
        ("success", "failed", "failed", "failed"),  # Marked successful by hand.
        ("success", None, "error", "error"),
        ("failed", "passed", "error", "error"),  # Marked failed by hand.
        ("failed", None, "error", "error"),
        ("skipped", None, "not_run", "error"),
        ("upstream_failed", "passed", "not_run", "error"),  # What it said before it was cleared.
        (None, None, "not_run", "error"),
    ],
)
def test_a_check_passes_only_on_the_word_of_all_its_tasks(state, said, check, verdict):
    judged = judge(two=(state, said))
    suite = ElementTree.fromstring(junit.render(judged))[0]
    assert (judged.checks[0].status, judged.verdict) == (check, verdict)
    assert (suite.get("failures") == suite.get("errors") == "0") == (verdict == "passed")
    assert suite[0].get("name").startswith("C ")


def test_a_failed_cleanup_turns_the_run_and_junit_red():
    judged = judge(cleanup=("failed", "failed"))
    assert judged.verdict is Status.FAILED
    assert ElementTree.fromstring(junit.render(judged)).find("*/testcase[@name='cleanup']/failure") is not None


def test_a_mapped_task_that_never_ran_takes_its_subject_from_its_group():
    tasks = [Task("g.first", "A", "g", "g"), Task("g.second", "B", "g", "g")]
    said = [Step(task_id="g.first", map_index=0, check="A", subject="random", status="failed")]
    steps = judging.steps_from(tasks, {("g.first", 0): "failed", ("g.second", 0): "upstream_failed"}, said, now=0)
    assert [(step.subject, step.status) for step in steps] == [("random", "failed"), ("random", "not_run")]


def test_odd_text_stays_text_in_junit_and_in_the_page():
    judged = judge("<b>\x1b[31m\0 {{ 7 * 7 }}", two=("failed", "failed"))
    assert ElementTree.fromstring(junit.render(judged)).find("*/*/failure").text.startswith("<b>\ufffd[31m")
    assert "&lt;b&gt;\x1b[31m\0 {{ 7 * 7 }}" in run_page.render(judged)


def test_a_record_of_format_1_opens_whole():
    stored = json.loads(FORMAT_1.read_text())
    opened = record.parse(FORMAT_1.read_bytes(), "record.json")

    def holds(ours, theirs):
        if isinstance(theirs, dict):
            return all(holds(ours[key], value) for key, value in theirs.items())
        return (
            all(map(holds, ours, theirs)) and len(ours) == len(theirs) if isinstance(theirs, list) else ours == theirs
        )

    assert holds(opened.model_dump(mode="json"), stored)
    assert "jobs/status" in run_page.render(opened)


@pytest.mark.parametrize(("content", "message"), [(b'{"format": 99}', "later nightrig"), (b"{", "not a run record")])
def test_an_unreadable_record_is_explained(content, message):
    with pytest.raises(SetupError, match=message):
        record.parse(content, "record.json")
