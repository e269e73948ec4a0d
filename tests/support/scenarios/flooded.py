"""A run that fails amid as much noise as the variable FLOOD asks for. See tests/support/floods.py."""

import json
import os
from pathlib import Path

from airflow.sdk import TaskGroup, task

from nightrig import ApplyOperator, CheckFailed, ConditionSensor, EventSensor, VerifyOperator, scenario

FLOOD = json.loads(os.environ["FLOOD"])


def dumps_the_log(pod, logs):
    raise CheckFailed(f"It logged: {logs[pod['metadata']['name']]}")


def bulky(name):
    data = {f"key{number}": "x" * 3900 for number in range(15)}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


@task(trigger_rule="all_done")
def weigh_xcoms(ti=None, dag=None):
    pulled = (ti.xcom_pull(task_ids=each, key=key) for each in dag.task_ids for key in ("step", "return_value"))
    Path("largest-xcom").write_text(str(max(len(json.dumps(each)) for each in pulled)))


@scenario(checks={"F": "It works"})
def flooded():
    with TaskGroup("noise") as noise:
        made = ApplyOperator(task_id="apply", manifest=FLOOD["pod"])
        failed = "jsonpath={.status.phase}=Failed"
        ended = ConditionSensor(task_id="ended", resource=made.output, until=failed, timeout=1200)
        VerifyOperator(task_id="log", check="F", subject="log", resource=ended.output, verify=dumps_the_log)
        ended >> EventSensor(task_id="seen", check="F", subject="seen", resource="pod/loud-child", reason="Needle")
        ended >> EventSensor(
            task_id="unseen", check="F", subject="unseen", resource="pod/loud-child", reason="No", timeout=10
        )
        for first in range(0, FLOOD["failures"], 10):
            maps = ApplyOperator(task_id=f"apply{first}", manifest=[bulky(f"map{first}-{each}") for each in range(16)])
            for number in range(first, first + 10):
                VerifyOperator(
                    task_id=f"v{number}", check="F", subject=f"v{number}", resource=maps.output, verify=lambda _: False
                )
    noise >> weigh_xcoms()


flooded()
