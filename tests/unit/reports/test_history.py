import datetime
import json

import pytest

from nightrig.cli import main
from nightrig.reports import history, html, overview
from nightrig.reports.record import Platform
from tests.support.service.records import ago, keep, platform

pytestmark = pytest.mark.usefixtures("storage_folder")

RED = {"W2": "failed"}


def web():
    (scenario,) = overview.load(["web"]).scenarios
    return scenario


def changes():
    return [(each.title, each.before, each.after) for each in web().breakage.changes]


def test_it_compares_the_last_green_run_with_the_first_red_one():
    keep("web", ago(5), platform=platform("v1.31.0"))
    green = keep("web", ago(4), params={"size": 1, "same": 0}, manifests={"Web/a": "aaa", "Web/b": "bbb"})
    upgraded = platform("v1.34.3", "operator:2", "example.com/v2")
    red = keep("web", ago(3), RED, platform=upgraded, params={"size": 2, "same": 0}, manifests={"Web/a": "ccc"})
    keep("web", ago(2), RED, platform=platform("v1.35.0"))

    breakage = web().breakage
    assert (breakage.last_green.run_id, breakage.first_red.run_id, breakage.red_runs) == (green.run_id, red.run_id, 2)
    assert changes() == [
        ("Kubernetes", "v1.33.1", "v1.34.3"),
        ("CRD Web.example.com", "example.com/v1", "example.com/v2"),
        ("Operator web-operator", "operator:1", "operator:2"),
        ("Param size", "1", "2"),
        ("Manifest Web/a", "aaa", "ccc"),
    ]


def test_a_run_that_never_reached_the_cluster_shows_no_change_in_it():
    keep("web", ago(2))
    keep("web", ago(1), {"W1": "error"}, platform=Platform())
    assert changes() == []


def test_a_crd_that_has_gone_is_a_change_but_the_unasked_operator_is_not():
    keep("web", ago(2))
    keep("web", ago(1), {"W1": "error"}, platform=Platform(server=platform().server, kubernetes="v1.33.1"))
    assert changes() == [("CRD Web.example.com", "example.com/v1", "(none)")]


@pytest.mark.parametrize(
    ("runs", "state"),
    [
        ("failed", "red"),
        ("failed passed", "green"),
        ("passed interrupted", "green"),
        ("passed error interrupted", "red"),
        ("passed not_run", "red"),
        ("not_applicable", "green"),
        ("interrupted", "unknown"),
    ],
)
def test_the_state_is_that_of_the_last_run_that_was_not_interrupted(runs, state):
    for number, status in enumerate(runs.split()):
        keep("web", ago(9 - number), {"W2": status})
    assert web().state == state


def test_a_breakage_from_before_the_nights_shown_is_still_dated():
    keep("web", ago(90))
    first = keep("web", ago(80), RED)
    assert (web().nights, web().breakage.first_red.run_id) == ([], first.run_id)


def test_a_check_is_flaky_once_it_has_flipped_three_times():
    outcomes = [{}, RED, {}, {"W1": "failed", "W2": "not_run"}, {"W1": "failed"}, RED]
    for number, statuses in enumerate(outcomes):
        keep("web", ago(9 - number), statuses)
    assert [(each.check, each.pass_rate, each.flips) for each in web().flaky] == [("W2 It scales", 0.6, 3)]


def test_a_run_that_is_cleared_and_passes_does_not_erase_its_failure(storage_folder):
    when = ago(2).replace(hour=2)
    keep("web", when, RED, run_id="nightly")
    keep("web", when.replace(hour=9), run_id="nightly", run_after=when)
    (night,) = web().nights
    assert (web().state, night.verdict, night.runs, night.red_runs) == ("green", "passed", 2, 1)
    assert len(list((storage_folder / "runs/web").iterdir())) == 1


def test_nights_are_dates_in_the_deployments_time_zone(monkeypatch):
    when = ago(3).replace(hour=20)
    keep("web", when)
    monkeypatch.setenv("NIGHTRIG_TIMEZONE", "Asia/Tokyo")
    assert [each.date for each in web().nights] == [when.date() + datetime.timedelta(days=1)]


@pytest.mark.parametrize(("content", "said"), [("{", "damaged"), ('{"format": 99}', "later nightrig")])
def test_an_unreadable_entry_says_so_and_hides_nothing_else(storage_folder, content, said):
    keep("web", ago(2))
    keep("web", ago(1), RED)
    max((storage_folder / "history/web").iterdir()).write_text(content)
    (storage_folder / "history/web/.DS_Store").touch()
    assert said in web().latest.cause.summary
    assert (web().state, len(web().nights), changes()) == ("red", 2, [])


def test_retention_keeps_recent_evidence_and_that_of_the_breakage(storage_folder):
    for days, statuses in [(50, {}), (40, {}), (30, RED), (20, RED), (2, RED), (1, RED)]:
        keep("web", ago(days), statuses)
    keep("other", ago(50))
    folders = [each.folder for each in history.verdicts_of("web")]

    assert history.prune("web", datetime.timedelta(days=7)) == 2
    assert sorted(each.name for each in (storage_folder / "runs/web").iterdir()) == [folders[i] for i in (1, 2, 4, 5)]
    assert web().breakage.red_runs == 4
    assert list((storage_folder / "runs/other").iterdir())


def test_retention_counts_from_a_runs_latest_verdict():
    due = ago(50)
    keep("web", due, RED, run_id="old")
    keep("web", ago(2), run_id="old", run_after=due)
    keep("web", ago(1))
    assert history.prune("web", datetime.timedelta(days=7)) == 0


def test_markup_in_a_cause_or_a_param_is_text_on_the_page():
    keep("web", ago(2))
    keep("web", ago(1), RED, summary="<img src=x>", causes=["<script>"], params={"<u>": "{{ 7*7 }}"})
    page = html.render("overview.html", title="Nights", overview=overview.load(["web"]), root="/nightrig")
    assert all(each in page for each in ("&lt;img src=x&gt;", "&lt;script&gt;", "&lt;u&gt;", "{{ 7*7 }}"))
    assert not any(each in page for each in ("<img", "<script", "<u>"))


def test_the_command_prints_the_same_as_text_and_as_json(capsys):
    keep("fine", ago(1))
    keep("web", ago(2))
    keep("web", ago(1), RED, summary="[bold]Stuck\x1b[2J", platform=platform(image="operator:2"))

    assert main(["history", "--nights", "4"]) == 0
    text = capsys.readouterr().out
    assert text.startswith("1 of 2 scenarios is red\n\nweb   red    .+F.  last run")
    assert "W2 It scales: [bold]Stuck [2J\n" in text
    assert "Operator web-operator: operator:1 -> operator:2" in text

    assert main(["history", "web", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["format"], [each["state"] for each in printed["scenarios"]]) == (1, ["red"])
    assert printed["scenarios"][0]["breakage"]["changes"][0]["after"] == "operator:2"


@pytest.mark.parametrize(
    ("arguments", "settings", "said"),
    [
        (["webb"], {}, "Did you mean 'web'?"),
        (["--nights", "0"], {}, "from 1 to 366"),
        ([], {"NIGHTRIG_TIMEZONE": "Europe/Berln"}, "Did you mean 'Europe/Berlin'?"),
        ([], {"NIGHTRIG_STORAGE": "nosuch://bucket"}, "Check NIGHTRIG_STORAGE"),
    ],
)
def test_the_command_refuses_bad_input(arguments, settings, said, monkeypatch, capsys):
    keep("web", ago(1))
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    assert main(["history", *arguments]) == 2
    assert said in capsys.readouterr().err


def test_with_no_runs_the_command_says_where_it_looked(storage_folder, capsys):
    assert main(["history"]) == 0
    assert f"No runs yet\nThere are none in {storage_folder}" in capsys.readouterr().out
