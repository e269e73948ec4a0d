"""The log, exec, probe and rejection steps where they could go wrong. Each task is its own subject."""

from nightrig import (
    ApplyOperator,
    ExecOperator,
    HttpProbeOperator,
    LogSensor,
    RejectionOperator,
    VerifyOperator,
    for_each,
    scenario,
)

PASSWORD = "".join(reversed("hsifdrows-7"))


def plain(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def container(name, script):
    mounts = [{"name": "scratch", "mountPath": "/scratch"}]
    shared = {"envFrom": [{"secretRef": {"name": "login"}}], "volumeMounts": mounts}
    return {"name": name, "image": "busybox", "command": ["sh", "-c", script], **shared}


def spec(restart="Never", **scripts):
    return {
        "restartPolicy": restart,
        "terminationGracePeriodSeconds": 0,
        "containers": [container(*each) for each in scripts.items()],
        "volumes": [{"name": "scratch", "emptyDir": {}}],
    }


def job(name, **scripts):
    return plain("Job", name, apiVersion="batch/v1", spec={"backoffLimit": 0, "template": {"spec": spec(**scripts)}})


ONCE = "test -e /scratch/ran && exec sleep 600; touch /scratch/ran; echo first try; exit 1"
OBJECTS = [
    plain("Secret", "login", stringData={"word": PASSWORD}),
    plain("Service", "nobody", spec={"ports": [{"port": 80}], "selector": {"app": "absent"}}),
    plain("Pod", "restarted", spec=spec("OnFailure", main=ONCE)),
    plain("Pod", "idle", spec=spec(main="echo the word is $word; echo stranger; sleep 600")),
    job("pair", first="echo boom; touch /scratch/go", second="until test -e /scratch/go; do sleep 1; done; echo done"),
]
WEBHOOK = """
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: everyday.test}
webhooks:
  - name: gate.everyday.test
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: default, name: absent}}
    objectSelector: {matchLabels: {everyday.test/gated: "true"}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
"""
GATED = plain("ConfigMap", "", metadata={"name": "gated", "labels": {"everyday.test/gated": "true"}})


@scenario(checks={"T": "It works"})
def everyday():
    made = ApplyOperator(task_id="apply", manifest=[*OBJECTS, WEBHOOK])

    def step(operator, name, **arguments):
        return made >> operator(task_id=name, check="T", subject=name, **arguments)

    step(LogSensor, "previous", resource="pod/restarted", pattern="first try")
    word = step(LogSensor, "deferred", resource="pod/idle", pattern=r"word is (?P<word>\S+)", deferrable=True)
    step(VerifyOperator, "groups", verify=lambda found: found == {"word": PASSWORD}, args={"found": word.output})
    step(LogSensor, "fail_on_first", resource="job/pair", pattern="done", fail_on="boom")
    ended = step(LogSensor, "pattern_first", resource="job/pair", pattern="boom", fail_on="done")
    step(LogSensor, "not_its_own", resource="job/pair", pattern="stranger")

    text = ["sh", "-c", 'echo "$0" "$1" $word >&2; exit 3', "$(id); `x`", ""]
    step(ExecOperator, "exit_code", resource="pod/idle", command=text, exit_code=3, pattern=r"^\$\(id\); `x`  \S+$")
    flood = ["sh", "-c", "echo needle; head -c 2000000 /dev/zero"]
    running = step(ExecOperator, "flood", resource="pod/idle", command=flood, pattern="needle")
    step(ExecOperator, "no_program", resource="pod/idle", command="absent", exit_code=1)
    running >> step(ExecOperator, "endless", resource="pod/idle", command="sleep 600", timeout=3)
    ended >> step(ExecOperator, "ended", resource="job/pair", command="true")
    foreign = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "foreign", "namespace": "everyday-foreign"}}
    step(ExecOperator, "foreign", resource=foreign, command="true")

    step(HttpProbeOperator, "blocked", url="http://nobody/", status=None, labels={"app": "absent"})
    step(HttpProbeOperator, "open", url="https://kubernetes.default/", status=None, timeout=1)
    step(HttpProbeOperator, "no_name", url="http://nobdy.default.svc.cluster.local./", status=None, timeout=1)
    step(HttpProbeOperator, "no_port", url="http://nobody:81/", status=None)

    step(RejectionOperator, "invalid", manifest=plain("Service", "empty"), message="ports: Required value")
    running >> step(RejectionOperator, "no_webhook", manifest=GATED, message=".", timeout=1)
    step(RejectionOperator, "exists", manifest=OBJECTS[1], message=".", timeout=0)

    @for_each(lambda: ["good", "bad"])
    def mapped(value):
        stored = ApplyOperator(task_id="apply", manifest=plain("ConfigMap", value))
        VerifyOperator(
            task_id="verify", check="T", resource=stored.output, verify=lambda it: it["metadata"]["name"] == "good"
        )

    @for_each("nodes", selector="absent=true")
    def nowhere(node):
        VerifyOperator(task_id="verify", check="T", verify=lambda: True)


everyday()
