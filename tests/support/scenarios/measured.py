"""An Airflow DAG whose Job has ended before its check begins to wait."""

from nightrig import ApplyOperator, ConditionSensor, PrepareOperator, VerifyOperator, measure, scenario


def job(**spec):
    container = {"name": "main", "image": "busybox:1.37", "command": ["sleep", "3"]}
    template = {"spec": {"restartPolicy": "Never", "containers": [container]}}
    metadata = {"generateName": "train-"}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": template, **spec}}


def plan():
    measure("planned", 7, "jobs", worse="neither")
    return "done"


def score(job):
    measure("accuracy", 0.5, worse="lower")


@scenario(checks={"J1": "The Job completes", "J2": "The Job is still complete", "J3": "A Job that vanishes completes"})
def measured() -> None:
    PrepareOperator(task_id="plan", prepare=plan)
    train = ApplyOperator(task_id="train", manifest=job())
    first = ConditionSensor(task_id="first", resource=train.output, until="condition=Complete")
    done = ConditionSensor(task_id="done", check="J1", resource=first.output, until="condition=Complete")
    again = ConditionSensor(task_id="again", check="J2", resource=done.output, until="condition=Complete")
    VerifyOperator(task_id="score", check="J2", resource=again.output, verify=score)
    brief = ApplyOperator(task_id="brief", manifest=job(ttlSecondsAfterFinished=0)).output
    ConditionSensor(task_id="gone", check="J3", resource=brief, since=brief, until="condition=Complete")


measured()
