import pytest

from nightrig.errors import CheckFailed, NotApplicable
from nightrig.platforms.kueue import checks
from nightrig.platforms.kueue.manifests import JOB_LABEL
from nightrig.platforms.kueue.spec import QUEUE_LABEL

QUEUED = {QUEUE_LABEL: "nightly"}
UID = "0" * 36
GANG = {"kind": "Job", "metadata": {"name": "gang", "uid": UID}, "spec": {"parallelism": 2}}
SITES = [{"kind": "LocalQueue", "metadata": {"name": "local"}, "spec": {"clusterQueue": "ours"}}]
OWN = [{"kind": "ClusterQueue"}, *SITES]
NO_ROOM = "couldn't assign flavors to pod set main: insufficient unused quota for pods in flavor f, {} more needed"


def workload(*, count=2, queue="ours", **conditions):
    """Each condition is its status, reason and message."""
    listed = [dict(zip(("type", "status", "reason", "message"), (kind, *rest))) for kind, rest in conditions.items()]  # noqa: B905
    admission = {"clusterQueue": queue, "podSetAssignments": [{"name": "main", "count": count}]}
    status = {"conditions": listed, "admission": admission}
    return {
        "kind": "Workload",
        "metadata": {"name": "w"},
        "spec": {"podSets": [{"name": "main", "count": 2}]},
        "status": status,
    }


def held(message):
    return workload(QuotaReserved=("False", "Pending", message))


def pod(job):
    return {"kind": "Pod", "metadata": {"name": "p", "labels": {JOB_LABEL: job}}}


def queue_with(field="flavorsUsage", counters=None, **totals):
    resources = [{"name": name, "total": total} for name, total in totals.items()]
    return {**SITES[0], "status": {field: [{"name": "f", "resources": resources}], **(counters or {})}}


def test_a_label_that_kueue_has_not_acted_on_leaves_m11_on():
    job = {"metadata": {"labels": QUEUED}, "spec": {"runPolicy": {"suspend": False}}}
    assert "No queue owns" in checks.is_not_queued(job, lambda kind: "kueue.x-k8s.io/v1beta2")


def test_only_a_lack_of_quota_counts_as_held():
    assert checks.is_held(held(NO_ROOM.format(1)))
    assert not checks.is_held(held("ClusterQueue ours is inactive"))
    assert not checks.is_held(held("insufficient unused quota for cpu in flavor f, 1 more needed"))
    assert not checks.is_held(workload())


def test_the_gang_must_have_fitted_in_part():
    assert NO_ROOM.format(1) in checks.was_held_whole([held(NO_ROOM.format(1))], GANG)
    for message in (NO_ROOM.format(2), "insufficient quota for pods in flavor f"):
        with pytest.raises(CheckFailed, match="no room for any pod"):
            checks.was_held_whole([held(message)], GANG)


def test_quota_or_a_pod_for_a_held_job_fails():
    assert not checks.has_started_early(pod("fits"), GANG)
    with pytest.raises(CheckFailed, match="Pod/p was created although"):
        checks.has_started_early(pod("gang"), GANG)
    with pytest.raises(CheckFailed, match="Pod/p was created although"):
        checks.has_no_pod_yet([held("")], GANG, OWN, lambda kind, selector: [pod("gang")])
    with pytest.raises(CheckFailed, match="gave Job/gang quota"):
        checks.is_queued(workload(QuotaReserved=("True",)), GANG, OWN)
    assert checks.is_queued(workload(QuotaReserved=("True",)), GANG, SITES)


def test_a_job_that_kueue_left_alone_fails():
    assert checks.is_suspended(GANG | {"spec": {"runPolicy": {"suspend": True}}})
    with pytest.raises(CheckFailed, match="did not suspend"):
        checks.is_suspended(GANG)


def test_an_admission_must_be_whole_present_and_by_the_right_queue():
    assert checks.is_admitted_by_the_queue(workload(Admitted=("True",)), OWN)
    assert not checks.is_admitted(workload(QuotaReserved=("True",)))
    assert not checks.is_admitted(workload(Admitted=("True",), Evicted=("True",)))
    with pytest.raises(CheckFailed, match="only a part"):
        checks.is_admitted(workload(count=1, Admitted=("True",)))
    with pytest.raises(CheckFailed, match="by ClusterQueue/theirs"):
        checks.is_admitted_by_the_queue(workload(queue="theirs", Admitted=("True",)), OWN)


def test_only_a_preemption_for_the_urgent_job_counts():
    def preempted_for(uid):
        return workload(Evicted=("True", "Preempted", f"Preempted to accommodate a workload (JobUID: {uid})"))

    assert checks.is_preempted(preempted_for(UID))
    assert not checks.is_preempted(workload(Evicted=("False", "QuotaReserved")))
    assert UID in checks.gave_way([preempted_for(UID)], GANG, GANG)
    with pytest.raises(CheckFailed, match="not by a preemption"):
        checks.is_preempted(workload(Evicted=("True", "PodsReadyTimeout")))
    with pytest.raises(CheckFailed, match="but not for"):
        checks.gave_way([preempted_for("1" * 36)], GANG, GANG)


@pytest.mark.parametrize("field", ["flavorsUsage", "flavorUsage", "flavorsReservation"])
def test_a_queue_is_idle_only_if_its_status_says_zero(field):
    assert checks.holds_nothing(queue_with(field, pods="0", cpu="0"))
    assert not checks.holds_nothing(queue_with(field, pods="0", cpu="10m"))
    assert not checks.holds_nothing(queue_with(field, {"pendingWorkloads": 1}, pods="0"))
    assert not checks.holds_nothing(queue_with(field))
    assert [checks.counts_the_gang(queue_with(field, pods=each)) for each in "12"] == [False, True]


def test_a_sites_queue_that_counts_pods_is_left_alone():
    assert checks.is_safe_to_use([queue_with(cpu="0")])
    assert checks.is_safe_to_use([OWN[0], queue_with(pods="0")])
    with pytest.raises(NotApplicable, match="counts pods"):
        checks.is_safe_to_use([queue_with(pods="0")])
