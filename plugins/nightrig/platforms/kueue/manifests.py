"""Build the run's queues and jobs, and name the objects that Kueue and the operators make of them.

A run that may create cluster-wide objects has queues of its own. Any other uses the profile's queue.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from nightrig import paths
from nightrig.errors import NotApplicable, SetupError
from nightrig.kube import manifests, objects
from nightrig.kube.api import access
from nightrig.kube.api.kinds import NotServed
from nightrig.kube.objects import Object
from nightrig.kube.waits import pulls
from nightrig.platforms.kueue.spec import GROUP, INTEGRATIONS, LOCAL_QUEUE, QUEUE_LABEL, QUEUE_RULE, VERSIONS

JOB_LABEL = "nightrig.io/job"
GANG_SIZE = 2  # Also the quota of the main queue, and the size of each integration's job.

_PRIORITY_LABEL = f"{GROUP}/priority-class"
_QUEUE_KINDS = [f"{kind}.{GROUP}" for kind in ("ClusterQueue", "LocalQueue", "ResourceFlavor", "WorkloadPriorityClass")]
_HOW_TO_GRANT = access.how_to_grant([access.rule(GROUP, ", ".join(QUEUE_RULE.resources), QUEUE_RULE.verbs)])

Params = Mapping[str, Any]
Served = Callable[[str], str | None]
MissingRules = Callable[..., list[str]]


def api_version(params: Params, served: Served) -> str:
    """Return the version of Kueue's API to speak: the param's, or else the newest that the cluster serves."""
    wanted = VERSIONS if params["api_version"] == "auto" else (params["api_version"],)
    found = [each for each in wanted if served(f"LocalQueue.{each}.{GROUP}")]
    if not found and (preferred := served(LOCAL_QUEUE)):
        fix = "Set the param api_version to auto." if wanted != VERSIONS else "This scenario knows no other version."
        raise SetupError(f"The cluster serves Kueue as {preferred}, and not as {' or '.join(wanted)}. {fix}")
    return str((found or wanted)[0])


def queues(
    params: Params,
    namespace: str,
    suffix: str,
    served: Served,
    missing_rules: MissingRules,
    profile_labels: Mapping[str, str],
) -> list[Object]:
    """Return the ConfigMap for the jobs and the run's own queues, if it may have any."""
    version, duration = api_version(params, served), _load("duration", suffix)
    if not _may_create_queues(missing_rules):
        if not profile_labels.get(QUEUE_LABEL):
            raise SetupError(
                "The connection's user may not create a queue, and no profile names one, so nothing could be checked. "
                f"Give a profile the label {QUEUE_LABEL}, or let the run make its own queue. {_HOW_TO_GRANT}"
            )
        return duration
    made = _load("common", suffix)
    for kind in INTEGRATIONS:
        if not _why_not_testable(kind, served, missing_rules):  # One pod too small, until `with_room` is applied.
            made += _queue(f"nightrig-{kind.lower()}-{suffix}", GANG_SIZE - 1, params, namespace, suffix)
    made += _queue(f"nightrig-{suffix}", GANG_SIZE, params, namespace, suffix)
    return [*duration, *({**each, "apiVersion": f"{GROUP}/{version}"} for each in made)]


def main_queue(
    created: Object | list[Object], params: Params, suffix: str, served: Served, profile_labels: Mapping[str, str]
) -> list[Any]:
    """Return the queue for plain Jobs: the run's ClusterQueue and LocalQueue, or else the profile's LocalQueue."""
    own = _named(created, f"nightrig-{suffix}", "ClusterQueue", "LocalQueue")
    return own or [f"LocalQueue.{api_version(params, served)}.{GROUP}/{profile_labels[QUEUE_LABEL]}"]


def cluster_queue_of(job: Object, created: Object | list[Object]) -> Object:
    """Return the job's ClusterQueue."""
    own = _named(created, job["metadata"]["labels"].get(QUEUE_LABEL, ""), "ClusterQueue")
    if not own:
        raise NotApplicable("The queue is the site's, and is left as it is.")
    return own[0]


def with_room(queue: Object) -> list[Object]:
    """Return the patch that gives a queue room for the whole of its job."""
    return [{"op": "replace", "path": "/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota", "value": GANG_SIZE}]


def fitting_job(params: Params, suffix: str, missing_rules: MissingRules) -> Object:
    """Return a Job of one pod, which fits in the queue."""
    is_own = _may_create_queues(missing_rules)
    return _queued(_job("fits", 1, suffix), f"nightrig-{suffix}" if is_own else "", "lesser", params, suffix)


def gang(params: Params, suffix: str, missing_rules: MissingRules) -> Object:
    """Return a Job of two pods, which needs the whole queue."""
    _require_own_queue(missing_rules)
    return _queued(_job("gang", GANG_SIZE, suffix), f"nightrig-{suffix}", "lesser", params, suffix)


def urgent_job(params: Params, suffix: str, missing_rules: MissingRules) -> Object:
    """Return a Job of one pod and a higher priority."""
    _require_own_queue(missing_rules)
    return _queued(_job("urgent", 1, suffix), f"nightrig-{suffix}", "urgent", params, suffix)


def job_of_kind(kind: str, params: Params, suffix: str, served: Served, missing_rules: MissingRules) -> Object:
    """Return a job of two pods."""
    if reason := _why_not_testable(kind, served, missing_rules):
        raise NotApplicable(reason)
    queue = f"nightrig-{kind.lower()}-{suffix}" if _may_create_queues(missing_rules) else ""
    return _queued(_load(kind.lower(), suffix)[0], queue, "lesser", params, suffix)


def training_runtime(params: Params, suffix: str, served: Served, missing_rules: MissingRules) -> Object:
    """Return the TrainJob's runtime."""
    if reason := _why_not_testable("TrainJob", served, missing_rules):
        raise NotApplicable(reason)
    return _with_resources(_load("trainingruntime", suffix)[0], params, is_own=_may_create_queues(missing_rules))


def duration_of_pods(suffix: str) -> str:
    """Return the ConfigMap that says how long new pods run."""
    return f"ConfigMap/duration-{suffix}"


def workloads(params: Params, served: Served) -> str:
    """Return the Workloads."""
    return f"Workload.{api_version(params, served)}.{GROUP}"


def workload_selector(job: Object) -> str:
    """Return the job's UID."""
    return f"{GROUP}/job-uid={objects.uid(job)}"


def pod_selector(job: Object) -> str:
    """Return the job's label."""
    return f"{JOB_LABEL}={objects.name(job)}"


def pods_of_both(job: Object, running: Object) -> str:
    """Return the label of the held job or the running one."""
    return f"{JOB_LABEL} in ({objects.name(job)},{objects.name(running)})"


def pods_of(job: Object) -> pulls.Pods:
    return pulls.Pods.of(job, rf"{re.escape(objects.name(job))}-.+")


def _may_create_queues(missing_rules: MissingRules) -> bool:
    try:
        return not missing_rules("create", *_QUEUE_KINDS)
    except NotServed as error:  # Preflight refuses the run for that, and need not say it again for each task.
        raise NotApplicable(str(error)) from None


def _require_own_queue(missing_rules: MissingRules) -> None:
    if not _may_create_queues(missing_rules):
        raise NotApplicable(
            f"It needs a queue of its own, since it would hold up or preempt other jobs in the site's. {_HOW_TO_GRANT}"
        )


def _why_not_testable(kind: str, served: Served, missing_rules: MissingRules) -> str:
    known = INTEGRATIONS[kind]
    group, _, version = known.partition("/")
    kinds = [f"{each}.{group}" for each in (kind, *(["TrainingRuntime"] if kind == "TrainJob" else []))]
    if (found := served(kinds[0])) not in (None, known) and not served(f"{kind}.{version}.{group}"):
        return f"The cluster serves {kind} as {found}, and this check is for {known}."
    try:
        rules = missing_rules("create", *kinds)
    except NotServed:
        return f"The cluster does not serve {kinds[0]}."
    return f"It needs more permissions. {access.how_to_grant(rules, 'Role or ClusterRole')}" if rules else ""


def _load(file: str, suffix: str) -> list[Object]:
    loaded = manifests.load(paths.include() / f"manifests/kueue_admission/{file}.yaml")
    return [json.loads(json.dumps(each.body).replace("-suffix", f"-{suffix}")) for each in loaded]


def _named(created: Object | list[Object], name: str, *kinds: str) -> list[Object]:
    listed = created if isinstance(created, list) else [created]
    return [each for each in listed if each["kind"] in kinds and objects.name(each) == name]


def _queue(name: str, pods: int, params: Params, namespace: str, suffix: str) -> list[Object]:
    cluster_queue, local_queue = _load("queue", suffix)
    cluster_queue["metadata"]["name"] = local_queue["metadata"]["name"] = local_queue["spec"]["clusterQueue"] = name
    cluster_queue["spec"]["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"] = namespace
    (group,) = cluster_queue["spec"]["resourceGroups"]
    quotas = group["flavors"][0]["resources"]
    quotas[0]["nominalQuota"] = str(pods)
    given = {each for part in (params["resources"] or {}).values() if isinstance(part, dict) for each in part}
    for resource in sorted(given - set(group["coveredResources"])):
        group["coveredResources"].append(resource)
        quotas.append({**quotas[-1], "name": resource})
    return [cluster_queue, local_queue]


def _job(name: str, pods: int, suffix: str) -> Object:
    (job,) = _load("job", suffix)
    job["metadata"]["name"] = job["spec"]["template"]["metadata"]["labels"][JOB_LABEL] = f"{name}-{suffix}"
    job["spec"] |= {"parallelism": pods, "completions": pods}
    return job


def _queued(job: Object, own_queue: str, priority: str, params: Params, suffix: str) -> Object:
    """Label a job for a queue of the run. Without one, the profile gives it its labels, as it does any job."""
    wrapped = [each["template"] for each in job["spec"].get("components", [])]
    if own_queue:
        for each in (job, *wrapped):
            each["metadata"]["labels"] = {QUEUE_LABEL: own_queue, _PRIORITY_LABEL: f"nightrig-{priority}-{suffix}"}
    return _with_resources(job, params, is_own=bool(own_queue))


def _with_resources(manifest: Object, params: Params, *, is_own: bool) -> Object:
    for container in _containers(manifest):
        if params["resources"]:
            container["resources"] = params["resources"]
        elif not is_own:  # What asks for no quota always fits, so Kueue neither preempts for it nor keeps it in line.
            container["resources"]["requests"] = {"cpu": "0", "memory": "0"}
    return manifest


def _containers(value: Any) -> Sequence[Object]:
    if isinstance(value, dict):
        return value.get("containers") or _containers(list(value.values()))
    return [found for each in value for found in _containers(each)] if isinstance(value, list) else []
