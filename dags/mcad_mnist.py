"""The AppWrapper's Airflow DAG. docs/mcad_mnist.md lists its checks."""

from airflow.sdk import Param

from nightrig import ApplyOperator, ConditionSensor, VerifyOperator, scenario
from nightrig.platforms.appwrapper import appwrapper
from nightrig.sensors.workload import WorkloadSensor

PARAMS = {
    "image": Param(
        appwrapper.DEFAULT_IMAGE,
        type="string",
        pattern=r"^[A-Za-z0-9][A-Za-z0-9_.:/@-]*$",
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
    schedule="0 2 * * *",
    checks=appwrapper.CHECKS,
    params=PARAMS,
    needs=["|".join(appwrapper.KINDS), "Job.batch"],
    dependant_kinds=[],
    controllers={"appwrapper": "app.kubernetes.io/name=appwrapper"},
    cleanup_check="A7",
)
def mcad_mnist() -> None:
    """An AppWrapper dispatches a Job that trains on MNIST digits, and the model comes out accurate."""
    api = VerifyOperator(task_id="api", check="A1", verify=appwrapper.served_api)
    script = ApplyOperator(task_id="script", check="A2", manifest=appwrapper.config_map)
    VerifyOperator(task_id="script_intact", check="A2", resource=script.output, verify=appwrapper.is_intact)
    submit = ApplyOperator(task_id="submit", check="A3", manifest=appwrapper.wrapper)
    api >> script >> submit

    failed = appwrapper.has_failed
    wrapper = ConditionSensor(
        task_id="running",
        check="A4",
        resource=submit.output,
        since=submit.output,
        until=appwrapper.has_run,
        fail_on=failed,
        timeout=120,
    ).output
    of_wrapper = {"wrapper": wrapper}
    # MCAD can say Running and create nothing, which should not take five minutes to find out.
    job = ConditionSensor(
        task_id="job_exists", check="A5", resource=appwrapper.job_of, args=of_wrapper, until="create", timeout=30
    ).output
    done = WorkloadSensor(
        task_id="job_completes",
        check="A5",
        resource=job,
        until="condition=Complete",
        fail_on=failed,
        also_watch=wrapper,
        pods=appwrapper.pods_of,
        args=of_wrapper,
        timeout=300,
    ).output

    owns = VerifyOperator(task_id="owns_job", check="A6", resource=done, verify=appwrapper.owns, args=of_wrapper)
    owns >> ConditionSensor(
        task_id="ends_well", check="A6", resource=wrapper, until=appwrapper.ended_well, fail_on=failed, timeout=120
    )
    VerifyOperator(task_id="accuracy", check="A8", resource=done, verify=appwrapper.trained_accurately)


mcad_mnist()
