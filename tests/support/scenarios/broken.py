"""Each group fails for one real reason, which its report must name."""

from airflow.sdk import TaskGroup, task

from nightrig import ApplyOperator, ConditionSensor, DeleteOperator, PatchOperator, VerifyOperator, scenario

PULL_FAILED = "has(self.status.containerStatuses[0].state.waiting.message)"


def plain(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def pod(name, script="true", **container):
    main = {"name": "main", "image": "busybox", "command": ["sh", "-c", script], **container}
    return plain("Pod", name, spec={"restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "containers": [main]})


def fails(name, manifest, until="jsonpath={.status.phase}=Succeeded", timeout=120, **options):
    with TaskGroup(name):
        made = ApplyOperator(task_id="apply", manifest=manifest)
        ConditionSensor(task_id="wait", check="T", resource=made.output, until=until, timeout=timeout, **options)


def asserts(config):
    assert config["data"]["colour"] == "green", "the lamp is not green"


@scenario(checks={"T": "It works"})
def broken():
    ended = "jsonpath={.status.phase}=Failed"
    fails("image", pod("image", image="localhost/absent:1"), fail_on=PULL_FAILED)
    huge = {"requests": {"cpu": "9999"}}
    fails("unschedulable", pod("unschedulable", resources=huge), fail_on="condition=PodScheduled=False")
    hungry = "dd if=/dev/zero of=/dev/null bs=200M count=1"  # Bounded, for a cluster that enforces no limits.
    fails("oom", pod("oom", hungry, resources={"limits": {"memory": "32Mi"}}), fail_on=ended)
    fails("crash", pod("crash", "echo no such column; exit 3"), fail_on=ended)
    fails("absent_field", plain("ConfigMap", "absent"), until="self.status.ready == true", timeout=0.5)

    spec = {**pod("")["spec"], "restartPolicy": "Always", "serviceAccountName": "nobody"}
    template = {"metadata": {"labels": {"app": "forbidden"}}, "spec": spec}
    controller = plain("ReplicationController", "forbidden", spec={"template": template})
    fails("forbidden", controller, until="self.status.readyReplicas == 1", fail_on="condition=ReplicaFailure")

    with TaskGroup("webhook"):
        hook = {
            "name": "gate.broken.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"service": {"namespace": "default", "name": "no-such-gate"}},
            "objectSelector": {"matchLabels": {"broken.test/gated": "yes"}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        }
        gate = plain("ValidatingWebhookConfiguration", "broken", webhooks=[hook])
        gated = {"metadata": {"labels": {"broken.test/gated": "yes"}}, "spec": {**spec, "serviceAccountName": ""}}
        installed = ApplyOperator(task_id="gate", manifest={**gate, "apiVersion": "admissionregistration.k8s.io/v1"})
        settled = ConditionSensor(task_id="settled", resource=installed.output, until="create", stable_for=1)
        made = ApplyOperator(
            task_id="apply", manifest=plain("ReplicationController", "gated", spec={"template": gated})
        )
        settled >> made
        ready = "self.status.readyReplicas == 1"
        ConditionSensor(
            task_id="wait", check="T", resource=made.output, until=ready, fail_on="condition=ReplicaFailure"
        )

    with TaskGroup("finalizer"):
        held = plain("ConfigMap", "held") | {"metadata": {"name": "held", "finalizers": ["broken.test/hold"]}}
        made = ApplyOperator(task_id="apply", manifest=held)
        release = {"metadata": {"finalizers": None}}
        DeleteOperator(task_id="delete", check="T", resource=made.output, timeout=0.5) >> PatchOperator(
            task_id="release", resource=made.output, patch=release, trigger_rule="all_done"
        )

    with TaskGroup("vanished"):
        made = ApplyOperator(task_id="apply", manifest=plain("ConfigMap", "vanished"))
        deleted = DeleteOperator(task_id="delete", resource=made.output)
        ConditionSensor(task_id="wait", check="T", resource=deleted.output, until="condition=Ready")

    with TaskGroup("also_watched"):
        made = ApplyOperator(task_id="apply", manifest=plain("ConfigMap", "owner", data={"state": "failed"}))
        failed = "jsonpath={.data.state}=failed"
        ConditionSensor(
            task_id="wait", check="T", resource="job/never", until="create", fail_on=failed, also_watch=made.output
        )

    with TaskGroup("assertion"):
        made = ApplyOperator(task_id="apply", manifest=plain("ConfigMap", "lamp", data={"colour": "red"}))
        verified = VerifyOperator(task_id="verify", check="T", resource=made.output, verify=asserts)
        VerifyOperator(task_id="after", check="T", subject="after_a_failure", verify=lambda: True) << verified

    VerifyOperator(task_id="lookup", check="T", subject="nothing_found", verify=lambda: {}.get("ready"))

    with TaskGroup("foreign"):
        task(lambda: 1 / 0, task_id="divide")()


broken()
