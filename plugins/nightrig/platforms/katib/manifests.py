"""Read Experiments, refuse those that cannot work, and cut them down to a test."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from nightrig import paths
from nightrig.errors import NotApplicable, SetupError, did_you_mean
from nightrig.kube import manifests, objects
from nightrig.kube.manifests import Manifest, templates
from nightrig.kube.objects import Object
from nightrig.kube.waits import pulls
from nightrig.platforms.katib import config
from nightrig.platforms.katib.spec import EXPERIMENT

_MAX_EXPERIMENTS = 100
_MAX_NAME = 40
_RESUMED_BY_NAME = ("long-running-resume", "from-volume-resume")
_KEEP_THEIR_BUDGET = ("hyperband", "darts")  # Hyperband validates its own parallelism, and DARTS runs one trial.
# The whole argument, and not a part of another. It is sought in JSON, where a line may begin after `\n`.
_BATCH_SIZE = re.compile(r"(?:(?<![\w-])|(?<=\\[nt]))--batch-size=64(?![\w.,$-])")
_THREADS = "OMP_NUM_THREADS"
_GOAL, _EARLY_STOPPING = "goal", "early-stopping"
_POD_SECURITY = "pod-security.kubernetes.io/enforce"


def experiments(params: Mapping[str, Any], suffix: str) -> list[dict[str, Any]]:
    """Return for each Experiment its name as the user knows it, the manifest to submit, and whether to resume it."""
    annotations = params["trial_pod_annotations"] or {}
    if problem := next(templates.annotation_problems(annotations), None):
        raise SetupError(f"trial_pod_annotations {problem}")
    planned: dict[str, dict[str, Any]] = {}
    for each in _read(params):
        name = objects.name(each.body)
        body = _prepared(each, annotations)
        # Suggestions find Trials by the Experiment's name, in all namespaces.
        body["metadata"]["name"] = f"{name[: _MAX_NAME - len(suffix) - 1].rstrip('-')}-{suffix}"
        if objects.name(body) in planned:
            raise SetupError(f"{each.place}: another Experiment's name is the same or begins alike. Rename one.")
        planned[objects.name(body)] = {
            "name": name,
            "manifest": body,
            "resume": params["resume_all"] or name in _RESUMED_BY_NAME,
        }
    return list(planned.values())


def extras(params: Mapping[str, Any], suffix: str) -> list[dict[str, Any]]:
    """Return the name and the manifest of each small bundled Experiment that the params ask for."""
    planned, own = [], {objects.name(each.body) for each in _read(params)}
    for name, each in _read_extras(params).items():
        if name in own:
            raise SetupError(f"Experiment/{name} has the name of the one that early_stopping adds. Rename yours.")
        body = _prepared(each, {})
        body["metadata"]["name"] = f"{name}-{suffix}"
        planned.append({"name": name, "manifest": body})
    return planned


def goal_experiment(extras: Sequence[Object]) -> Object:
    """Return the bundled Experiment that reaches its goal."""
    if not (manifest := _find(extras, _GOAL)):
        raise NotApplicable("your own Experiments run in place of the bundled ones")
    return manifest


def early_stopping_experiment(
    extras: Sequence[Object],
    params: Mapping[str, Any],
    namespace: str,
    get: Callable[..., Any],
    apply_profile: Callable[[Object], Object],
) -> Object:
    """Return the bundled Experiment that has a trial stopped. Unless the param insists, the cluster must suit it."""
    if params.get("early_stopping") is False:
        raise NotApplicable("the param early_stopping is false")
    if not (manifest := _find(extras, _EARLY_STOPPING)):
        raise NotApplicable("beside your own Experiments, the bundled one runs only with the param early_stopping")
    if params.get("early_stopping"):
        return manifest
    if (offered := config.read_algorithms(get)) is None:
        raise NotApplicable(
            "the ConfigMap katib-config cannot be read. If the cluster has early stopping, set the param early_stopping"
        )
    if (wanted := manifest["spec"]["earlyStopping"]["algorithmName"]) not in offered.early_stopping:
        raise NotApplicable(f"this cluster's Katib has no early-stopping algorithm {wanted}")
    if objects.get_in(get(f"namespace/{namespace}"), "metadata", "labels", _POD_SECURITY) == "restricted":
        raise NotApplicable("Pod Security restricted refuses Katib's early-stopping container")
    if reason := _why_unpullable(offered.early_stopping[wanted], apply_profile):
        raise NotApplicable(f"{reason}. If the image can be pulled all the same, set the param early_stopping")
    return manifest


def algorithms(params: Mapping[str, Any], get: Callable[..., Any]) -> list[str]:
    """Return the cluster's algorithms, or none if we may not read them. Refuse an Experiment that uses another."""
    if (offered := config.read_algorithms(get)) is None:
        return []
    insisted_on = _read_extras(params).values() if params.get("early_stopping") else []
    for each in (*_read(params), *insisted_on):
        spec = each.body["spec"]
        _require_offered(each, "algorithm", spec["algorithm"]["algorithmName"], offered.search)
        if stopping := spec.get("earlyStopping"):
            _require_offered(each, "early-stopping algorithm", stopping["algorithmName"], [*offered.early_stopping])
    return [*offered.search, *offered.early_stopping]


def pods_of(submitted: Object) -> pulls.Pods:
    """Return the pods of the Experiment's trials and of its Suggestion, which Katib names after it."""
    return pulls.Pods.of(submitted, rf"{re.escape(objects.name(submitted))}-.+")


def _read(params: Mapping[str, Any]) -> list[Manifest]:
    bundled = paths.include() / "manifests"
    path = paths.user_file(params["experiments"], bundled) if params["experiments"] else bundled / "katib_e2e"
    found = manifests.load(path)
    if len(found) > _MAX_EXPERIMENTS:
        raise SetupError(f"{path} holds over {_MAX_EXPERIMENTS} objects. Split them over several runs.")
    for each in found:
        if problem := next(_problems(each.body), None):
            raise SetupError(f"{each.place}: {objects.title(each.body)} {problem}")
    return found


def _read_extras(params: Mapping[str, Any]) -> dict[str, Manifest]:
    is_bundled, stopping = not params["experiments"], params.get("early_stopping")
    wanted = {_GOAL: is_bundled, _EARLY_STOPPING: is_bundled if stopping is None else stopping}
    folder = paths.include() / "manifests/katib_extras"
    return {name: manifests.load(folder / f"{name}.yaml")[0] for name, is_wanted in wanted.items() if is_wanted}


def _find(extras: Sequence[Object], name: str) -> Object | None:
    return next((each["manifest"] for each in extras if each["name"] == name), None)


def _why_unpullable(image: str, apply_profile: Callable[[Object], Object]) -> str:
    """Return what the profile says that a pod needs to pull the early-stopping image, and Katib's pod lacks, or ""."""
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": _EARLY_STOPPING}}
    at_site = apply_profile(pod | {"spec": {"containers": [{"name": _EARLY_STOPPING, "image": image}]}})["spec"]
    if (mirrored := at_site["containers"][0]["image"]) != image:
        return f"katib-config names the early-stopping image {image}, which the profile would pull as {mirrored}"
    if at_site.get("imagePullSecrets"):
        return "the profile has pull_secrets, and Katib runs early stopping under a new service account that has none"
    return ""


def _require_offered(manifest: Manifest, what: str, wanted: str, offered: Sequence[str]) -> None:
    if wanted not in offered:
        instead = f"Use one of {', '.join(offered)}" if offered else "Do without early stopping"
        raise SetupError(
            f"{manifest.place}: this cluster's Katib has no {what} {wanted!r}.{did_you_mean(wanted, offered)} "
            f"{instead}, or add it to the ConfigMap katib-config."
        )


def _problems(body: Object) -> Iterator[str]:
    """Yield what is wrong with an Experiment. Take only the first, since each test assumes the earlier ones."""
    if objects.group_kind(body) != EXPERIMENT:
        yield "is not a Katib Experiment. Keep other objects out of this file or folder."
    if not re.fullmatch(r"[a-z]([-a-z0-9]*[a-z0-9])?", objects.name(body)):
        yield "has a name that Katib refuses. Use lower-case letters, digits and '-', and begin with a letter."
    if not objects.get_in(body, "spec", "objective", "objectiveMetricName"):
        yield "has no objective. Add spec.objective, with a type and an objectiveMetricName."
    if body["spec"]["objective"].get("type") not in ("minimize", "maximize"):
        yield "has no valid spec.objective.type. Set it to minimize or maximize."
    if not isinstance(objects.get_in(body, "spec", "algorithm", "algorithmName"), str):
        yield "has no algorithm. Add spec.algorithm.algorithmName."
    stopping = body["spec"].get("earlyStopping")
    if stopping is not None and not isinstance(objects.get_in(stopping, "algorithmName"), str):
        yield "has no early-stopping algorithm. Add spec.earlyStopping.algorithmName, or remove spec.earlyStopping."
    primary = objects.get_in(body, "spec", "trialTemplate", "primaryContainerName")
    if not primary:
        yield "has no spec.trialTemplate.primaryContainerName. Name the container that reports the metrics."
    names = _container_names(objects.get_in(body, "spec", "trialTemplate", "trialSpec"))
    if names and primary not in names and not any("${" in name for name in names):
        yield f"has the primaryContainerName {primary!r}, which no container has. Use one of: {', '.join(names)}."


def _container_names(trial: Any) -> list[str]:
    """Return the names of a trial's containers. A Workflow or a TrainJob names them elsewhere, and yields none."""
    spec = objects.get_in(trial, "spec")
    if not isinstance(spec, dict):
        return []
    replicas = [role for key, roles in spec.items() if key.endswith("ReplicaSpecs") for role in (roles or {}).values()]
    pods = [objects.get_in(each, "template", "spec", "containers") for each in (spec, *replicas)]
    names = [objects.get_in(each, "name") for containers in pods if isinstance(containers, list) for each in containers]
    return list(dict.fromkeys(map(str, names)))


def _prepared(manifest: Manifest, annotations: Mapping[str, str]) -> Object:
    body: Object = json.loads(_BATCH_SIZE.sub("--num-epochs=2", json.dumps(manifest.body)))
    body.pop("status", None)
    body["metadata"].pop("namespace", None)
    spec, is_random = body["spec"], objects.name(body) == "random"
    if spec["algorithm"]["algorithmName"] not in _KEEP_THEIR_BUDGET:
        spec |= {"maxTrialCount": 2 + is_random, "parallelTrialCount": 1 + is_random, "maxFailedTrialCount": 0}
    spec["trialTemplate"].setdefault("retain", True)  # Or a failed trial's log would be gone before we read it.
    trial = spec["trialTemplate"].get("trialSpec")
    is_job = objects.get_in(trial, "kind") == "Job" and isinstance(objects.get_in(trial, "spec", "template"), dict)
    if is_job:
        trial["spec"].setdefault("backoffLimit", 0)  # The default takes eleven minutes to give up.
        _limit_threads(trial, spec["trialTemplate"]["primaryContainerName"])
    if is_random and annotations:
        if not is_job:
            raise SetupError(f"{manifest.place}: trial pod annotations need a trialSpec of kind Job. Leave them out.")
        metadata = trial["spec"]["template"].get("metadata") or {}
        merged = {**(metadata.get("annotations") or {}), **annotations}
        trial["spec"]["template"]["metadata"] = {**metadata, "annotations": merged}
    return body


def _limit_threads(job: Object, container_name: str) -> None:
    """Set OMP_NUM_THREADS to the container's CPU limit, rounded up, unless the container may set it itself.

    Otherwise torch starts a thread for each core of the node, and on a large one they spend the limit spinning.
    """
    containers = objects.get_in(job, "spec", "template", "spec", "containers")
    if not isinstance(containers, list):
        return
    for container in (each for each in containers if objects.get_in(each, "name") == container_name):
        env, has_limit = container.get("env") or [], objects.get_in(container, "resources", "limits", "cpu")
        if not has_limit or container.get("envFrom") or not isinstance(env, list):
            continue
        if all(objects.get_in(each, "name") != _THREADS for each in env):
            container["env"] = [*env, {"name": _THREADS, "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}]
