"""The declaration of Katib."""

from nightrig.kube.diagnosis.findings import PlatformRules
from nightrig.platforms import MANAGE, READ, PlatformSpec, RbacRule
from nightrig.platforms.katib import trials

EXPERIMENT, SUGGESTION, TRIAL = "Experiment.kubeflow.org", "Suggestion.kubeflow.org", "Trial.kubeflow.org"
INJECTION_LABEL = "katib.kubeflow.org/metrics-collector-injection"

SPEC = PlatformSpec(
    name="Katib",
    addon="katib",
    scenario="katib_e2e",
    is_default=True,
    checks={
        "K1": "The namespace has the metrics collector's injection label",
        "K2": "Admission accepts the Experiment",
        "K3": "The Experiment succeeds",
        "K4": "The Experiment's budget can be raised",
        "K5": "The resumed Experiment restarts",
        "K6": "The resumed Experiment succeeds again, with more trials",
        "K7": "The best trial has the objective metric",
        "K8": "At the trial limit, every trial is complete",
        "K9": "The Experiment reports reaching its goal only if it did",
        "K10": "The Suggestion's state fits the resume policy",
        "K11": "The Suggestion's Deployment and Service are removed",
        "K12": "The Suggestion's volume is kept",
        "K13": "Deleting the Experiment removes its dependants",
        "K14": "Early stopping stops a bad trial and keeps its metrics",
    },
    needs=[EXPERIMENT, SUGGESTION, TRIAL, "Deployment.apps", "Service", "PersistentVolumeClaim"],
    dependant_kinds=[f"{name}Job.kubeflow.org" for name in ("MPI", "PyTorch", "TF", "XGBoost")],  # A trial may be one.
    controllers={
        "katib-controller": "katib.kubeflow.org/component=controller",
        "katib-db-manager": "katib.kubeflow.org/component=db-manager",
        "katib-database": "katib.kubeflow.org/component in (mysql,postgres)",
    },
    namespace_labels={INJECTION_LABEL: "enabled"},
    diagnosis=PlatformRules(bad_output=trials.non_numeric_metrics, exhibits=trials.exhibits_so_far),
    image_notes={
        EXPERIMENT: "Katib adds a suggestion service, a metrics collector and any early-stopping service. "
        "Their images are in the ConfigMap katib-config."
    },
    rbac=[
        RbacRule("kubeflow.org", ["experiments"], MANAGE),
        RbacRule("kubeflow.org", ["suggestions", "trials"], READ),
        RbacRule("apps", ["deployments"], READ, "K11 to K13 look at what Katib creates for a Suggestion."),
        RbacRule("", ["persistentvolumeclaims", "services"], READ),
    ],
)
