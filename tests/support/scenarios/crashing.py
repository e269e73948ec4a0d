"""Jobs whose pods Kubernetes deletes as soon as they have failed, and checks that fail for no fault of a pod's."""

from airflow.sdk import TaskGroup

from nightrig import ApplyOperator, ConditionSensor, VerifyOperator, scenario

SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"KEY": "7-marmalade"}}


def job(name, script):
    main = {"name": "main", "image": "busybox", "command": ["sh", "-c", script]}
    main["envFrom"] = [{"secretRef": {"name": "key"}}]
    pod = {"restartPolicy": "OnFailure", "terminationGracePeriodSeconds": 1, "containers": [main]}
    spec = {"backoffLimit": 1, "template": {"spec": pod}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


@scenario(checks={"T": "It works"})
def crashing():
    secret = ApplyOperator(task_id="secret", manifest=SECRET)
    with TaskGroup("deferred"):
        made = secret >> ApplyOperator(task_id="apply", manifest=job("crash", "sleep 2; echo bad key $KEY; exit 3"))
        wait = ConditionSensor(
            task_id="wait",
            check="T",
            resource=made.output,
            until="condition=Complete",
            fail_on="condition=Failed",
            deferrable=True,
        )
    wait >> VerifyOperator(
        task_id="lookup", check="T", subject="unrelated", verify=lambda: False, trigger_rule="all_done"
    )


crashing()
