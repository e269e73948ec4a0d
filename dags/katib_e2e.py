"""Katib's Airflow DAG. docs/katib_e2e.md lists its checks."""

from typing import Any

from airflow.sdk import Param, chain, task_group

from nightrig import (
    ApplyOperator,
    ConditionSensor,
    DeleteOperator,
    PatchOperator,
    PrepareOperator,
    VerifyOperator,
    scenario,
)
from nightrig.platforms import katib
from nightrig.platforms.katib import admission, claims, judging, preparing, refusals, remains, trials
from nightrig.sensors.workload import WorkloadSensor

TRAINING: dict[str, Any] = {
    "fail_on": [judging.has_failed, refusals.has_a_refused_pod],
    "also_watch": refusals.EVENTS,
    "pods": trials.pods_of,
    "timeout": 40 * 60,
}
PROMPT: dict[str, Any] = {"timeout": 120}

PARAMS = {
    "experiments": Param(
        None,
        type=["null", "string"],
        title="Experiments",
        description="A file or folder of Experiments, in NIGHTRIG_FOLDERS. Leave it empty for the bundled three.",
    ),
    "resume_all": Param(
        False,
        type="boolean",
        title="Resume all",
        description="Resume every Experiment whose policy allows it, not only the two that are named for resuming.",
    ),
    "trial_pod_annotations": Param(
        None,
        type=["null", "object"],
        additionalProperties={"type": "string"},
        title="Trial pod annotations",
        description="Names and text values, for the trial pods of the Experiment named random.",
    ),
}


def suggestion_settles(when: str, finished: ConditionSensor, earlier: VerifyOperator | None = None) -> VerifyOperator:
    """What becomes of the Suggestion once an Experiment has finished depends on the resume policy."""
    of: dict[str, Any] = {"args": {"experiment": finished.output}}
    state = ConditionSensor(
        task_id=f"suggestion_{when}",
        check="K10",
        resource=judging.suggestion,
        until=judging.fits_the_policy,
        stable_for=1 if earlier else 0,
        **of | PROMPT,
    )
    gone = ConditionSensor(
        task_id=f"service_{when}", check="K11", resource=judging.suggestion_service, until="delete", **of | PROMPT
    )
    kept = VerifyOperator(
        task_id=f"volume_{when}",
        check="K12",
        resource=judging.suggestion_volume,
        verify=remains.is_the_same if earlier else judging.stays,
        args=of["args"] | ({"earlier": earlier.output} if earlier else {}),
    )
    state >> gone >> kept
    return kept


@task_group
def experiment(name: Any, manifest: Any, resume: Any) -> None:
    labelled = VerifyOperator(task_id="labelled", check="K1", subject=name, verify=judging.injects_collectors)
    submit = ApplyOperator(task_id="submit", check="K2", manifest=manifest)
    submitted = {"submitted": submit.output}
    stored = VerifyOperator(
        task_id="stored",
        check="K2",
        resource=submit.output,
        verify=admission.is_as_submitted,
        args={"manifest": manifest},
    )
    first = WorkloadSensor(
        task_id="succeeded", check="K3", resource=stored.output, until="condition=Succeeded", args=submitted, **TRAINING
    )
    labelled >> submit
    settled = suggestion_settles("at_first", first)
    before = {"before": first.output}

    # An Experiment that is not to be resumed makes K4 to K6 "not applicable".
    patch = PatchOperator(
        task_id="resume", check="K4", resource=first.output, patch=judging.one_more_trial, args={"resume": resume}
    )
    raised = VerifyOperator(
        task_id="raised", check="K4", resource=patch.output, verify=admission.has_a_raised_budget, args=before
    )
    restart = ConditionSensor(
        task_id="restarting",
        check="K5",
        resource=raised.output,
        until=judging.restarted,
        fail_on=judging.failed_without_restarting,
        **PROMPT,
    )
    again = WorkloadSensor(
        task_id="succeeded_again",
        check="K6",
        resource=restart.output,
        until=judging.succeeded_again,
        args=before | submitted,
        **TRAINING,
    )
    final = ConditionSensor(
        task_id="finished", check="K7", resource=first.output, until="condition=Succeeded", **PROMPT
    )
    settled >> patch
    again >> final

    best = VerifyOperator(
        task_id="best_trial",
        check="K7",
        resource=final.output,
        verify=claims.names_the_best_trial,
        args={"name": name, **before},
    )
    chain(
        [
            VerifyOperator(task_id="trial_count", check="K8", resource=final.output, verify=claims.ran_its_trials),
            VerifyOperator(task_id="goal", check="K9", resource=final.output, verify=judging.reached_its_goal),
            suggestion_settles("at_last", final, earlier=settled),
        ],
        DeleteOperator(task_id="delete", check="K13", resource=best.output),
        VerifyOperator(task_id="nothing_left", check="K13", resource=final.output, verify=remains.left_nothing),
    )


@scenario(
    schedule="0 2 * * *",
    checks=katib.CHECKS,
    params=PARAMS,
    needs=katib.KINDS,
    dependant_kinds=katib.TRIAL_KINDS,
    controllers={
        "katib-controller": preparing.CONTROLLER_LABELS,
        "katib-db-manager": "katib.kubeflow.org/component=db-manager",
        "katib-database": "katib.kubeflow.org/component in (mysql,postgres)",
    },
    namespace_labels={katib.INJECTION_LABEL: "enabled"},
)
def katib_e2e() -> None:
    """Katib tunes a model, resumes when its budget is raised, and tidies up as its resume policy says."""
    experiments = PrepareOperator(task_id="prepare", prepare=preparing.experiments)
    PrepareOperator(task_id="algorithms", prepare=preparing.algorithms) >> experiments
    experiment.expand_kwargs(experiments.output)


katib_e2e()
