"""The AppWrapper's Airflow DAG. docs/mcad_mnist.md lists its checks."""

from airflow.sdk import Param

from nightrig import ApplyOperator, ConditionSensor, VerifyOperator, scenario
from nightrig.platforms.appwrapper import checks, manifests
from nightrig.platforms.appwrapper.spec import SPEC
from nightrig.runtime import param_formats
from nightrig.sensors.workload import WorkloadSensor

PARAMS = {
    "image": Param(
        manifests.DEFAULT_IMAGE,
        type="string",
        format=param_formats.IMAGE,
        minLength=1,
        title="Image",
        description="The name of an image with Python and pip. The Job installs what it lacks.",
    ),
    "epochs": Param(5, type="integer", minimum=1, maximum=1000, title="Epochs", description="Passes over the digits."),
    "accuracy_floor": Param(
        0.85,
        type="number",
        minimum=0,
        maximum=1,
        title="Accuracy floor",
        description="The least share of held-out digits that the model must get right, from 0 to 1.",
    ),
    "script": Param(
        None,
        type=["null", "string"],
        title="Training script",
        description="A Python file in NIGHTRIG_FOLDERS that prints accuracy=NUMBER. Leave it empty for ours.",
    ),
}


@scenario(
    description="An AppWrapper dispatches a Job that trains on MNIST digits, and the model comes out accurate.",
    schedule="0 2 * * *",
    params=PARAMS,
    cleanup_check="A7",
    **SPEC.scenario_arguments,
)
def mcad_mnist() -> None:
    """Submit an AppWrapper, wait for its Job, and read the model's accuracy from the Job's log."""
    # A1 to A3: the script and the AppWrapper are accepted.
    api = VerifyOperator(task_id="api", check="A1", verify=checks.serves_a_known_api)
    script = ApplyOperator(task_id="script", check="A2", manifest=manifests.config_map)
    VerifyOperator(task_id="script_intact", check="A2", resource=script.output, verify=checks.is_intact)
    submit = ApplyOperator(task_id="submit", check="A3", manifest=manifests.wrapper)
    api >> script >> submit

    # A4 and A5: the AppWrapper starts its Job, and the Job completes.
    failed = checks.has_failed
    wrapper = ConditionSensor(
        task_id="running",
        check="A4",
        resource=submit.output,
        since=submit.output,
        until=checks.has_run,
        fail_on=failed,
        timeout=120,
    ).output
    args = {"wrapper": wrapper}
    # MCAD can say Running and create nothing, which should not take five minutes to find out.
    job = ConditionSensor(
        task_id="job_exists", check="A5", resource=manifests.job_of, until="create", timeout=30, args=args
    ).output
    done = WorkloadSensor(
        task_id="job_completes",
        check="A5",
        resource=job,
        until="condition=Complete",
        fail_on=failed,
        also_watch=wrapper,
        pods=manifests.pods_of,
        timeout=300,
        args=args,
    ).output

    # A6 and A8: the AppWrapper succeeds, and the model is accurate. The closing cleanup is A7.
    owned = VerifyOperator(task_id="owns_job", check="A6", resource=done, verify=checks.is_controlled_by, args=args)
    owned >> ConditionSensor(
        task_id="ends_well", check="A6", resource=wrapper, until=checks.has_succeeded, fail_on=failed, timeout=120
    )
    VerifyOperator(task_id="accuracy", check="A8", resource=done, verify=checks.trained_accurately)


mcad_mnist()
