"""Each group uses the operators in one way that must work."""

from airflow.sdk import TaskGroup, task

from nightrig import (
    ApplyOperator,
    ConditionSensor,
    DeleteOperator,
    EventSensor,
    NotApplicable,
    PatchOperator,
    VerifyOperator,
    for_each,
    scenario,
)

TEMPLATE_LIKE = "{{ ds }} ${#a[@]} {% x.yaml"
POLICIES = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: policies.working.test}
spec:
  group: working.test
  scope: Namespaced
  names: {kind: Policy, plural: policies}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: working.test/v1
kind: Policy
metadata: {name: first}
spec: {rules: [a]}
"""


def plain(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def pod(name, script, **container):
    main = {"name": "main", "image": "busybox", "command": ["sh", "-c", script], **container}
    return plain("Pod", name, spec={"restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "containers": [main]})


def verify(resource, function, **options):
    return VerifyOperator(task_id="verify", check="T", resource=resource, verify=function, **options)


def not_here():
    raise NotApplicable("there is no GPU")


@scenario(checks={"T": "It works", "R": "It is repeated"})
def working():
    with TaskGroup("custom_kind"):
        made = ApplyOperator(task_id="apply", manifest=POLICIES)
        rule = [{"op": "add", "path": "/spec/rules/-", "value": "b"}]
        append = PatchOperator(task_id="append", resource="policy/first", patch=rule)
        status = PatchOperator(
            task_id="status", resource=append.output, subresource="status", patch={"status": {"n": 1}}
        )
        made >> append
        verify(status.output, lambda policy: (policy["spec"], policy["status"]) == ({"rules": ["a", "b"]}, {"n": 1}))

    with TaskGroup("no_jinja"):
        made = ApplyOperator(task_id="apply", manifest=plain("ConfigMap", "text", data={"a": TEMPLATE_LIKE}))
        verify(
            made.output, lambda stored, text: stored["data"]["a"] == text == TEMPLATE_LIKE, args={"text": TEMPLATE_LIKE}
        )

    with TaskGroup("since"):
        made = ApplyOperator(task_id="apply", manifest=plain("ConfigMap", "lamp"))
        on = PatchOperator(task_id="on", resource=made.output, patch={"data": {"state": "on"}})
        off = PatchOperator(task_id="off", resource=on.output, patch={"data": {"state": "off"}})
        order = ["self.data.state == 'on'", "jsonpath={.data.state}=off"]
        ConditionSensor(task_id="seen", check="T", resource=off.output, since=made.output, until=order, timeout=30)

    with TaskGroup("deferred"):
        made = ApplyOperator(task_id="apply", manifest=plain("ConfigMap", "steady"))
        steady = ConditionSensor(task_id="steady", resource=made.output, until="create", stable_for=2, deferrable=True)
        verify(steady.output, lambda seen: seen["metadata"]["name"] == "steady")

    with TaskGroup("overlap"):  # The waits start first, and only tasks that come later can end them.
        held = plain("ConfigMap", "held")
        held["metadata"]["finalizers"] = ["working.test/held"]
        made = ApplyOperator(task_id="apply", manifest=held)
        for name, options in (("plain", {}), ("trigger", {"deferrable": True}), ("lambda", {"until": lambda _: True})):
            options = {"until": "create", "timeout": 100, **options}
            made >> ConditionSensor(task_id=name, check="T", resource="configmap/late", **options)
        DeleteOperator(task_id="delete", check="T", resource=made.output, timeout=100)
        late = (
            made
            >> task(lambda: None, task_id="pause")()
            >> ApplyOperator(task_id="late", manifest=plain("ConfigMap", "late"))
        )
        late >> PatchOperator(task_id="release", resource="configmap/held", patch={"metadata": {"finalizers": None}})

    with TaskGroup("selection"):
        made = ApplyOperator(task_id="apply", manifest="../../../examples/web.yaml")
        grow = PatchOperator(task_id="grow", resource=made.output, subresource="scale", patch={"spec": {"replicas": 2}})
        pods = ConditionSensor(task_id="pods", resource="pods", selector="app=web", count=2, until="condition=Ready")
        event = EventSensor(task_id="event", check="T", resource=made.output, reason="ScalingReplicaSet")
        delete = DeleteOperator(task_id="delete", check="T", resource=grow.output)
        grow >> pods >> event >> verify(pods.output, lambda found: len(found) == 2) >> delete
        delete >> VerifyOperator(task_id="gone", check="T", verify=lambda get: not get("pods", selector="app=web"))

    with TaskGroup("secret"):
        secret = plain("Secret", "login", stringData={"word": "".join(reversed("hsifdrows-9"))})
        talker = pod("talker", "echo '<script>alert(1)</script>' $word", envFrom=[{"secretRef": {"name": "login"}}])
        made = ApplyOperator(task_id="apply", manifest=[secret, talker])
        done = ConditionSensor(task_id="done", resource="pod/talker", until="jsonpath={.status.phase}=Succeeded")
        made >> done
        shown = verify(made.output, lambda both, logs: f"{both[0]['data']} {logs['talker']}")
        done >> shown >> DeleteOperator(task_id="delete", resource="secret/login")

    with TaskGroup("quiet"):
        made = ApplyOperator(task_id="apply", manifest=plain("ConfigMap", "quiet"))
        EventSensor(task_id="none", check="T", resource=made.output, type="Warning", until="delete", stable_for=0.5)

    with TaskGroup("inapplicable"):
        skipped = VerifyOperator(task_id="gpu", verify=not_here)
        ConditionSensor(task_id="next", check="T", resource=skipped.output, until="create")

        for_each(skipped.output)(lambda _: VerifyOperator(task_id="each", check="R", verify=lambda: False))

    with TaskGroup("mapped"):
        bodies = task(lambda: [plain("ConfigMap", f"mapped-{index}") for index in range(2)], task_id="bodies")()
        ApplyOperator.partial(task_id="apply", check="T").expand(manifest=bodies)


working()
