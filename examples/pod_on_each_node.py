from nightrig import ApplyOperator, LogSensor, for_each, scenario


def pod_on(node):
    container = {
        "name": "main",
        "image": "busybox:1.37",
        "command": ["echo", "running on", node],
        "resources": {"limits": {"cpu": "100m", "memory": "32Mi"}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    spec = {
        "nodeName": node,
        "restartPolicy": "Never",
        "tolerations": [{"operator": "Exists"}],
        "securityContext": {"runAsNonRoot": True, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": node}, "spec": spec}


@scenario(checks={"N1": "The node runs a pod"})
def pod_on_each_node() -> None:
    """Every node runs a pod, and serves its log."""

    @for_each("nodes")
    def on_node(node):
        pod = ApplyOperator(task_id="pod", manifest=pod_on(node))
        LogSensor(task_id="ran", check="N1", resource=pod.output, pattern="^running on ")


pod_on_each_node()
