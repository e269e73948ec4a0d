"""What `pin.py` gives to a release, beside the files in inputs/."""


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

# For each sensor that names a function: its args, and objects for which the function both decides and abstains.
WAITS = {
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


def record(night, verdict, image):
    """Return a run record with a value in every field."""
    ended = 1767232800 + night * 86400
    log = {"pod": "sample", "container": "main", "text": "loss=0.5\n"}
    controller = {"name": "operator", "place": "system/operator", "images": [image], "wanted": 1, "ready": 1}
    controller |= {"logs": [log], "problem": "its logs are incomplete"}
    series = {"name": "loss", "x": [0, 1], "y": [2, 1], "low": [1, 0], "high": [3, 2], "style": "points"}
    plot = {"x_label": "epoch", "y_label": "loss", "series": [series], "marks": [{"x": 1, "label": "best"}]}
    step = {"task_id": "train.done", "map_index": 0, "check": "T1", "subject": "train", "status": verdict}
    step |= {"summary": "It ended.", "expected": "Complete", "last_seen": "Failed", "causes": ["Out of memory."]}
    step |= {"started": ended - 50, "ended": ended - 10, "manifests": {"Job/sample": "0123456789"}}
    step["timeline"] = [{"time": ended - 20, "subject": "Job/sample", "text": "Failed=True"}]
    step["exhibits"] = [
        {"type": "table", "title": "Runs", "columns": ["a", "b"], "rows": [["x", 0.5]], "highlight": 0, "note": "One."},
        {"type": "plot", "title": "Loss", "note": "Smoothed.", **plot},
        {"type": "text", "title": "Log", "text": "loss=0.5", "verbatim": True},
    ]
    event = {"time": ended - 20, "type": "Warning", "reason": "BackOff", "subject": "Pod/sample", "subject_uid": "1"}
    event |= {"message": "Back-off restarting", "count": 2}
    check = {"id": "T1", "title": "The Job completes", "subject": "train", "status": verdict, "summary": "It ended."}
    platform = {"server": "https://cluster.example.com", "kubernetes": "v1.33.0", "kinds": {"Job.batch": "batch/v1"}}
    evidence = {"objects": [_job(_FAILED)], "events": [event], "logs": [log], "omissions": ["2 more events"]}
    return {
        "dag_id": "training",
        "run_id": f"night-{night}",
        "description": "A Job trains a model.",
        "started": ended - 60,
        "ended": ended,
        "verdict": verdict,
        "params": {"epochs": 5},
        "namespace": "team",
        "checks": [check | {"seconds": 40}],
        "steps": [step],
        "platform": platform | {"controllers": [controller]},
        "evidence": evidence | {"controllers": [controller]},
    }
