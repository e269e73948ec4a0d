"""The policies that a stock kube-scheduler can run, and the configuration that makes it run them."""

import yaml

from nightrig.simulator.settings import Settings

_RESOURCES = ("cpu", "memory", "nvidia.com/gpu")
# LeastAllocated is kube-scheduler's default, which ignores GPUs. MostAllocated is chosen to pack them.
RESOURCE_WEIGHTS = {"LeastAllocated": (1, 1, 0), "MostAllocated": (1, 1, 3)}


def configuration(settings: Settings) -> str | None:
    """Return the `KubeSchedulerConfiguration` that scores as these settings do, or None if that takes a plugin."""
    policy, *others = settings.enabled or [""]
    if others or policy not in RESOURCE_WEIGHTS:
        return None
    weights = zip(_RESOURCES, RESOURCE_WEIGHTS[policy], strict=True)
    strategy = {"type": policy, "resources": [{"name": name, "weight": weight} for name, weight in weights if weight]}
    profile = {
        "schedulerName": "default-scheduler",
        # The scores that stay on act only on preferences that a pod or a node states.
        "plugins": {
            "multiPoint": {"disabled": [{"name": "NodeResourcesBalancedAllocation"}, {"name": "ImageLocality"}]}
        },
        "pluginConfig": [
            {"name": "NodeResourcesFit", "args": {"scoringStrategy": strategy}},
            {"name": "PodTopologySpread", "args": {"defaultingType": "List"}},
        ],
    }
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "percentageOfNodesToScore": 100,
        "profiles": [profile],
    }
    return yaml.safe_dump(config, sort_keys=False)
