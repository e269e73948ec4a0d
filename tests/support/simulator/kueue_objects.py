"""Kueue's objects for replays, written briefly."""

import yaml

from tests.support.simulator.naive_replay import GPU, MODEL_LABEL


def manifest(kind, name, **spec):
    return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name}, "spec": spec}


def flavor(name, model=""):
    return manifest("ResourceFlavor", name, nodeLabels={MODEL_LABEL: model} if model else {})


def group(flavors):
    """`flavors` gives for each flavor and resource its nominal quota, or all the fields of its quota."""

    def quota(name, given):
        return {"name": name, **(given if isinstance(given, dict) else {"nominalQuota": given})}

    return {
        "coveredResources": list(next(iter(flavors.values()))),
        "flavors": [
            {"name": name, "resources": [quota(*item) for item in quotas.items()]} for name, quotas in flavors.items()
        ],
    }


def cluster_queue(name, gpus, **spec):
    """A queue with ample CPU and memory. `gpus` is the quota of the flavor "any", or a dict of quotas by flavor."""
    by_flavor = gpus if isinstance(gpus, dict) and "nominalQuota" not in gpus else {"any": gpus}
    flavors = {each: {"cpu": 10**6, "memory": f"{10**10}Mi", GPU: quota} for each, quota in by_flavor.items()}
    return manifest("ClusterQueue", name, resourceGroups=[group(flavors)], **spec)


def write(path, objects):
    path.write_text(yaml.safe_dump_all(objects, sort_keys=False))
    return path
