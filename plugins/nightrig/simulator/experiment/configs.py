"""The cluster config and the scheduler config, byte for byte as the paper's script writes and names them."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any

import yaml
from pydantic import AliasPath, Field

from nightrig import yamlfile
from nightrig.errors import SetupError
from nightrig.simulator.experiment import Experiment
from nightrig.simulator.inputs import manifests
from nightrig.simulator.inputs.validation import Count, Flag, Model, Number, Place, Text, validate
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
# Where each setting is under `spec.customConfig`.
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


class _Named(Model):
    name: Text = ""


class _App(_Named):
    path: Text = ""
    chart: Flag = False


class _Export(Model):
    pods: Text = Field(default="", alias="podSnapshotYamlFilePrefix")
    nodes: Text = Field(default="", alias="nodeSnapshotCSVFilePrefix")


class _CustomConfig(Model):
    new_workload_config: Text = ""
    export_config: _Export = _Export()


class _ClusterConfig(Model):
    name: Text = Field(default="", validation_alias=AliasPath("metadata", "name"))
    cluster: Text = Field(default="", validation_alias=AliasPath("spec", "cluster", "customConfig"))
    custom: _CustomConfig = Field(default=_CustomConfig(), validation_alias=AliasPath("spec", "customConfig"))
    apps: tuple[_App, ...] | None = Field(default=None, validation_alias=AliasPath("spec", "appList"))
    new_node: Text = Field(default="", validation_alias=AliasPath("spec", "newNode"))


class _Methods(Model):
    gpu_sel_method: Text = Settings.gpu_sel
    dim_ext_method: Text = Settings.dim_ext
    norm_method: Text = Settings.norm


class _Plugin(_Named):
    weight: Count = 1


class _PluginSet(Model):
    enabled: tuple[_Plugin, ...] = ()


class _Plugins(Model):
    score: _PluginSet = _PluginSet()


class _Profile(Model):
    plugins: _Plugins = _Plugins()
    plugin_config: tuple[_Plugin, ...] = ()


class _SchedulerConfig(Model):
    profiles: tuple[_Profile, ...] = ()
    percentage_of_nodes_to_score: Number = 100


def cluster_config(experiment: Experiment) -> tuple[str, str]:
    """Return the file's name and content."""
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
    config = {"apiVersion": "simon/v1alpha1", "kind": "Config", "metadata": {"name": experiment.name}, "spec": spec}
    return _name_and_content(parts, config)


def scheduler_config(settings: Settings) -> tuple[str, str]:
    """Return the file's name and content."""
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
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1beta1",
        "kind": "KubeSchedulerConfiguration",
        "percentageOfNodesToScore": 100,
        "profiles": [profile],
    }
    policies = (f"{name}{weight}" for name, weight in settings.enabled.items())
    return _name_and_content(["sc", *policies, f"de{settings.dim_ext}_gs{settings.device_rule}"], config)


def read(cluster_file: Path, scheduler_file: Path) -> Experiment:
    document, place = _read_document(cluster_file, "Config")
    config = validate(_ClusterConfig, document, place.at)
    custom, apps, place = config.custom, config.apps or (), place.at("spec")
    if not config.cluster:
        raise place.at("cluster").error("spec.cluster.customConfig is missing; give the folder of nodes and pods")
    settings = _read_scheduler(scheduler_file)
    for name, (*section, key) in _SETTINGS.items():
        section_place = place.at("customConfig", *section)
        values = (custom.part(section[0], Model, place.at("customConfig")) if section else custom).extra
        if str(values.get(key, "")).strip():
            with section_place.at(key).in_errors():
                settings = dataclasses.replace(settings, **{name: values[key]})
    for index, app in enumerate(apps):
        if app.chart:
            raise place.at("appList", index, "chart").error(manifests.NO_HELM)
        if not app.path:
            raise place.at("appList", index).error("the app has no path; give its folder of manifests")
    return Experiment(
        settings=settings,
        cluster=config.cluster,
        new_workload=custom.new_workload_config or None,
        apps=tuple((app.name, app.path) for app in apps),
        pod_snapshots=custom.export_config.pods or None,
        node_snapshots=custom.export_config.nodes or None,
        name=config.name,
        new_node=config.new_node,
    )


def _read_scheduler(path: Path) -> Settings:
    document, place = _read_document(path, "KubeSchedulerConfiguration")
    config = validate(_SchedulerConfig, document, place.at)
    if len(config.profiles) != 1:
        raise place.at("profiles").error(f"there are {len(config.profiles)} profiles; give exactly one")
    if config.percentage_of_nodes_to_score != 100:
        raise place.at("percentageOfNodesToScore").error("the simulator scores every node; write 100")
    profile, place = config.profiles[0], place.at("profiles", 0)
    for index, plugin in enumerate(profile.plugins.score.enabled):
        with place.at("plugins", "score", "enabled", index).in_errors():
            check_choice("score plugin", plugin.name, _BY_PLUGIN)
    args = {
        plugin.name: plugin.part("args", _Methods, place.at("pluginConfig", index))
        for index, plugin in enumerate(profile.plugin_config)
        if plugin.name in (_GPU_SHARE, POLICIES["DotProd"].plugin)
    }
    gpu_share = args.get(_GPU_SHARE, _Methods())
    methods = args.get(POLICIES["DotProd"].plugin, gpu_share)
    with place.in_errors():
        return Settings(
            weights={_BY_PLUGIN[plugin.name]: plugin.weight for plugin in profile.plugins.score.enabled},
            gpu_sel=gpu_share.gpu_sel_method,
            policy_overrides_gpu_sel=False,
            dim_ext=methods.dim_ext_method,
            norm=methods.norm_method,
        )


def _read_document(path: Path, kind: str) -> tuple[Any, Place]:
    documents = [(document.value, Place(document)) for document in yamlfile.read(path)]
    if [manifests.kind_of(*document) for document in documents] != [kind]:
        raise SetupError(f"{path}:1: expected one document of kind {kind}; check the path and the order of the files")
    return documents[0]


def _name_and_content(parts: list[str | None], config: dict[str, Any]) -> tuple[str, str]:
    content = yaml.safe_dump(config)
    digest = hashlib.md5(content.encode(), usedforsecurity=False).hexdigest()
    return "_".join(filter(None, [*parts, f"md{digest[:4]}.yaml"])), content


def _plugins(*names: str) -> list[dict[str, str]]:
    return [{"name": name} for name in names]


def _short(path: str) -> str:
    for separator in "/-_":
        path = path.rpartition(separator)[2]
    return path.partition(".yaml")[0][-12:]
