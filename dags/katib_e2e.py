"""Katib's Airflow DAG. docs/katib_e2e.md lists its checks."""

from functools import partial
from typing import Any

from airflow.sdk import Param, task_group

from nightrig import (
    ApplyOperator,
    ConditionSensor,
    DeleteOperator,
    PatchOperator,
    PrepareOperator,
    VerifyOperator,
    scenario,
)
from nightrig.platforms.katib import checks, early_stopping, events, manifests
from nightrig.platforms.katib.spec import SPEC
from nightrig.runtime import param_formats
from nightrig.sensors.workload import WorkloadSensor

SUCCEEDED = "condition=Succeeded"

Wait = partial(ConditionSensor, timeout=120)
WaitForMetrics = partial(Wait, check="K14", until=early_stopping.kept_its_metrics)
WaitForTrials = partial(
    WorkloadSensor,
    fail_on=checks.has_failed,
    rejected=events.cannot_go_on,
    pods=manifests.pods_of,
    timeout=40 * 60,
)

PARAMS = {
    "experiments": Param(
        None,
        type=["null", "string"],
        title="Experiments",
        description="A file or folder of Experiments, in NIGHTRIG_FOLDERS. Leave it empty for the bundled ones.",
    ),
    "resume_all": Param(
        False,
        type="boolean",
        title="Resume all",
        description="Resume every Experiment whose policy allows it, not only the two that are named for resuming.",
    ),
    "early_stopping": Param(
        None,
        type=["null", "boolean"],
        title="Early stopping",
        description="Whether to run the bundled Experiment in which a trial is stopped early. If empty, it runs with "
        "the other bundled ones where the cluster has early stopping.",
    ),
    "trial_pod_annotations": Param(
        None,
        type=["null", "object"],
        format=param_formats.TEXT_VALUES,
        title="Trial pod annotations",
        description="Names and text values, for the trial pods of the Experiment named random.",
    ),
}


@scenario(
    description="Katib tunes a model, resumes when its budget is raised, and cleans up as its resume policy says.",
    schedule="0 2 * * *",
    params=PARAMS,
    **SPEC.scenario_arguments,
)
def katib_e2e() -> None:
    """Each Experiment is run, resumed, compared with its Trials and deleted, side by side with the others."""
    experiments = PrepareOperator(task_id="prepare", prepare=manifests.experiments)
    PrepareOperator(task_id="algorithms", prepare=manifests.algorithms) >> experiments
    experiment.expand_kwargs(experiments.output)
    extras = PrepareOperator(task_id="extras", prepare=manifests.extras).output
    reaching_goal(extras)
    stop_a_bad_trial(extras)


@task_group
def experiment(name: Any, manifest: Any, resume: Any) -> None:
    submitted, first = run(name, manifest)
    volume = check_suggestion("at_first", first)
    final = resume_with_one_more_trial(submitted, first, resume, after=volume)
    best, count, goal = check_results(name, first, final)
    same_volume = check_suggestion("at_last", final, earlier=volume)
    stopped = WaitForMetrics(task_id="stopped", resource=early_stopping.stopped_trials, args={"experiment": final})

    # K13: deleting the Experiment leaves nothing behind.
    delete = [count, goal, same_volume, stopped] >> DeleteOperator(task_id="delete", check="K13", resource=best.output)
    delete >> VerifyOperator(task_id="nothing_left", check="K13", resource=final, verify=checks.left_nothing)


@task_group
def reaching_goal(extras: Any) -> None:
    """K9, with the bundled Experiment that must reach its goal."""
    finished = run_extra("K9", manifests.goal_experiment, extras)
    reached = VerifyOperator(task_id="reached", check="K9", resource=finished, verify=checks.ended_at_its_goal)
    DeleteOperator(task_id="delete", check="K13", resource=reached.output)


@task_group(group_id="early_stopping")
def stop_a_bad_trial(extras: Any) -> None:
    """K14, with the bundled Experiment in which a trial must be stopped."""
    finished = run_extra("K14", manifests.early_stopping_experiment, extras)
    stopped = WaitForMetrics(task_id="stopped", resource=early_stopping.bad_trial, args={"experiment": finished})
    ended = stopped >> VerifyOperator(
        task_id="ended_early", check="K14", resource=finished, verify=early_stopping.ended_before_its_last_step
    )
    DeleteOperator(task_id="delete", check="K13", resource=ended.output)


def run_extra(check: str, manifest: Any, extras: Any) -> Any:
    """Run a small Experiment that exists for one check, and return it as finished."""
    submitted = ApplyOperator(task_id="submit", check=check, manifest=manifest, args={"extras": extras}).output
    return WaitForTrials(
        task_id="succeeded", check=check, resource=submitted, until=SUCCEEDED, args={"submitted": submitted}
    ).output


def run(name: Any, manifest: Any) -> tuple[Any, Any]:
    """K1 to K3: the Experiment is accepted, and succeeds. Return it as submitted and as finished."""
    labelled = VerifyOperator(task_id="labelled", check="K1", subject=name, verify=checks.has_injection_label)
    submitted = (labelled >> ApplyOperator(task_id="submit", check="K2", manifest=manifest)).output
    stored = VerifyOperator(
        task_id="stored", check="K2", resource=submitted, verify=checks.is_as_submitted, args={"manifest": manifest}
    )
    finished = WaitForTrials(
        task_id="succeeded", check="K3", resource=stored.output, until=SUCCEEDED, args={"submitted": submitted}
    )
    return submitted, finished.output


def check_suggestion(when: str, finished: Any, earlier: VerifyOperator | None = None) -> VerifyOperator:
    """K10 to K12: the Suggestion's state, service and volume follow the resume policy. Return the volume's check."""
    args = {"experiment": finished}
    state = Wait(
        task_id=f"suggestion_{when}",
        check="K10",
        resource=checks.suggestion,
        until=checks.fits_resume_policy,
        stable_for=1 if earlier else 0,
        args=args,
    )
    gone = Wait(task_id=f"service_{when}", check="K11", resource=checks.suggestion_service, until="delete", args=args)
    volume = VerifyOperator(
        task_id=f"volume_{when}",
        check="K12",
        resource=checks.suggestion_volume,
        verify=checks.is_the_same_claim if earlier else checks.is_bound,
        args={**args, "earlier": earlier.output} if earlier else args,
    )
    state >> gone >> volume
    return volume


def resume_with_one_more_trial(submitted: Any, first: Any, resume: Any, after: VerifyOperator) -> Any:
    """K4 to K6, which are not applicable unless the Experiment is to be resumed. Return its final state either way."""
    patch = after >> PatchOperator(
        task_id="resume", check="K4", resource=first, patch=checks.one_more_trial, args={"resume": resume}
    )
    raised = VerifyOperator(
        task_id="raised", check="K4", resource=patch.output, verify=checks.has_a_raised_budget, args={"before": first}
    )
    restarted = Wait(
        task_id="restarting",
        check="K5",
        resource=raised.output,
        until=checks.restarted,
        fail_on=checks.failed_without_restarting,
    )
    again = WaitForTrials(
        task_id="succeeded_again",
        check="K6",
        resource=restarted.output,
        until=checks.succeeded_again,
        args={"before": first, "submitted": submitted},
    )
    return (again >> Wait(task_id="finished", check="K7", resource=first, until=SUCCEEDED)).output


def check_results(name: Any, first: Any, final: Any) -> list[VerifyOperator]:
    """K7 to K9: what the Experiment reports agrees with its Trials."""
    args = {"name": name, "before": first}
    return [
        VerifyOperator(task_id="best_trial", check="K7", resource=final, verify=checks.names_the_best_trial, args=args),
        VerifyOperator(task_id="trial_count", check="K8", resource=final, verify=checks.ran_its_trials),
        VerifyOperator(task_id="goal", check="K9", resource=final, verify=checks.reached_its_goal),
    ]


katib_e2e()
