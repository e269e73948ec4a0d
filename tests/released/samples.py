"""Objects that `pin.py` shows to each sensor that names a function. Each function both decides and abstains."""


def _object(api_version, kind, spec=None, conditions=(), labels=None, **status):
    listed = [dict(zip(("type", "status", "reason"), each, strict=False)) for each in conditions]
    metadata = {"name": "sample", "namespace": "team", "uid": "1", "resourceVersion": "8", "labels": labels or {}}
    status |= {"conditions": listed} if listed else {}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec or {}, "status": status}


def _experiment(*conditions, **status):
    spec = {"objective": {"objectiveMetricName": "accuracy"}, "resumePolicy": "LongRunning"}
    return _object("kubeflow.org/v1beta1", "Experiment", spec, conditions, **status)


def _suggestion(*conditions):
    return _object("kubeflow.org/v1beta1", "Suggestion", conditions=conditions)


def _wrapper(phase, *conditions):
    return _object("workload.codeflare.dev/v1beta2", "AppWrapper", conditions=conditions, phase=phase)


def _mcad_wrapper(state):
    return _object("mcad.ibm.com/v1beta1", "AppWrapper", state=state)


def _job(*conditions):
    return _object("batch/v1", "Job", conditions=conditions)


def _mpijob(*conditions, suspend=False, **status):
    spec = {"runPolicy": {"suspend": suspend, "cleanPodPolicy": "Running"}}
    return _object("kubeflow.org/v2beta1", "MPIJob", spec, conditions, **status)


def _worker(phase):
    return _object("v1", "Pod", labels={"training.kubeflow.org/job-role": "worker"}, phase=phase)


def _event(reason, message=""):
    about = {"kind": "Job", "name": "sample-trial"}
    return _object("v1", "Event") | {"type": "Warning", "reason": reason, "message": message, "involvedObject": about}


_SUCCEEDED, _FAILED, _RUNNING = ("Succeeded", "True"), ("Failed", "True", "BackoffLimitExceeded"), ("Running", "True")
_RESTARTING = ("Restarting", "True", "ExperimentRestarting")

# By DAG and task: the sensor's args, and the objects. Events go to a sensor's guard if it has `also_watch`.
SAMPLES = {
    ("katib_e2e", "experiment.succeeded"): (
        {"submitted": _experiment()},
        [
            _experiment(_RUNNING),
            _experiment(_SUCCEEDED),
            _experiment(_FAILED, trialMetricsUnavailable=2),
            _event("FailedCreate", "exceeded quota"),
            _event("FailedCreate", "violates PodSecurity"),
        ],
    ),
    ("katib_e2e", "experiment.restarting"): (
        {},
        [_experiment(_SUCCEEDED), _experiment(_RESTARTING), _experiment(_FAILED), _experiment(_RESTARTING, _FAILED)],
    ),
    ("katib_e2e", "experiment.succeeded_again"): (
        {"submitted": _experiment(), "before": _experiment(trials=2)},
        [
            _experiment(_SUCCEEDED, trials=2),
            _experiment(_RESTARTING, _SUCCEEDED, trials=2),
            _experiment(_RESTARTING, _SUCCEEDED, trials=3),
        ],
    ),
    ("katib_e2e", "experiment.suggestion_at_first"): (
        {"experiment": _experiment()},
        [_suggestion(_RUNNING), _suggestion(_SUCCEEDED)],
    ),
    ("mcad_mnist", "running"): (
        {},
        [
            _wrapper("Suspended"),
            _wrapper("Running"),
            _wrapper("Failed", ("Unhealthy", "True", "FoundFailedPods")),
            _mcad_wrapper("Pending"),
            _mcad_wrapper("Running"),
            _mcad_wrapper("Failed"),
        ],
    ),
    ("mcad_mnist", "job_completes"): ({}, [_job(), _job(("Complete", "True")), _job(_FAILED)]),
    ("mcad_mnist", "ends_well"): (
        {},
        [_wrapper("Running"), _wrapper("Succeeded"), _wrapper("Succeeded", ("QuotaReserved", "True"))],
    ),
    ("mpijob_lifecycle", "fails.failure_announced"): (
        {"job": _mpijob(_FAILED)},
        [_event("MPIJobRunning"), _event("BackoffLimitExceeded")],
    ),
    ("mpijob_lifecycle", "suspends.suspended"): ({}, [_mpijob(suspend=True), _mpijob(suspend=False)]),
    ("mpijob_lifecycle", "suspends.resumed"): ({}, [_mpijob(suspend=True), _mpijob(suspend=False)]),
    ("mpijob_lifecycle", "real.set_up"): (
        {"submitted": _mpijob()},
        [_mpijob(), _mpijob(replicaStatuses={"Worker": {}})],
    ),
    ("mpijob_lifecycle", "real.workers_gone"): ({"job": _mpijob()}, [_worker("Running"), _worker("Succeeded")]),
    ("parallel_search", "grid.finished"): ({}, [_job(), _job(("Complete", "True")), _job(_FAILED)]),
}
