"""Judge an MPIJob and the parts that the operator creates for it.

A gated job moves only when the scenario sets a pod's phase, so its state is known exactly. A real job may be over
before a check begins, so its checks take its workers from the history, and hold for any valid spec.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from nightrig.errors import CheckFailed, Inconclusive
from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.kube.waits import rejections
from nightrig.kube.waits.conditions import described_as
from nightrig.platforms import workloads
from nightrig.platforms.mpi import manifests
from nightrig.reports.exhibits import Passed, Table, Text

_JOB_LABEL, _ROLE_LABEL = "training.kubeflow.org/job-name", "training.kubeflow.org/job-role"
_SSH_KEYS = ("ssh-privatekey", "ssh-publickey")
_PI_TOLERANCE = 0.01  # Many times the sampling error of the example program.
_SHOWN_LINES = 20


def role_selector(name: str, role: str) -> str:
    """Return the label selector of a job's `launcher` or `worker` pods."""
    return f"{_JOB_LABEL}={name},{_ROLE_LABEL}={role}"


def job_selector(job: Object) -> str:
    """Return the job's labels, as a selector for its pods."""
    return f"{_JOB_LABEL}={objects.name(job)}"


def worker_selector(job: Object) -> str:
    return role_selector(objects.name(job), "worker")


def worker_names(job: Object) -> list[str]:
    count = objects.get_in(job, "spec", "mpiReplicaSpecs", "Worker", "replicas") or 0
    return [f"{objects.name(job)}-worker-{index}" for index in range(count)]


def replica_counts(*, launcher: Mapping[str, int] | None = None, worker: Mapping[str, int] | None = None) -> str:
    """Return a CEL condition on `replicaStatuses`, in which counters that are zero are absent."""
    statuses = {"Launcher": launcher, "Worker": worker}
    return " && ".join(f"self.status.replicaStatuses.{role} == {dict(each or {})}" for role, each in statuses.items())


def gated_parts(name: str) -> list[str]:
    """Return what the operator creates for a gated job, which has two workers."""
    return [*_shared_parts(name), f"Job/{name}-launcher", f"Pod/{name}-worker-0", f"Pod/{name}-worker-1"]


def gated_job_owns_its_parts(job: Object, dependants: Sequence[Object]) -> str:
    """Require that the job controls its Service, ConfigMap, Secret, launcher and workers."""
    name = objects.name(job)
    _require_headless(_controlled_parts(job, dependants, gated_parts(name))[f"Service/{name}"])
    return f"{objects.title(job)} controls {', '.join(gated_parts(name))}."


def gated_job_is_wired(job: Object, dependants: Sequence[Object]) -> str:
    """Require a launcher and two workers that are wired to the job's Service, SSH keys and hostfile."""
    parts = _controlled_parts(job, dependants, _shared_parts(objects.name(job)))
    pods = [each for each in dependants if each["kind"] == "Pod" and not objects.is_terminating(each)]
    roles = sorted(_role(pod) for pod in pods)
    if roles != ["launcher", "worker", "worker"]:
        raise CheckFailed("The job has the wrong pods.", expected="a launcher and two workers", last_seen=str(roles))
    return _require_wiring(job, parts, pods)


def lost_only_its_workers(job: Object, dependants: Sequence[Object]) -> str:
    """Require that the workers are gone, and that the job's other parts remain."""
    # The wait for the workers goes by their labels, which can be lost.
    if left := [objects.title(each) for each in dependants if objects.title(each) in _workers(job)]:
        raise CheckFailed(f"{objects.title(job)} has ended, but still has {', '.join(left)}.")
    return _require_lasting_parts(job, dependants)


@described_as("its reason is that of the job's Failed condition")
def has_the_jobs_reason(event: Object, job: Object) -> bool:
    failed = objects.condition(job, "Failed") or {}
    return objects.is_true(job, "Failed") and event["reason"] == failed["reason"]


def suspend_was_undone(job: Object) -> bool:
    return _fail_unless_suspend_is(job, wanted=True)


def resume_was_undone(job: Object) -> bool:
    return _fail_unless_suspend_is(job, wanted=False)


@described_as("status.replicaStatuses, which the operator writes once it has created the job's parts")
def is_set_up(job: Object) -> bool:
    return bool(job["status"]["replicaStatuses"])


@described_as("not suspended, as it is once a queue has admitted it")
def has_started(job: Object) -> bool:
    return not (objects.get_in(job, "spec", "runPolicy", "suspend") or objects.is_true(job, "Suspended"))


def has_been_rejected(event: Object, submitted: Any) -> bool:
    """Raise `CheckFailed` if the event says that the operator will never set the job up."""
    job = manifests.job_among(submitted)
    if objects.get_in(event, "involvedObject", "uid") != objects.uid(job):
        return False
    if event.get("reason") == "ValidationError":
        raise rejections.failure(f"The operator refuses {objects.title(job)}.", event)
    return rejections.has_been_rejected(event, manifests.pods_of(job).model_dump())


def owns_its_parts(
    job: Object, dependants: Sequence[Object], get: Callable[..., Any], workers: Object | None = None
) -> str:
    """Require each part that the spec asks for. `workers` is the output of a `PodHistoryOperator`."""
    name = objects.name(job)
    now = get(f"{objects.group_kind(job)}/{name}") or job  # Read after the dependants, so it accounts for them.
    is_idle = any(objects.is_true(each, state) for each in (job, now) for state in ("Succeeded", "Failed", "Suspended"))
    wanted = _shared_parts(name)
    if job["spec"].get("launcherCreationPolicy") != "WaitForWorkersReady":
        wanted.append(f"Job/{name}-launcher")
    known = [*(workers["pods"] if workers and is_idle else []), *dependants]
    is_history_lost = is_idle and workers and workers["is_history_lost"]
    parts = _controlled_parts(job, known, wanted + ([] if is_history_lost else _workers(job)))
    _require_headless(parts[f"Service/{name}"])
    pods = {title for title, each in parts.items() if each["kind"] == "Pod"}
    if surplus := sorted(pods - set(_workers(job))):
        raise CheckFailed(f"{objects.title(job)} has workers that it did not ask for: {', '.join(surplus)}.")
    summary = f"{objects.title(job)} controls {', '.join(wanted)}"
    if not _workers(job):
        return f"{summary}. It asks for no workers."
    if unseen := [each for each in _workers(job) if each not in pods]:
        _require_events_of(unseen, job, get("events"))
        return f"{summary}. Its {len(_workers(job))} worker pods are gone, and are known only by their events."
    return f"{summary}, and {len(pods)} worker pods."


def is_wired(job: Object, dependants: Sequence[Object], workers: Object | None = None) -> str:
    """Judge the job's pods, and the launcher Job's template, since the launcher may have no pod yet."""
    parts = _controlled_parts(job, dependants, _shared_parts(objects.name(job)))
    known = [*(workers["pods"] if workers else []), *dependants]
    pods = {objects.title(each): each for each in known if each["kind"] == "Pod"}
    templates = [_template_of(each) for each in parts.values() if each["kind"] == "Job"]
    summary = _require_wiring(job, parts, [*pods.values(), *templates])
    unseen = set(_workers(job)) - pods.keys()
    return summary + (f" {len(unseen)} of its workers were not seen, and so not checked." if unseen else "")


def launcher_completed(job: Object, dependants: Sequence[Object], logs: Mapping[str, str]) -> Passed:
    """Require a complete launcher. Only the bundled job's result is known, so other logs are just shown."""
    name = objects.name(job)
    launcher = _controlled_parts(job, dependants, [f"Job/{name}-launcher"])[f"Job/{name}-launcher"]
    if not objects.is_true(launcher, "Complete"):
        raise CheckFailed(
            "The job claims success, but its launcher is not complete.", last_seen=objects.state(launcher)
        )
    if name == manifests.BUNDLED:
        return computed_pi(job, dependants, logs)
    pods = [each for each in objects.descendants([launcher], dependants) if _phase(each) == "Succeeded"]
    ending = workloads.log_tail("".join(logs.get(objects.name(each), "") for each in pods), _SHOWN_LINES)
    log = Text(title=f"The end of the log of {objects.title(launcher)}", text=ending, verbatim=True)
    return Passed(f"{objects.title(job)} succeeded, and its launcher is complete.", [log] if ending else [])


def computed_pi(job: Object, dependants: Sequence[Object], logs: Mapping[str, str]) -> Passed:
    launchers = [each for each in dependants if each["kind"] == "Pod" and _role(each) == "launcher"]
    submitted = manifests.bundled(manifests.BUNDLED)["spec"]["mpiReplicaSpecs"]["Launcher"]["template"]["spec"]
    for pod in launchers:
        workloads.require_submitted_command(pod, submitted)
    log = "".join(logs.get(objects.name(each), "") for each in launchers)
    ending = workloads.log_tail(log) or "an empty log"
    ranks = sorted((int(rank), host.split(".")[0]) for rank, host in re.findall(r"Rank (\d+) on host (\S+)", log))
    workers = {f"{objects.name(job)}-worker-{index}" for index in range(2)}
    if [rank for rank, _ in ranks] != [0, 1] or {host for _, host in ranks} != workers:
        expected = f"one rank on each of {', '.join(sorted(workers))}"
        raise CheckFailed("The ranks did not run on both workers.", expected=expected, last_seen=ending)
    result = re.search(r"pi is approximately (\d+\.\d+)", log)
    if not result or abs(float(result[1]) - math.pi) > _PI_TOLERANCE:
        raise CheckFailed("The result is wrong.", expected=f"pi, to within {_PI_TOLERANCE}", last_seen=ending)
    rows: list[list[Any]] = [[rank, host] for rank, host in ranks]
    found = f"pi is approximately {float(result[1]):.5f}"
    table = Table(title=found, columns=["Rank", "Ran on"], rows=rows)
    return Passed(f"{found}, from one rank on each worker.", [table])


def counts_the_success(job: Object) -> str:
    """Judge the status, and not the event, since Kubernetes drops a long job's later events as spam."""
    launcher = objects.get_in(job, "status", "replicaStatuses", "Launcher") or {}
    is_over = job["status"].get("completionTime") and not (launcher.get("active") or objects.is_true(job, "Running"))
    if launcher.get("succeeded") != 1 or not is_over:
        raise CheckFailed(
            f"The status of {objects.title(job)} does not fit its success.",
            expected="one launcher that succeeded, a completionTime, and nothing running",
            last_seen=objects.state(job),
        )
    return "The job counts one launcher that succeeded, and no longer runs."


@described_as("the job's cleanPodPolicy lets it stay")
def may_stay(pod: Object, job: Object) -> bool:
    if _role(pod) != "worker" or _policy(job) == "None":
        return True
    return _policy(job) == "Running" and _phase(pod) not in ("Running", "Pending")


def follows_clean_pod_policy(job: Object, dependants: Sequence[Object]) -> str:
    """Require the workers that cleanPodPolicy keeps, and the job's other parts."""
    if _policy(job) == "None":
        _controlled_parts(job, dependants, _workers(job))
    return f"The workers follow cleanPodPolicy {_policy(job)}. {_require_lasting_parts(job, dependants)}"


def _controlled_parts(job: Object, dependants: Sequence[Object], wanted: Sequence[str]) -> dict[str, Object]:
    """Return all that the job controls, by title. Fail unless it includes the `wanted`."""
    live = [each for each in dependants if objects.is_controlled_by(each, job) and not objects.is_terminating(each)]
    found = {objects.title(each): each for each in live}
    if missing := [title for title in wanted if title not in found]:
        raise CheckFailed(
            f"{objects.title(job)} does not control {', '.join(missing)}.",
            expected=", ".join(wanted),
            last_seen=", ".join(sorted(found)) or "nothing",
        )
    return found


def _require_events_of(pods: Sequence[str], job: Object, events: Iterable[Object]) -> None:
    """Raise unless each pod had an event since the job's creation. Events outlast the API server's history."""
    ours = filter(manifests.pods_of(job).are_subject_of, events)
    known = {f"{each['involvedObject']['kind']}/{each['involvedObject']['name']}" for each in ours}
    if unknown := [each for each in pods if each not in known]:
        raise Inconclusive(
            f"Cannot tell whether {objects.title(job)} got {', '.join(unknown)}: "
            "it has ended, and the API server has dropped that part of its history."
        )


def _require_headless(service: Object) -> None:
    if (address := service["spec"].get("clusterIP")) != "None":
        raise CheckFailed(
            f"{objects.title(service)} is not headless.", expected="clusterIP None", last_seen=f"clusterIP {address}"
        )


def _require_lasting_parts(job: Object, dependants: Sequence[Object]) -> str:
    lasting = [*_shared_parts(objects.name(job)), f"Job/{objects.name(job)}-launcher"]
    live = {objects.title(each) for each in dependants if not objects.is_terminating(each)}
    if lost := [title for title in lasting if title not in live]:
        ttl = objects.get_in(job, "spec", "runPolicy", "ttlSecondsAfterFinished")
        raise CheckFailed(
            f"{objects.title(job)} has ended, and has lost {', '.join(lost)}, which should stay until it is deleted."
            + ("" if ttl is None else f" Its ttlSecondsAfterFinished is {ttl}.")
        )
    return f"Still there: {', '.join(lasting)}."


def _fail_unless_suspend_is(job: Object, *, wanted: bool) -> bool:
    if bool(objects.get_in(job, "spec", "runPolicy", "suspend")) != wanted:
        raise CheckFailed(
            f"The patch of {objects.title(job)} was undone: spec.runPolicy.suspend is {str(not wanted).lower()}. "
            "Look for a mutating admission policy or webhook, or for a queue that manages the job."
        )
    return False


def _require_wiring(job: Object, parts: Mapping[str, Object], pods: Iterable[Object]) -> str:
    """Fail unless the launcher can find its workers and log in to them. Return a summary."""
    name = objects.name(job)
    service, config, secret = (parts[title] for title in _shared_parts(name))
    for pod in pods:
        _require_selected(service, pod)
        workloads.require_mount(pod, "secret", objects.name(secret))
        if objects.name(pod).startswith(f"{name}-launcher"):
            workloads.require_mount(pod, "configMap", objects.name(config))
            _require_hostfile_variable(pod)
        else:
            _require_address(pod, name)
    if missing := [key for key in _SSH_KEYS if key not in (secret.get("data") or {})]:
        raise CheckFailed(f"{objects.title(secret)} has no {' and no '.join(missing)}.")
    hosts = _require_hostfile(job, config)
    return f"The Service selects its pods, they mount its keys, and the launcher's hostfile names its {hosts} hosts."


def _require_selected(service: Object, pod: Object) -> None:
    selector, labels = service["spec"].get("selector") or {}, objects.get_in(pod, "metadata", "labels") or {}
    if not selector or not selector.items() <= labels.items():
        message = f"{objects.title(service)} does not select {objects.title(pod)}."
        raise CheckFailed(message, expected=str(selector), last_seen=str(labels))


def _require_hostfile_variable(launcher: Object) -> None:
    """Fail unless a variable names the hostfile. The bundled job passes it as a flag, so it would not notice."""
    variables = [each for container in launcher["spec"]["containers"] for each in container.get("env") or []]
    if not any(each.get("value", "").endswith("/hostfile") for each in variables):
        raise CheckFailed(
            f"No environment variable of {objects.title(launcher)} tells MPI where the hostfile is.",
            expected="one such as OMPI_MCA_orte_default_hostfile",
            last_seen=", ".join(each["name"] for each in variables) or "no variables",
        )


def _require_address(worker: Object, service: str) -> None:
    """Fail unless the worker's hostname and subdomain give it the name that the launcher looks up."""
    address = f"{worker['spec'].get('hostname')}.{worker['spec'].get('subdomain')}"
    if address != (wanted := f"{objects.name(worker)}.{service}"):
        raise CheckFailed(
            f"{objects.title(worker)} has the wrong hostname or subdomain.", expected=wanted, last_seen=address
        )


def _require_hostfile(job: Object, config: Object) -> int:
    name, spec = objects.name(job), job["spec"]
    hosts = [f"{name}-launcher"] * bool(spec.get("runLauncherAsWorker")) + worker_names(job)
    separator = " slots=" if spec.get("mpiImplementation", "OpenMPI") == "OpenMPI" else ":"
    wanted = [f"{host}.{name}{separator}{spec.get('slotsPerWorker', 1)}" for host in hosts]
    lines = (objects.get_in(config, "data", "hostfile") or "").splitlines()
    found = [re.sub(r"^([\w-]+\.[\w-]+)[\w.-]*", r"\1", line) for line in lines]  # The cluster chooses the domain.
    if found != wanted:
        message = f"The hostfile in {objects.title(config)} is wrong."
        raise CheckFailed(message, expected=objects.brief(wanted), last_seen=objects.brief(found))
    return len(hosts)


def _shared_parts(name: str) -> list[str]:
    return [f"Service/{name}", f"ConfigMap/{name}-config", f"Secret/{name}-ssh"]


def _workers(job: Object) -> list[str]:
    return [f"Pod/{each}" for each in worker_names(job)]


def _template_of(launcher: Object) -> Object:
    template = launcher["spec"]["template"]
    return {**template, "kind": "Job", "metadata": {**template.get("metadata", {}), "name": objects.name(launcher)}}


def _policy(job: Object) -> str:
    return str(objects.get_in(job, "spec", "runPolicy", "cleanPodPolicy") or "None")


def _phase(pod: Object) -> str:
    return str(objects.get_in(pod, "status", "phase"))


def _role(pod: Object) -> str:
    return str(objects.get_in(pod, "metadata", "labels", _ROLE_LABEL))
