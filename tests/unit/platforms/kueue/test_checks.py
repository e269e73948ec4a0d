from nightrig.platforms.kueue import checks
from nightrig.platforms.kueue.spec import QUEUE_LABEL

QUEUED = {QUEUE_LABEL: "nightly"}


def test_a_label_that_kueue_has_not_acted_on_leaves_m11_on():
    job = {"metadata": {"labels": QUEUED}, "spec": {"runPolicy": {"suspend": False}}}
    assert "No queue owns" in checks.is_not_queued(job, lambda kind: "kueue.x-k8s.io/v1beta2")
