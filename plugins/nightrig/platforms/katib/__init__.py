"""Katib's `v1beta1` Experiments: preparing them, judging them and showing their trials."""

CHECKS = {
    "K1": "The namespace has the collector's injection label",
    "K2": "Admission accepts the Experiment",
    "K3": "It succeeds",
    "K4": "Its budget can be raised",
    "K5": "It restarts",
    "K6": "It succeeds again, with more trials",
    "K7": "The best trial has the objective metric",
    "K8": "At the trial limit, every trial is complete",
    "K9": "A goal that is called reached is reached",
    "K10": "The Suggestion's state fits the resume policy",
    "K11": "The Suggestion's Deployment and Service go",
    "K12": "The Suggestion's volume stays",
    "K13": "Deleting it removes its dependants",
}
TRIAL_KINDS = tuple(f"{name}Job.kubeflow.org" for name in ("MPI", "PyTorch", "TF", "XGBoost"))  # Beside Job.
INJECTION_LABEL = "katib.kubeflow.org/metrics-collector-injection"
KINDS = (
    "Experiment.kubeflow.org",
    "Suggestion.kubeflow.org",
    "Trial.kubeflow.org",
    "Deployment.apps",
    "Service",
    "PersistentVolumeClaim",
)
