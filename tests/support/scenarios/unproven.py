"""Scenarios that would pass without evidence, if nothing stopped them. Each subject is one way."""

from pathlib import Path

from airflow.sdk import task, task_group

from nightrig import (
    ApplyOperator,
    ConditionSensor,
    DeleteOperator,
    EventSensor,
    PatchOperator,
    VerifyOperator,
    scenario,
)

CHECKS = {"T": "It has evidence"}
SUCCEEDED = "jsonpath={.status.phase}=Succeeded"


def pod_spec(command, image="busybox"):
    container = {"name": "main", "image": image, "command": ["sh", "-c", command]}
    return {"restartPolicy": "Never", "terminationGracePeriodSeconds": 0, "containers": [container]}


def pod(name, command="true", image="busybox"):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": pod_spec(command, image)}


def stateful_set(name, storage_class=None):
    spec = {**pod_spec("sleep 300"), "restartPolicy": "Always"}
    spec["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    return {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": name},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": spec},
            "volumeClaimTemplates": [
                {"metadata": {"name": "data"}, "spec": claim | {"storageClassName": storage_class}}
            ],
        },
    }


def logs_no_error(resource, logs):
    assert not any("ERROR" in text for text in logs.values())


def note_the_failure(context):
    Path("callback.txt").write_text(context["ti"].task_id)


@task
def foreign():
    raise ZeroDivisionError


@scenario(checks=CHECKS, default_args={"on_failure_callback": note_the_failure})
def unproven():
    @task_group
    def earlier_object():
        first = ApplyOperator(task_id="first", manifest=pod("namesake"))
        started = EventSensor(task_id="started", resource="pod/namesake", reason="Started", timeout=120)
        delete = DeleteOperator(task_id="delete", resource=first.output)
        second = ApplyOperator(task_id="second", manifest=pod("namesake", image="localhost/absent:1"))
        again = EventSensor(task_id="again", check="T", resource="pod/namesake", reason="Started", timeout=1)
        first >> started >> delete >> second >> again

    @task_group
    def earlier_run():
        EventSensor(task_id="wait", check="T", resource="pod/yesterday", reason="Started", timeout=1)

    @task_group
    def log_is_gone():
        made = ApplyOperator(task_id="make", manifest=pod("gone", "echo ERROR"))
        done = ConditionSensor(task_id="done", resource=made.output, until=SUCCEEDED).output
        verify = VerifyOperator(task_id="verify", check="T", resource=done, verify=logs_no_error)
        DeleteOperator(task_id="delete", resource=done) >> verify

    @task_group
    def never_seen():
        ConditionSensor(task_id="wait", check="T", resource="pod/mistyped", until="delete", also_watch="job/absent")

    @task_group
    def no_event():
        EventSensor(task_id="wait", check="T", resource="pod/mistyped", type="Warning", until="delete")

    @task_group
    def volumes():
        for name, storage_class in (("stays", "retained"), ("deleted", None), ("borrows", None)):
            made = ApplyOperator(task_id=name, manifest=stateful_set(name, storage_class))
            until = "self.status.readyReplicas == 1"
            ready = ConditionSensor(task_id=f"{name}_ready", check="T", resource=made.output, until=until)
            if name == "deleted":
                DeleteOperator(task_id="delete", resource=ready.output)

    for group in (earlier_object, earlier_run, log_is_gone, never_seen, no_event, volumes, foreign):
        group()


@scenario(checks=CHECKS)
def mistyped():
    made = ApplyOperator(task_id="make", manifest=pod("never"))
    for name, fail_on in {
        "cel": "self.status.phse == 'Failed'",
        "loop": "self.status.containerStatuses.exists(c, c.state.terminatd.exitCode != 0)",
        "list": "jsonpath={.status.containerStatuses.ready}=false",
        "filter": "jsonpath={.status.conditions[?(@.tpye=='Ready')].status}=False",
        "fine": [
            "self.metadata.labels['example.com/any'] == 'a' || self.spec.containers[0].resources.limits.cpu == '1'",
            "jsonpath={.metadata.labels['app.kubernetes.io/name']}",
            r"jsonpath={.metadata.annotations.example\.com/any}",
            "jsonpath={.status.containerStatuses[?(@.state.terminated.exitCode>0.5)].name}",
            "jsonpath={..anything}",
        ],
    }.items():
        ConditionSensor(task_id=name, check="T", resource=made.output, until="create", fail_on=fail_on)
    patched = PatchOperator(task_id="patch", resource="mpijob/never", patch={"spec": {}})
    ConditionSensor(task_id="custom", resource=patched.output, until="create", fail_on="has(self.status.startTim)")


@scenario(checks=CHECKS)
def unserved_guard():
    ConditionSensor(task_id="wait", check="T", resource="pod/a", until="create", also_watch="rayjob/a")


unproven()
mistyped()
unserved_guard()
