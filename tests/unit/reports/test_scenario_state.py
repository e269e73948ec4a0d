import datetime
import json
import random

import pytest

from nightrig import storage
from nightrig.cli import main
from nightrig.reports import check_history, history, html, judging, overdue, overview, prometheus, store
from nightrig.reports.check_state import CheckStates
from nightrig.reports.record import KnownFailure, Schedule, Status
from tests.support.service.records import ago, keep, keep_format_1, made_up, platform

pytestmark = pytest.mark.usefixtures("storage_folder")

ONE, TWO, BOTH = {"W1": "failed"}, {"W2": "failed"}, {"W1": "failed", "W2": "failed"}
ONLY_TWO = {"W1": "not_selected"}
DAILY = Schedule(seconds=86_400)


def web():
    (scenario,) = overview.load(["web"]).scenarios
    return scenario


def headline():
    return overview.load(["web"]).headline


def nights(*runs, **fields):
    return [keep("web", ago(len(runs) - 1 - number), each, **fields) for number, each in enumerate(runs)]


def failing():
    return [(each.check, each.first_failure.run_id, each.runs) for each in web().failing]


def test_each_failing_check_has_its_own_dates_and_changes(capsys):
    keep("web", ago(4))
    first = keep("web", ago(3), ONE, platform=platform(image="operator:2"))
    second = keep("web", ago(2), BOTH, platform=platform(image="operator:3"))
    keep("web", ago(1), {"W1": "failed", "W2": "not_run"})
    assert failing() == [("W1", first.run_id, 3), ("W2", second.run_id, 1)]
    assert [each.changes[0].after for each in web().failing] == ["operator:2", "operator:3"]

    main(["history", "--json"])
    printed = json.loads(capsys.readouterr().out)["scenarios"][0]["failing"][1]
    assert (printed["check"], printed["subject"], printed["since"][:10]) == ("W2", "", str(ago(2).date()))


def test_an_entry_of_format_1_joins_by_id_and_subject():
    keep_format_1("web", ago(3), {"W1 An old title": "passed", "W2 Another [a [b]]": "passed"})
    keep_format_1("web", ago(2), {"W1 An old title": "failed", "W2 Another [a [b]]": "failed"})
    record = made_up("web", ago(0), BOTH)
    record.checks[1].subject = record.steps[1].subject = "a [b]"
    store.save(record, store.folder("web", record.run_id, ago(0)))
    assert [(each.name, each.runs) for each in web().failing] == [("W1 It starts", 2), ("W2 It scales [a [b]]", 2)]


def test_a_check_or_a_subject_that_is_gone_stops_failing_but_a_blocked_one_does_not():
    states = CheckStates()
    states.add(0, "a", {"A": {"x": Status.FAILED}, "B": {"x": Status.FAILED}, "C": {"x": Status.FAILED}})
    states.add(1, "b", {"A": {"#0": Status.NOT_RUN}, "B": {"y": Status.PASSED}})
    assert [each[:2] for each in states.failing()] == [("A", "x")]


def test_a_checkpoint_changes_nothing_and_is_dropped_when_the_history_changes(storage_folder):
    chance = random.Random(1)
    for back in range(70, 0, -1):
        record = made_up("web", ago(back), chance.choice([ONE, BOTH, ONE | {"W2": "not_run"}]))
        storage.write_all(history.entry_file(record, f"20260101T000000Z-{back:010}"))
    without = web()
    check_history.save_checkpoint(history.verdicts_of("web")[:60])
    assert (storage_folder / "history/web/checkpoint-2.json").exists()
    assert (web(), without.failing[0].runs) == (without, 70)
    min((storage_folder / "history/web").iterdir()).unlink()
    assert web().failing[0].runs == 69


def test_a_partial_run_updates_its_checks_and_never_turns_the_scenario_green(capsys):
    _, red, _ = nights({}, BOTH, ONLY_TWO)
    assert (web().state, failing()) == ("red", [("W1", red.run_id, 1)])
    keep("web", ago(0), {"W2": "not_selected"})
    assert (web().state, failing()) == ("red", [])
    main(["history", "--nights", "3"])
    assert "red    +Fp  last run" in capsys.readouterr().out


def test_the_failure_of_a_partial_run_counts_and_its_selection_is_no_change():
    keep("web", ago(2), params={"checks": None})
    keep("web", ago(1), ONLY_TWO | TWO, params={"checks": ["w2"]})
    assert (web().state, web().failing[0].changes) == ("red", [])


@pytest.mark.parametrize("later", [ONLY_TWO, {"W1": "interrupted"}])
def test_only_a_full_run_ends_being_overdue(later):
    keep("web", ago(3), schedule=DAILY)
    keep("web", ago(0.1), later, schedule=DAILY)
    assert (web().state, web().label, headline()) == ("unknown", "overdue", "1 of 1 scenario is overdue")
    keep("web", ago(0), schedule=DAILY)
    assert headline() == "All green"


def test_a_schedule_that_is_switched_off_is_not_overdue(monkeypatch):
    keep("web", ago(3), schedule=DAILY)
    monkeypatch.setenv("NIGHTRIG_SCHEDULE_WEB", "off")
    assert headline() == "All green"


@pytest.mark.parametrize(("now", "is_missed"), [("2027-01-03T12:00Z", False), ("2027-01-03T20:30Z", True)])
def test_a_weekend_is_not_overdue_in_the_schedules_own_zone(now, is_missed):
    weekdays, parse = Schedule(cron="0 2 * * 1-5", timezone="Asia/Tokyo"), datetime.datetime.fromisoformat
    missed = overdue.missed_run(weekdays, parse("2027-01-01T02:10+09:00"), 600, parse(now))
    assert missed == (parse("2027-01-04T02:00+09:00") if is_missed else None)


def test_weeks_without_a_run_are_never_all_green():
    keep("web", ago(21), schedule=Schedule())
    keep_format_1("old", ago(21), {"W1 It starts": "passed"})
    assert headline() == "Nothing has run for 21 days"
    assert overview.load(["old"]).headline == "1 of 1 scenario is overdue"


@pytest.mark.parametrize(
    ("runs", "said"),
    [
        ([{"W1": "interrupted"}] * 2, "keeps being interrupted"),
        ([{"W1": "not_applicable", "W2": "not_applicable"}], "had nothing applicable"),
    ],
)
def test_runs_that_show_nothing_are_not_green(runs, said):
    nights({}, *runs)
    assert (web().state, headline()) == ("unknown", f"1 of 1 scenario {said}")


def test_a_run_in_the_future_hides_no_later_one():
    keep("web", ago(-30))
    assert (web().state, headline()) == ("unknown", "1 of 1 scenario has a run dated in the future")
    keep("web", ago(0), ONE)
    assert web().state == "red"


def test_an_unreadable_green_entry_is_not_green(storage_folder):
    nights({}, {})
    max((storage_folder / "history/web").iterdir()).write_text("")
    (storage_folder / "history/web/20261399T000000.000000Z_passed_20260101T000000Z-0123456789.json").touch()
    assert (web().state, headline()) == ("unknown", "1 of 1 scenario has an entry that cannot be read")


def test_a_known_failure_is_amber_until_it_expires():
    def keep_known(until):
        record = made_up("web", ago(0), {"W1": "known_failure"})
        record.checks[0].known = KnownFailure(scenario="web", check="W1", reason="<Bug 12>", until=until.date())
        record.verdict = Status.PASSED
        store.save(record, store.folder("web", record.run_id, ago(0)))
        return html.render("overview.html", title="", overview=overview.load(["web"]), root="")

    assert "&lt;Bug 12&gt;" in keep_known(ago(-1))
    assert (web().state, web().label, headline()) == ("green", "known", "Nothing is red, with 1 known failure")
    assert "expired on" in keep_known(ago(1))
    assert web().state == "red"


@pytest.mark.parametrize(("then", "again", "today"), [({}, {}, ONE), (ONE, ONE, {}), (ONE, {}, ONE)])
def test_clearing_an_old_run_changes_nothing_today_and_keeps_its_report(storage_folder, then, again, today):
    due = ago(3)
    keep("web", due, then, run_id="old")
    keep("web", ago(1), today)
    before, folder = web(), min((storage_folder / "runs/web").iterdir())
    report = (folder / "report.html").read_text()
    (attempt,) = keep("web", ago(0), again, run_id="old", run_after=due).earlier_attempts
    assert (web().state, failing()[:1]) == (
        before.state,
        [("W1", each.first_failure.run_id, each.runs) for each in before.failing],
    )
    assert [(each.verdict, each.runs) for each in web().nights] == [
        (before.nights[0].verdict, 2),
        (before.nights[1].verdict, 1),
    ]
    assert (folder / "attempts" / attempt.stamp / "report.html").read_text() == report


def test_a_failed_check_hides_no_failure_outside_the_checks():
    record = made_up("web", ago(0), {"W1": "failed"})
    judging.add_error(record, "cleanup", "The namespace stays.", record.ended + 1)
    store.save(record, store.folder("web", record.run_id, ago(0)))
    shown = overview.load(["web"])
    assert shown.notices == [(["web"], "Another task failed too. cleanup: The namespace stays.")]
    assert 'nightrig_scenario_red_outside_checks{scenario="web"} 1' in prometheus.render(shown)


def test_a_refused_run_has_a_report_and_no_entry(storage_folder):
    keep("web", ago(0), {"W1": "error"}, is_refused=True)
    assert (history.dag_ids(), len(list(storage_folder.glob("runs/web/*/report.html")))) == ([], 1)


def test_neither_a_repair_nor_a_change_of_params_is_flakiness():
    for number, statuses in enumerate([{}, ONE, {}, ONE, {}]):
        keep("web", ago(20 - number), statuses, params={"size": len(statuses)})
    nights({}, TWO, TWO, {})
    assert web().flaky == []


def test_two_runs_are_compared_with_a_diff_of_the_manifest(capsys):
    keep("web", ago(3), manifests={"Web/a": "aaa"}, texts={"aaa": "kind: Web\nreplicas: 1\n"}, run_id="one")
    keep("web", ago(2), ONE)
    keep("web", ago(1), TWO, manifests={"Web/a": "bbb"}, texts={"bbb": "kind: Web\nreplicas: 3\n"})
    assert main(["history", "--compare", "one", str(ago(1).date())]) == 0
    text = capsys.readouterr().out
    assert "passed         -> failed          W2 It scales\n    After: Only 1 of 3" in text
    assert "     kind: Web\n    -replicas: 1\n    +replicas: 3\n" in text
    assert main(["history", "--json", "--compare", "web"]) == 0
    assert [each["differs"] for each in json.loads(capsys.readouterr().out)["checks"]] == [True, True]
    assert main(["history", "--compare", "two", "latest"]) == 2
    assert "There is no run 'two' of web" in capsys.readouterr().err
