"""What histories mean for a wait."""

import itertools

import pytest

from nightrig.kube.api.kinds import POD, Target
from nightrig.kube.waits.progress import Progress
from nightrig.kube.waits.spec import EndReason, Wait

versions = itertools.count(1)
RUNNING, FAILED = "jsonpath={.status.phase}=Running", "jsonpath={.status.phase}=Failed"


def pod(phase, name="a", uid=None, **metadata):
    identity = {"name": name, "uid": uid or name, "resourceVersion": str(next(versions))}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": identity | metadata, "status": {"phase": phase}}


def after(first, *changes, name="a", until=(RUNNING,), **options):
    """A change is a pod, or a pair of a watch event's type and a pod. One comes each second."""
    progress = Progress(Wait(target=Target(POD, name=name), until=list(until), deadline=100, **options))
    progress.listed(first, "1", 0)
    for now, change in enumerate(changes, start=1):
        progress.changed(*(change if isinstance(change, tuple) else ("MODIFIED", change)), now)
    return progress


def ending(progress):
    return progress.outcome and progress.outcome.ending


def test_states_must_come_in_order():
    until = [FAILED, RUNNING]
    assert ending(after([pod("Running")], pod("Failed"), until=until)) is None
    assert ending(after([pod("Running")], pod("Failed"), pod("Running"), until=until)) is EndReason.MET


def test_failure_wins_when_both_hold():
    assert ending(after([pod("Running")], fail_on=[RUNNING])) is EndReason.FAILED


def test_an_object_that_vanishes_fails_the_wait_though_its_successor_would_pass():
    assert ending(after([pod("Pending")], ("DELETED", pod("Pending")), pod("Running", uid="b"))) is EndReason.FAILED


def test_absence_is_met_by_deletion_and_not_by_termination():
    leaving = pod("Running", deletionTimestamp="2026-01-01T00:00:00Z")
    assert ending(after([leaving], name="", until=["delete"])) is None
    assert ending(after([leaving], ("DELETED", leaving), name="", until=["delete"])) is EndReason.MET


@pytest.mark.parametrize(
    ("phases", "options", "met"),
    [
        ([], {}, False),
        (["Running", "Pending"], {}, False),
        (["Running", "Pending"], {"any_one": True}, True),
        (["Running"], {"count": 2}, False),
        (["Running"] * 2, {"count": 2}, True),
        (["Running"] * 3, {"count": 2}, False),
    ],
)
def test_a_selection_needs_its_members(phases, options, met):
    pods = [pod(phase, name=f"p{index}") for index, phase in enumerate(phases)]
    assert (ending(after(pods, name="", **options)) is EndReason.MET) is met


def test_a_lapse_restarts_the_hold():
    progress = after([pod("Running")], pod("Pending"), pod("Running"), stable_for=5)
    progress.known_complete(until=6)
    assert ending(progress) is None
    progress.known_complete(until=7)
    assert ending(progress) is EndReason.MET


def test_a_gap_in_history_restarts_the_hold():
    progress = after([pod("Running")], stable_for=5)
    progress.lose_history(4)
    progress.listed([pod("Running")], "99", 4)
    progress.known_complete(until=6)
    assert ending(progress) is None
    assert progress.time_out().ending is EndReason.UNKNOWN


def test_absence_at_the_start_of_a_replay_counts_only_once_the_replay_has_caught_up():
    options = {"name": "", "until": ["delete"], "replays": True, "since": "1"}
    assert ending(after([], pod("Running"), **options)) is None
    assert ending(after([], pod("Running"), ("DELETED", pod("Running")), **options)) is EndReason.MET
    never_there = after([], **options)
    never_there.known_complete(until=0)
    assert ending(never_there) is EndReason.MET


def event(reason, version):
    metadata = {"name": f"e{version}", "uid": f"e{version}", "resourceVersion": str(version)}
    return {"kind": "Event", "metadata": metadata, "reason": reason}


def test_since_an_event_only_a_later_one_counts():
    options = {"name": "", "until": ["create"], "any_one": True, "replays": True, "since": "5"}
    assert ending(after([event("Scaled", 5)], **options)) is None
    assert ending(after([event("Scaled", 5)], event("Scaled", 6), **options)) is EndReason.MET


def test_another_event_can_fail_a_wait_but_not_meet_it():
    options = {"name": "", "until": ["create"], "any_one": True, "matching": {"reason": "Started"}}
    assert ending(after([event("Failed", 1)], **options)) is None
    assert ending(after([event("Failed", 1)], fail_on=["jsonpath={.reason}=Failed"], **options)) is EndReason.FAILED


@pytest.mark.parametrize("reason", ["Started", "Other"])
def test_a_flood_of_events_gives_a_small_outcome(reason):
    flood = [{**event("Started", number), "apiVersion": "v1", "message": "x" * 8000} for number in range(10_000)]
    options = {"name": "", "until": ["create"], "any_one": True, "matching": {"reason": reason}, "member": "event"}
    progress = after(flood, **options)
    outcome = progress.outcome or progress.time_out()
    assert outcome.ending is (EndReason.MET if reason == "Started" else EndReason.TIMED_OUT)
    assert outcome.objects[0]["reason"] == "Started"
    assert len(outcome.model_dump_json()) < 300_000


def test_a_selection_that_is_met_passes_every_member_on():
    assert len(after([pod("Running", name=f"p{index}") for index in range(300)], name="").outcome.objects) == 300
