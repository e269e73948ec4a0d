from nightrig import platforms
from nightrig.kube import diagnosis
from nightrig.kube.evidence import Evidence
from nightrig.platforms.kueue.spec import QUEUE_LABEL


def first_cause(labels):
    job = {"apiVersion": "x.io/v1", "kind": "Thing", "spec": {"suspend": True}, "status": {"phase": "Busy"}}
    evidence = Evidence(objects=[job | {"metadata": {"name": "job", "labels": labels}}])
    return diagnosis.likely_causes(evidence, "ours", rules=platforms.diagnosis_rules())[0]


def test_kueue_is_named_only_for_a_job_in_a_queue():
    assert "Kueue" not in first_cause({})
    assert "Kueue has not admitted it from the queue gpus" in first_cause({QUEUE_LABEL: "gpus"})


def test_a_job_that_is_admitted_and_still_suspended_is_not_called_unadmitted():
    job = {"apiVersion": "x.io/v1", "kind": "Thing", "spec": {"suspend": True}, "status": {"phase": "Busy"}}
    job["metadata"] = {"name": "job", "uid": "1", "labels": {QUEUE_LABEL: "gpus"}}
    workload = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload"}
    workload["metadata"] = {"name": "w", "ownerReferences": [{"uid": "1", "controller": True}]}
    workload["status"] = {"conditions": [{"type": "Admitted", "status": "True"}]}
    (cause,) = diagnosis.likely_causes(Evidence(objects=[job, workload]), "ours", rules=platforms.diagnosis_rules())
    assert "Kueue has admitted it, but has not started it" in cause
