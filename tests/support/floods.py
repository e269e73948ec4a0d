"""Too much of everything, in a real cluster. The tests and benchmarks/bounded_memory.py share it."""

import contextlib
import json
from typing import NamedTuple

from nightrig.kube.api import kubeconfig
from nightrig.kube.api.kinds import EVENT
from tests.support import clusters
from tests.support.folders import SCENARIOS

SCENARIO = SCENARIOS / "flooded.py"
LAST_WORDS = "the end: 42"  # The pod's manifest does not hold them.
NEEDLE = "the one event that matters"


class Flood(NamedTuple):
    log_bytes: int = 1000
    line_bytes: int = 1000  # 0 for no newline at all.
    events: int = 0
    failures: int = 0  # Each with a megabyte of evidence. Every ten have the same.


FLOODS = {
    "a log of 1 GB": Flood(log_bytes=10**9),
    "a log of 1 GB in one line": Flood(log_bytes=10**9, line_bytes=0),
    "10,000 events": Flood(events=10_000),
    "100 failed tasks": Flood(failures=100),
}


def loud_pod(flood):
    noise = f"yes {'x' * (flood.line_bytes - 1)}" if flood.line_bytes else "tr '\\0' x < /dev/zero"
    script = f"{noise} | head -c {flood.log_bytes}; printf 'the end: %d' $((6 * 7)); exit 3"
    main = {"name": "main", "image": "busybox", "command": ["sh", "-c", script]}
    main["resources"] = {"requests": {"cpu": "200m"}}  # With none, a busy node gives it next to no time.
    spec = {"restartPolicy": "Never", "containers": [main]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "loud"}, "spec": spec}


def post_events(client, namespace, count):
    """The needle, and then `count` later warnings of a kilobyte, about a pod that is named like one of loud's."""
    subject = {"kind": "Pod", "namespace": namespace, "name": "loud-child"}
    needle = {"reason": "Needle", "message": NEEDLE, "lastTimestamp": "2026-01-01T00:00:00Z"}
    for number in range(count + 1):
        hay = {"reason": "Hay", "message": f"{number} {'h' * 1000}", "lastTimestamp": "2026-01-02T00:00:00Z"}
        event = {"metadata": {"name": f"event-{number}"}, "type": "Warning", "involvedObject": subject}
        client.request("POST", EVENT.path(namespace), body=event | (hay if number else needle))


@contextlib.contextmanager
def amid(sandbox, flood):
    """The words and the environment of a `nightrig run` amid this flood."""
    with clusters.new_namespace(sandbox) as namespace:
        post_events(kubeconfig.open_cluster(sandbox.kubeconfig).client, namespace, flood.events)
        words = ["run", SCENARIO, "--kubeconfig", sandbox.kubeconfig, "--conf", json.dumps({"namespace": namespace})]
        yield words, {"FLOOD": json.dumps({"pod": loud_pod(flood), "failures": flood.failures})}
