import datetime
import re

import pytest

from nightrig.errors import CheckFailed
from nightrig.kube.evidence import Event, Evidence
from nightrig.kube.waits.spec import Observation
from nightrig.platforms.appwrapper import checks
from nightrig.platforms.katib import trials
from nightrig.reports import judging, run_page, timeline
from nightrig.reports.exhibits import Link, Links
from nightrig.reports.matrix import Matrix
from nightrig.reports.record import Record, Status, Step
from tests.support.service import browser
from tests.support.service.records import ago, keep, made_up

NOON = datetime.datetime(2026, 7, 1, 12, tzinfo=datetime.UTC)
REMARK = "Never saw Service/web, so check its name if it should have existed."


def run_of(subjects, statuses=tuple(Status)):
    """A run with a check for each status. The first subject has that status, and the others pass."""
    titles = {f"C{number}": f"The controller does its job number {number}" for number in range(len(statuses))}
    steps = [
        Step(
            task_id=check,
            check=check,
            subject=subject,
            status=Status.PASSED if index else status,
            summary=f"{check} saw {subject or 'it'}." + (f"\nPod/web: Running.\n{REMARK}" if check == "C0" else ""),
        )
        for check, status in zip(titles, statuses, strict=True)
        for index, subject in enumerate(subjects)
    ]
    found = judging.checks_from(titles, steps)
    return Record(dag_id="web", run_id="r", started=0, ended=1, verdict=Status.FAILED, checks=found, steps=steps)


def test_a_matrix_has_a_row_for_each_check_and_keeps_remarks():
    matrix = Matrix.of(run_of(["a", "b", "c"]))
    assert (matrix.subjects, len(matrix.rows), len(matrix.cells)) == (["a", "b", "c"], len(Status), 3 * len(Status))
    assert {text: len(cells) for text, cells in matrix.remarks.items()} == {REMARK: 3}


@pytest.mark.slow
def test_any_number_of_subjects_reads_well_at_any_width_and_a_cell_opens_its_steps():
    with browser.page(browser.find()) as page:
        for count in (0, 1, 3, 20, 500):
            subjects = [f"long-running-resume-{number}" for number in range(count)] or [""]
            record = run_of(subjects) if count < 500 else run_of(subjects, [Status.PASSED, Status.FAILED])
            page.set_content(run_page.render(record))
            for width in (360, 1280):
                page.set_viewport_size({"width": width, "height": 800})
                browser.require_readable(page)
            assert page.locator("th[scope=row]").count() == len({check.id for check in record.checks})
            marks = set(page.locator(".cell b").all_text_contents()) - {"✓*"}
            assert len(marks | {"✓"}) == len({check.status for check in record.checks})
            page.locator(".cell.failed").click()
            assert f"C1 saw {subjects[0] or 'it'}." in page.locator(":popover-open").inner_text()


def test_times_are_in_the_deployments_zone(monkeypatch):
    for zone, shown in [("Asia/Kolkata", "17:30:00 IST"), ("Nowhere", "12:00:00 UTC")]:
        monkeypatch.setenv("NIGHTRIG_TIMEZONE", zone)
        assert f"Wed 01 Jul 2026, {shown}" in run_page.render(made_up("web", NOON, {}))


def test_every_link_of_a_stored_report_leads_to_a_file(storage_folder):
    for _ in range(3):
        keep("web", ago(0), run_id="cleared", run_after=NOON, report_url="/nightrig/report?dag_id=web")
    linked = [
        file.parent / href
        for file in storage_folder.glob("runs/**/report.html")
        for href in re.findall(r'href="([^#].*?)"', file.read_text())
    ]
    assert (len(linked), [each for each in linked if not each.is_file()]) == (3 * 2 + 3, [])


def test_on_a_disk_a_link_to_airflow_is_text():
    record = made_up("web", NOON, {})
    record.steps[0].exhibits = [Links(title="Files", links=[Link(text="a.csv", description="", href="/nightrig/a")])]
    assert "<li>a.csv</li>" in run_page.render(record)


def event(time, reason, version, subject="Pod/a"):
    return Event(
        time=time, type="Normal", reason=reason, subject=subject, subject_uid="", message="", count=1, version=version
    )


def order(states, events):
    record = made_up("web", NOON, {}, evidence=Evidence(events=events))
    record.steps[0].timeline = [Observation(time=t, subject="Job/a", text=text, version=v) for t, text, v in states]
    rows = timeline.rows_of(record)
    assert [each.time for each in rows] == sorted(each.time for each in rows)
    return [each.text.removeprefix("event ").rstrip(": ") for each in rows]


def test_the_timeline_follows_the_clusters_writes_and_not_when_they_were_seen():
    replayed = [(30, "new", 100), (30.1, "active", 103), (30.2, "complete", 120)]
    states = [(10.4, "created", 100), *replayed, *((time + 5, text, version) for time, text, version in replayed)]
    events = [event(10, "SuccessfulCreate", 102), event(12, "Created", 111), event(12, "Pulled", 110)]
    assert order(states, events) == ["created", "new", "SuccessfulCreate", "active", "Pulled", "Created", "complete"]


def test_an_object_that_was_read_late_is_still_created_first():
    states = [(5, "gone", 90), (11.5, "created", 105)]
    assert order(states, [event(10, "SuccessfulCreate", 102, "Job/a")]) == ["gone", "created", "SuccessfulCreate"]


@pytest.mark.parametrize("version", [0, 7, 9000])
def test_an_event_without_a_comparable_version_goes_by_its_second(version):
    states = [(10.4, "created", 100), (30, "complete", 120)]
    assert order(states, [event(10, "Started", version)]) == ["created", "Started", "complete"]


def test_a_failed_check_keeps_its_plot_and_a_repeated_one_shows_once():
    job = {"kind": "Job", "metadata": {"name": "a"}}
    with pytest.raises(CheckFailed) as raised:
        checks.is_accurate(job, {"a": "accuracy=0.5 accuracy=0.6"}, {"accuracy_floor": 0.9})
    record = made_up("web", NOON, {})
    for step in record.steps:
        step.end_with(Status.FAILED, raised.value)
    assert run_page.render(record).count("<h3>Accuracy on held-out digits") == 1


def test_an_experiment_that_did_not_succeed_shows_its_trials_so_far():
    experiment = {
        "apiVersion": "kubeflow.org/v1beta1",
        "kind": "Experiment",
        "metadata": {"name": "e", "uid": "1"},
        "spec": {"objective": {"type": "minimize", "objectiveMetricName": "loss"}},
    }
    metadata = {"name": "t", "uid": "2", "creationTimestamp": "", "ownerReferences": [{"uid": "1"}]}
    trial = {
        "kind": "Trial",
        "metadata": metadata,
        "status": {"observation": {"metrics": [{"name": "loss", "min": "2"}]}},
    }
    table, plot = trials.exhibits_so_far(experiment, Evidence(objects=[trial]), "random")
    assert (table.title, plot.series[0].y) == ("random: trials", [2])
    assert trials.exhibits_so_far(experiment, Evidence(), "random") == []
