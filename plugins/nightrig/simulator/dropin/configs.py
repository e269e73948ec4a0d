"""The cluster config and the scheduler config, byte for byte as the paper's script writes and names them."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any

import yaml

from nightrig import yamlfile
from nightrig.errors import SetupError
from nightrig.simulator.dropin.experiment import Experiment
from nightrig.simulator.inputs.fields import Field
from nightrig.simulator.inputs.manifests import HELM_REFUSAL
from nightrig.simulator.policies import POLICIES
from nightrig.simulator.settings import Settings, check_choice

_GPU_SHARE = "Open-Gpu-Share"
_BY_PLUGIN = {policy.plugin: name for name, policy in POLICIES.items()}
_STOCK_SCORES = (
    "ImageLocality",
    "NodeAffinity",
    "PodTopologySpread",
    "TaintToleration",
    "NodeResourcesBalancedAllocation",
    "InterPodAffinity",
    "NodeResourcesLeastAllocated",
    "NodePreferAvoidPods",
)
# Where each setting stands under `spec.customConfig`.
_SETTINGS = {
    "shuffle": ("shufflePod",),
    "tune": ("workloadTuningConfig", "ratio"),
    "seed": ("workloadTuningConfig", "seed"),
    "inflation": ("workloadInflationConfig", "ratio"),
    "inflation_seed": ("workloadInflationConfig", "seed"),
    "deschedule_ratio": ("descheduleConfig", "ratio"),
    "deschedule": ("descheduleConfig", "policy"),
    "typical_cpu_pods": ("typicalPodsConfig", "isInvolvedCpuPods"),
    "popularity_threshold": ("typicalPodsConfig", "podPopularityThreshold"),
    "increase_step": ("typicalPodsConfig", "podIncreaseStep"),
    "gpu_weight": ("typicalPodsConfig", "gpuResWeight"),
}


def cluster_config(experiment: Experiment) -> tuple[str, str]:
    """The file's name and content."""
    settings = experiment.settings
    custom: dict[str, Any] = {
        "newWorkloadConfig": experiment.new_workload,
        "exportConfig": {
            "podSnapshotYamlFilePrefix": experiment.pod_snapshots,
            "nodeSnapshotCSVFilePrefix": experiment.node_snapshots,
        },
    }
    for name, (*section, key) in _SETTINGS.items():
        if (value := getattr(settings, name)) is not None:
            (custom.setdefault(section[0], {}) if section else custom)[key] = value
    spec = {
        "appList": [{"name": name, "path": path} for name, path in experiment.apps] or None,
        "cluster": {"customConfig": experiment.cluster},
        "customConfig": custom,
        "newNode": experiment.new_node,
    }
    parts = [
        f"cc_ow{_short(experiment.cluster)}",
        experiment.new_workload and f"nw{_short(experiment.new_workload)}",
        f"dr{settings.deschedule_ratio:.1f}",
        settings.deschedule and f"dp{settings.deschedule}",
        experiment.pod_snapshots and "pe",
        f"tn{settings.tune:.1f}_ts{settings.seed}_if{settings.inflation:.1f}",
    ]
    metadata = {"name": experiment.name}
    return _named(parts, {"apiVersion": "simon/v1alpha1", "kind": "Config", "metadata": metadata, "spec": spec})


def scheduler_config(settings: Settings) -> tuple[str, str]:
    """The file's name and content."""
    weights = {POLICIES[name].plugin: weight for name, weight in settings.enabled.items()}
    methods = {"dimExtMethod": settings.dim_ext, "normMethod": settings.norm}
    random = POLICIES["Random"].plugin
    known = [policy.plugin for policy in POLICIES.values() if policy.paper_label or policy.plugin in weights]
    profile = {
        "schedulerName": "simon-scheduler",
        "pluginConfig": [
            *({"name": plugin, "args": dict(methods)} for plugin in weights),
            {"name": _GPU_SHARE, "args": methods | {"gpuSelMethod": settings.device_rule}},
        ],
        "plugins": {
            "filter": {"enabled": _plugins(_GPU_SHARE)},
            "preScore": {"disabled": _plugins(random), "enabled": _plugins(random) if random in weights else None},
            "score": {
                "disabled": _plugins(*known, *_STOCK_SCORES),
                "enabled": [{"name": plugin, "weight": weight} for plugin, weight in weights.items()],
            },
            "reserve": {"enabled": _plugins(_GPU_SHARE)},
            "bind": {"disabled": _plugins("DefaultBinder"), "enabled": _plugins("Simon")},
        },
    }
    policies = (f"{name}{weight}" for name, weight in settings.enabled.items())
    return _named(
        ["sc", *policies, f"de{settings.dim_ext}_gs{settings.device_rule}"],
        {
            "apiVersion": "kubescheduler.config.k8s.io/v1beta1",
            "kind": "KubeSchedulerConfiguration",
            "percentageOfNodesToScore": 100,
            "profiles": [profile],
        },
    )


def read(cluster_file: Path, scheduler_file: Path) -> Experiment:
    config = _document(cluster_file, "Config")
    spec, custom = config["spec"], config["spec"]["customConfig"]
    if not spec["cluster"]["customConfig"].text():
        raise spec["cluster"].error("spec.cluster.customConfig is missing; give the folder of nodes and pods")
    settings = _read_scheduler(_document(scheduler_file, "KubeSchedulerConfiguration"))
    for name, (*section, key) in _SETTINGS.items():
        field = (custom[section[0]] if section else custom)[key]
        if field.text():
            settings = field.check(dataclasses.replace, settings, **{name: field.value})
    for app in spec["appList"].items():
        if app["chart"].flag():
            raise app["chart"].error(HELM_REFUSAL)
        if not app["path"].text():
            raise app.error("the app has no path; give its folder of manifests")
    return Experiment(
        settings=settings,
        cluster=spec["cluster"]["customConfig"].text(),
        new_workload=custom["newWorkloadConfig"].text() or None,
        apps=tuple((app["name"].text(), app["path"].text()) for app in spec["appList"].items()),
        pod_snapshots=custom["exportConfig"]["podSnapshotYamlFilePrefix"].text() or None,
        node_snapshots=custom["exportConfig"]["nodeSnapshotCSVFilePrefix"].text() or None,
        name=config["metadata"]["name"].text(),
        new_node=spec["newNode"].text(),
    )


def _read_scheduler(config: Field) -> Settings:
    profiles = list(config["profiles"].items())
    if len(profiles) != 1:
        raise config["profiles"].error(f"there are {len(profiles)} profiles; give exactly one")
    if config["percentageOfNodesToScore"].integer(100) != 100:
        raise config["percentageOfNodesToScore"].error("the simulator scores every node; write 100")
    weights = {}
    for plugin in profiles[0]["plugins"]["score"]["enabled"].items():
        plugin.check(check_choice, "score plugin", plugin["name"].text(), _BY_PLUGIN)
        weights[_BY_PLUGIN[plugin["name"].text()]] = plugin["weight"].count(default=1)
    args = {entry["name"].text(): entry["args"] for entry in profiles[0]["pluginConfig"].items()}
    gpu_share = args.get(_GPU_SHARE, Field(config.document, None))
    methods = args.get(POLICIES["DotProd"].plugin, gpu_share)
    return profiles[0].check(
        Settings,
        weights=weights,
        gpu_sel=gpu_share["gpuSelMethod"].text(Settings.gpu_sel),
        policy_overrides_gpu_sel=False,
        dim_ext=methods["dimExtMethod"].text(Settings.dim_ext),
        norm=methods["normMethod"].text(Settings.norm),
    )


def _document(path: Path, kind: str) -> Field:
    documents = [Field(document, document.value) for document in yamlfile.read(path)]
    if [document["kind"].text() for document in documents] != [kind]:
        raise SetupError(f"{path}:1: expected one document of kind {kind}; check the path and the order of the files")
    return documents[0]


def _named(parts: list[str | None], config: dict[str, Any]) -> tuple[str, str]:
    content = yaml.safe_dump(config)
    digest = hashlib.md5(content.encode(), usedforsecurity=False).hexdigest()
    return "_".join(filter(None, [*parts, f"md{digest[:4]}.yaml"])), content


def _plugins(*names: str) -> list[dict[str, str]]:
    return [{"name": name} for name in names]


def _short(path: str) -> str:
    for separator in "/-_":
        path = path.rpartition(separator)[2]
    return path.partition(".yaml")[0][-12:]
