import pytest

from nightrig.measurements import Measurement
from nightrig.reports import html, overview, terminal
from tests.support.service.records import ago, keep, platform

pytestmark = pytest.mark.usefixtures("storage_folder")


def run(days, seconds, statuses=None, subjects=("",), **fields):
    measured = [Measurement(name="<i>job", subject=each, value=seconds, unit="s") for each in subjects]
    keep("web", ago(days), statuses, measurements=measured, **fields)


def steady(first=10, last=5, **fields):
    for days in range(first, last, -1):
        run(days, 10, **fields)


def slowdowns():
    return overview.load(["web"]).slowdowns


def page(loaded):
    return html.render("overview.html", root="", title="Nights", overview=loaded)


def test_a_slowdown_is_shown_with_what_changed_and_leaves_the_scenario_green():
    steady()
    run(1, 38, platform=platform(image="operator:2"))
    assert slowdowns() == []
    run(0, 39, platform=platform(image="operator:2"))
    loaded = overview.load(["web"])
    assert (loaded.headline, loaded.tone) == ("1 of 1 scenario has a slowdown", "error")
    (scenario,) = loaded.model_dump()["scenarios"]
    (found,) = scenario["slowdowns"]
    assert (scenario["state"], found["runs"], found["caveats"]) == ("green", 2, [])
    assert found["values"] == [10] * 5 + [38, 39]
    for text in (page(loaded), "\n".join(map(str, terminal.lines(loaded)))):
        assert "39 s, against a median of 10 s (3.90x)" in text
        assert "operator:2" in text
    assert "<i>job" not in page(loaded)
    assert [each.since for each in overview.load(["web"], nights=1).slowdowns] == [found["since"]]


def test_many_runs_a_day_do_not_make_it_usual():
    steady()
    for hours in range(72, 0, -1):
        run(hours / 24, 20)
    assert [each.median for each in slowdowns()] == [10]


def test_partial_and_interrupted_runs_neither_announce_nor_end_it():
    steady()
    run(4, 30, {"W2": "not_selected"})
    run(3.5, 30, {"W2": "interrupted"})
    run(3, 30)
    assert slowdowns() == []
    run(2, 30)
    run(1, 10, {"W2": "not_selected"})
    assert [each.runs for each in slowdowns()] == [2]


def test_failed_runs_and_other_params_are_named():
    steady(params={"epochs": 5})
    run(2, 30, {"W2": "failed"}, params={"epochs": 15})
    run(1, 30, params={"epochs": 15})
    (found,) = slowdowns()
    assert ("params: epochs" in found.caveats[0], "failed" in found.caveats[1]) == (True, True)
    assert found.caveats[0] in page(overview.load(["web"]))
    run(0, 30, params={"epochs": 5})
    assert slowdowns() == []  # The two before it were an experiment.


def test_500_subjects_share_one_plot():
    nodes = [f"node-{number}" for number in range(500)]
    steady(subjects=nodes)
    assert page(overview.load(["web"])).count("<figure") == 1
    run(1, 30, subjects=nodes)
    run(0, 30, subjects=nodes)
    text = page(overview.load(["web"]))
    assert (text.count("<figure"), "and 490 more" in text) == (4, True)
