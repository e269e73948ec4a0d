"""Stands in for the legacy MCAD controller, by replaying what v1.40.0 was recorded to do.

Each line of a history is a status of the wrapper, or the creation or the end of its Job. The Job is real.
"""

import json
import time
from pathlib import Path

from nightrig.kube import objects, waits
from nightrig.kube.api import kubeconfig
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import Kind, Target
from nightrig.kube.waits.spec import Wait
from tests.support import clusters

HISTORIES = Path(__file__).with_name("mcad_histories")
JOB = Kind("batch/v1", "Job", "jobs")
SCRIPTS = {"Complete": "echo accuracy=0.9", "Failed": "echo out of digits; exit 3"}


def serve(sandbox, group):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1beta1", "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    names = {"kind": "AppWrapper", "plural": "appwrappers"}
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"appwrappers.{group}"},
        "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [version]},
    }
    clusters.create(sandbox, definition)
    sandbox.kubectl("wait", "--for=condition=Established", f"crd/appwrappers.{group}")


def replay(sandbox, group, namespace, history):
    """Wait for a wrapper in the namespace and take it through a history. Returns it as it was submitted."""
    cluster, kind = kubeconfig.open_cluster(sandbox.kubeconfig), Kind(f"{group}/v1beta1", "AppWrapper", "appwrappers")
    lines = [json.loads(line) for line in (HISTORIES / f"{history}.jsonl").read_text().splitlines()]
    wrapper = _wait(cluster, Target(kind, namespace), "create")
    name = objects.name(wrapper)
    for line in lines:
        if "wrapper" in line:
            patch = [{"op": "add", "path": "/status", "value": line["wrapper"]}]
            path = kind.path(namespace, name, "status")
            try:
                cluster.client.request("PATCH", path, body=patch, content_type="application/json-patch+json")
            except ApiError as error:
                if error.status != 404:  # The run may have seen enough, and cleaned up.
                    raise
        elif line["job"] == "created":
            (end,) = [each["job"] for each in lines if each.get("job") in SCRIPTS]
            cluster.client.request("POST", JOB.path(namespace), body=_job(wrapper, SCRIPTS[end]))
        else:
            _wait(cluster, Target(JOB, namespace, name), f"condition={line['job']}")
    return wrapper


def _job(wrapper, script):
    job = json.loads(json.dumps(wrapper["spec"]["resources"]["GenericItems"][0]["generictemplate"]))
    owner = {key: wrapper[key] for key in ("apiVersion", "kind")} | {
        key: wrapper["metadata"][key] for key in ("name", "uid")
    }
    job["metadata"] |= {
        "labels": {"appwrapper.mcad.ibm.com": owner["name"]},
        "ownerReferences": [owner | {"controller": True}],
    }
    (container,) = job["spec"]["template"]["spec"]["containers"]
    # In front of the command, which A8 looks for, and which this image could not run.
    container |= {"image": "busybox", "command": ["sh", "-c", script, *container["command"]], "resources": {}}
    return job


def _wait(cluster, target, until):
    (outcome,) = waits.block_on(
        [Wait(target=target, until=[until], deadline=time.time() + 600)], cluster.client.connect
    )
    assert outcome.ending == "met", outcome.summary
    return outcome.objects[0]
