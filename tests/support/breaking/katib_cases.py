"""Faults for K1 to K14. Each case brings an Experiment of its own, by whose name its fault finds it."""

from nightrig.platforms.katib.spec import INJECTION_LABEL
from tests.support.breaking.experiments import experiment
from tests.support.breaking.faults import (
    alters,
    deleted,
    denies,
    drop,
    has_condition,
    in_condition,
    once_there_is,
    put,
    scaled_to_zero,
    unlabelled,
    without_verb,
)
from tests.support.breaking.running import Case, Run, alone

DAG, FOLDER = "katib_e2e", {"experiments": "experiments"}
RESUMES, KEEPS_A_VOLUME = {"resumePolicy": "LongRunning"}, {"resumePolicy": "FromVolume"}
BEST = "/status/currentOptimalTrial"
ONE_TRIAL = {"objective": {"goal": 100}}  # The first meets it.
PARAMETERS = ["${trialParameters.lr}", "${trialParameters.momentum}"]
# The webhook asks the image's registry for a command.
NO_COMMAND = {"image": "127.0.0.1:1/trainer:1", "command": None, "args": PARAMETERS}
_SCRIPT = "/spec/template/spec/containers/0/command/2"
IGNORE_SIGTERM = (
    f"[JSONPatch{{op: 'replace', path: '{_SCRIPT}', "
    "value: object.spec.template.spec.containers[0].command[2].replace('sleep 1; exit 143', '')}]"
)
HAS_METRICS = " && has(object.status.observation)"
ONLY_THE_LOSS = put("/status/observation/metrics", [{"name": "loss", "min": "5", "max": "5", "latest": "5"}])


def case(name, red, fault=None, *, leaves=(), **changes):
    red = {f"{check} {name}": words for check, words in red.items()}
    return Case(name, red, fault, experiment(name, **changes), leaves)


def at_the_end(name, red, *patches, **changes):
    return case(name, red, alters("experiments/status", name, *patches, when=has_condition("Succeeded")), **changes)


def ending(reason):
    return in_condition("Succeeded", "reason", reason)


def cluster_wide(name, red, fault, **conf):
    return alone(name, DAG, red, fault, files=experiment("plain", **ONE_TRIAL), **FOLDER, **conf)


def early_stopping(name, words, fault, **conf):
    """The fault strikes the bundled Experiment, beside the cheapest one of our own."""
    broken = Case(name, {"K14 early_stopping": words}, fault, experiment("plain", **ONE_TRIAL))
    return Run(f"katib-stopping-{name}", DAG, [broken], FOLDER | {"early_stopping": True} | conf)


RUNS = [
    Run(
        "katib-trials",
        DAG,
        [
            case("crashing", {"K3": "exited with code 2.*no such option"}, then="echo no such option && exit 2"),
            case(
                "silent",
                {"K3": "no value for the metric never-printed.*MetricsUnavailable"},
                objective={"objectiveMetricName": "never-printed"},
            ),
            case(
                "diverging",
                {"K3": r"Likely cause: Trial/diverging[^\n]* printed error=nan, which is not a finite number\.$"},
                then="echo error=nan",
                objective={"objectiveMetricName": "error"},
            ),
            case(
                "invalid-job",
                {"K3": "keeps rejecting.*is invalid: [^\n]*volumeMounts"},
                container={"volumeMounts": [{"name": "absent", "mountPath": "/data"}]},
            ),
            case("easy-goal", {}, **ONE_TRIAL),
        ],
        FOLDER,
        own_namespace=True,
        in_ci=True,
    ),
    Run(
        "katib-stalls",
        DAG,
        [
            case(
                "no-image",
                {"K3": "cannot pull the image localhost/absent:1"},
                alters("deployments", "no-image", put("/spec/template/spec/containers/0/image", "localhost/absent:1")),
            ),
            case("no-command", {"K3": "FailedCreate.*mutator.pod.katib.kubeflow.org"}, container=NO_COMMAND),
            case(
                "no-collector",
                {"K3": "katib-controller keeps logging: [^\n]*metrics are not reported"},
                alters("trials", "no-collector", put("/spec/primaryPodLabels", {"role": "nobody"})),
                container={"command": ["echo", *PARAMETERS]},
            ),
        ],
        FOLDER | {"timeout": 90},
    ),
    Run(
        "katib-specs",
        DAG,
        [
            case(
                "refused", {"K2": "Admission refused.*not on this platform"}, denies("CREATE", "experiments", "refused")
            ),
            case(
                "other-policy",
                {"K2": "Admission changed spec.resumePolicy.*FromVolume.*Never"},
                alters("experiments", "other-policy", put("/spec/resumePolicy", "Never")),
                **KEEPS_A_VOLUME,
            ),
            case(
                "bad-setting",
                {"K3": "SuggestionFailed.*has no setting colour"},
                algorithm={"algorithmName": "random", "algorithmSettings": [{"name": "colour", "value": "red"}]},
            ),
            case(
                "raise-undone",
                {"K4": "Admission changed spec.maxTrialCount, spec.parallelTrialCount"},
                alters(
                    "experiments", "raise-undone", put("/spec/maxTrialCount", 2), put("/spec/parallelTrialCount", 1)
                ),
                **RESUMES,
            ),
            case(
                "no-restart",
                {"K5": "katib-controller logged.*not on this platform"},
                denies("UPDATE", "experiments/status", "no-restart", has_condition("Restarting")),
                **RESUMES,
            ),
            case(
                "third-crashes",
                {"K6": "exited with code 1.*nonsense"},
                alters(
                    "suggestions/status",
                    "third-crashes",
                    put("/status/suggestions/2/parameterAssignments/0/value", "nonsense"),
                    when="size(object.status.?suggestions.orValue([])) > 2",
                ),
                **RESUMES,
            ),
        ],
        FOLDER | {"resume_all": True},
    ),
    Run(
        "katib-statuses",
        DAG,
        [
            at_the_end(
                "miscounted",
                {"K7": "no value for loss", "K8": "limit of 2 trials, but 1 are complete"},
                put(f"{BEST}/observation/metrics", []),
                put("/status/trialsSucceeded", 1),
            ),
            at_the_end(
                "too-good",
                {"K7": "said to have 0.0, but Trial/too-good", "K8": "ended with Whim, neither at its trial limit"},
                put(f"{BEST}/observation/metrics/0/min", "0"),
                ending("Whim"),
            ),
            at_the_end(
                "false-goal",
                {"K7": "not those of the best trial", "K9": "claims to have reached its goal.*the goal is -1"},
                put(f"{BEST}/parameterAssignments/0/value", "7"),
                ending("ExperimentGoalReached"),
                objective={"goal": -1},
            ),
            at_the_end(
                "missed-goal",
                {"K8": "but 1 are complete", "K9": "meets the goal of 100"},
                ending("ExperimentMaxTrialsReached"),
                **ONE_TRIAL,
            ),
            case(
                "runs-on",
                {"K10": "katib-controller logged.*not on this platform"},
                denies("UPDATE", "suggestions/status", "runs-on", has_condition("Succeeded")),
                **ONE_TRIAL,
            ),
        ],
        FOLDER,
    ),
    Run(
        "katib-remains",
        DAG,
        [
            case(
                "claim-deleted",
                {"K12": r"There is no PersistentVolumeClaim/claim-deleted|Claim/claim-deleted\S* is being deleted"},
                once_there_is("trials", "claim-deleted", deleted("pvc", "claim-deleted")),
                **KEEPS_A_VOLUME | ONE_TRIAL,
            ),
            case(
                "claim-orphaned",
                {"K13": "left PersistentVolumeClaim/claim-orphaned.*no ownerReference"},
                alters("persistentvolumeclaims", "claim-orphaned", drop("/metadata/ownerReferences"), on=["CREATE"]),
                leaves=("PersistentVolumeClaim/claim-orphaned",),
                **KEEPS_A_VOLUME | ONE_TRIAL,
            ),
            Case(
                "a Trial's finalizer may not be removed",
                dict.fromkeys(["K13 held", "cleanup"], "held by the finalizer clean-metrics-in-db.*not on this platf"),
                denies("UPDATE", "trials", "held", "has(object.metadata.deletionTimestamp)"),
                experiment("held", **ONE_TRIAL),
            ),
        ],
        FOLDER,
    ),
    early_stopping(
        "no-rule",
        "stopped none of the trials.*with no rule",
        alters(
            "trials", "early-stopping", drop("/spec/earlyStoppingRules"), when="has(object.spec.earlyStoppingRules)"
        ),
    ),
    early_stopping(
        "runs-on",
        "marked EarlyStopped, but its program ran on to step 60 of 60",
        alters("jobs", "early-stopping", IGNORE_SIGTERM, on=["CREATE"]),
    ),
    early_stopping(
        "metrics-lost",
        "did not keep what it had reported",
        alters("trials/status", "early-stopping", ONLY_THE_LOSS, when=has_condition("EarlyStopped") + HAS_METRICS),
    ),
    Run("katib-label", DAG, [case("unlabelled", {"K1": "no such label"}, unlabelled(INJECTION_LABEL))], FOLDER),
    cluster_wide(
        "katib-no-delete-on-deployments",
        {"K11 plain": 'cannot delete resource "deployments"'},
        without_verb("katib-controller", "deployments", "delete"),
    ),
    cluster_wide(
        "katib-db-manager-at-zero",
        dict.fromkeys(["K3 plain", "cleanup"], "katib-db-manager is scaled to zero"),
        scaled_to_zero("kubeflow/katib-db-manager"),
        timeout=90,
    ),
    cluster_wide(
        "katib-database-at-zero",
        dict.fromkeys(["K3 plain", "cleanup"], "katib-postgres is scaled to zero"),
        scaled_to_zero("kubeflow/katib-postgres"),
        timeout=90,
    ),
    cluster_wide(
        "katib-controller-at-zero",
        {"K2 plain": "webhook does not answer.*katib-controller is scaled to zero"},
        scaled_to_zero("kubeflow/katib-controller"),
    ),
]
