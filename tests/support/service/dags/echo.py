"""A small scenario with a real pod, and a wait that is long enough to be deferred."""

from airflow.sdk import Param

from nightrig import ApplyOperator, ConditionSensor, scenario


def pod(params):
    container = {
        "name": "echo",
        "image": "busybox:1.37",
        "command": ["sh", "-c", 'printf "%s\\n" "$WORDS"; exit "$CODE"'],
        "env": [{"name": "WORDS", "value": params["words"]}, {"name": "CODE", "value": str(params["code"])}],
    }
    spec = {"restartPolicy": "Never", "terminationGracePeriodSeconds": 0, "containers": [container]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "echo"}, "spec": spec}


@scenario(
    checks={"E1": "The pod ends well"},
    params={
        "words": Param("hello", type="string", title="Words", description="What the pod prints."),
        "code": Param(0, type="integer", title="Exit code", description="What the pod exits with."),
    },
)
def echo():
    """A pod prints some words."""
    ConditionSensor(
        task_id="ended",
        check="E1",
        resource=ApplyOperator(task_id="submit", check="E1", manifest=pod).output,
        until="jsonpath={.status.phase}=Succeeded",
        fail_on="jsonpath={.status.phase}=Failed",
        stable_for=3,
    )


echo()
