"""What the history makes of a run that judged many nodes."""

import datetime
import json

import pytest

from nightrig.cli import main
from nightrig.reports import html, judging, known_failures, overview, prometheus, run_page, store
from nightrig.reports.record import KnownFailure, Record, Status, Step
from tests.support.service.records import ago

pytestmark = pytest.mark.usefixtures("storage_folder")

TITLES = {"N1": "Starts", "N2": "Computes"}
STATUSES = {"+": ["passed"] * 2, "n": ["not_applicable"] * 2, "F": ["failed", "not_run"], "f": ["passed", "failed"]}


def steps_of(marks):
    return [
        Step(task_id=check, check=check, subject=name, status=status, summary=f"{name} is cordoned.")
        for name, mark in marks.items()
        for check, status in zip(TITLES, STATUSES[mark], strict=True)
    ]


def night(back, drivers=None, **marks):
    when, steps = ago(back), steps_of(marks)
    checks = judging.checks_from(TITLES, steps)
    record = Record(
        dag_id="nodes",
        run_id=str(when),
        started=when.timestamp(),
        ended=when.timestamp(),
        verdict=judging.verdict_from(checks, steps),
        checks=checks,
        steps=steps,
        versions={"GPU driver": drivers or {}},
    )
    store.save(record, store.folder("nodes", record.run_id, when))
    return record


def test_the_overview_counts_the_nights_for_which_each_node_has_gone_unchecked(capsys):
    night(5, a="+", b="+", again="n", gone="n")
    night(4, a="n", b="+", again="n", gone="n")
    night(2, a="n", b="F", again="n", new="n")
    night(0, a="n", b="n", again="+", new="n")
    night(0, a="n", b="n", again="+", new="n")
    main(["history", "--json"])
    unchecked = json.loads(capsys.readouterr().out)["scenarios"][0]["unchecked"]
    assert [(each["subject"], each["nights"]) for each in unchecked] == [("a", 5), ("new", 3), ("b", 2)]
    main(["history"])
    assert "a, for 5 nights: a is cordoned." in capsys.readouterr().out
    shown = overview.load(["nodes"])
    assert "<b>5 nights</b>" in html.render("overview.html", title="", root="/nightrig", overview=shown)
    assert 'nightrig_subject_unchecked_nights{scenario="nodes",subject="new"} 3' in prometheus.render(shown)


def test_a_run_that_checked_no_node_does_not_look_green():
    night(1, a="+")
    assert "nodes: <b>nothing was applicable</b>" in run_page.render(night(0, a="n"))
    assert overview.load(["nodes"]).scenarios[0].state == "unknown"


def test_a_new_driver_is_one_change_for_the_nodes_that_both_runs_saw():
    night(1, {"550": ["a", "b", "c", "d"]}, a="+", b="+", c="+", d="+")
    night(0, {"570": ["a", "b", "new"], "550": ["c"]}, a="f", b="+", c="+", d="n", new="+")
    (failing,) = overview.load(["nodes"]).scenarios[0].failing
    assert [(each.title, each.before, each.after) for each in failing.changes] == [("GPU driver on a, b", "550", "570")]


def test_a_node_that_has_left_stops_failing_while_another_is_blocked():
    night(1, dead="F", left="f")
    night(0, dead="F")
    assert [each.subject for each in overview.load(["nodes"]).scenarios[0].failing] == ["dead"]


def test_a_known_failure_excuses_only_the_blocked_checks_of_its_own_node():
    steps = steps_of({"a": "F", "b": "F"})
    for step in steps:
        step.blocked_by = "N1" if step.status is Status.NOT_RUN else ""
    entry = KnownFailure(scenario="nodes", check="N1", subject="a", reason="Repairs.", until=datetime.date(2999, 1, 1))
    marked = known_failures.mark_blocked(known_failures.mark(steps, [entry], datetime.date(2027, 1, 1)), set(), {})
    assert [(each.check, each.subject) for each in marked if each.is_blocked] == [("N2", "a")]
