"""Find the nodes to probe, and make sure that the probes could preempt nothing."""

import time
from dataclasses import replace

from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.api import access
from nightrig.kube.api.access import Permission
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import EVENT, POD, Kind, Target
from nightrig.kube.objects import Object
from nightrig.platforms.gpu import manifests, nodes
from nightrig.platforms.gpu.launcher import NODE
from nightrig.platforms.gpu.spec import CLASS_VERBS
from nightrig.platforms.kueue.spec import GROUP as KUEUE
from nightrig.platforms.surveys import Scope

_CLASS_SECONDS = 30
_PRIORITY_CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)


def require_ready(scope: Scope) -> list[Permission]:
    """Raise with all that keeps the nodes from being probed. Return the permissions that are still to be checked."""
    is_yet_to_be_made = scope.namespace == scope.owner.namespace
    problems, existing = [], replace(scope, namespace="default") if is_yet_to_be_made else scope
    for require in (find_nodes, needs_own_class):
        try:
            require(existing)
        except SetupError as error:
            problems.append(str(error))
    if problems:
        raise SetupError("\n".join(problems))
    return [Permission(POD, "log", scope.namespace, "get"), Permission(EVENT, "", scope.namespace, "list")]


def find_nodes(scope: Scope) -> tuple[list[Object], list[str]]:
    """Return the nodes to probe, and the names of those that no longer offer the resource."""
    if rules := access.missing(scope.cluster, [Permission(NODE, "", "", verb) for verb in ("get", "list")]):
        raise SetupError(f"The connection's user may not read nodes. {access.how_to_grant(rules)}")
    selector, resource = _selector(scope), scope.params["resource"]
    labels = ",".join(filter(None, [selector, "kubernetes.io/os!=windows"]))
    try:
        listed = sorted(scope.cluster.iter_objects(Target(NODE, labels=labels)), key=objects.name)
    except ApiError as error:
        if error.status != 400:
            raise
        raise SetupError(f"The param node_selector: {error}. Write it as for kubectl, as in pool=gpu.") from None
    if not listed:
        raise SetupError(f"No node has the labels {labels}. Correct the param node_selector, or the profile's.")
    if scope.params["device"] == "cpu":
        return listed, []
    if offering := [each for each in listed if nodes.offers(each, resource)]:
        return offering, [objects.name(each) for each in listed if nodes.has_withdrawn(each, resource)]
    names = {name for each in listed for name in objects.get_in(each, "status", "capacity") or {} if "/" in name}
    others = ", ".join(sorted(name for name in names if any(nodes.offers(each, name) for each in listed)))
    raise SetupError(
        f"No node{f' with the labels {selector}' * bool(selector)} offers {resource}. Install the GPUs' device plugin, "
        f"or set the param resource{f' (nodes offer {others})' * bool(others)}. "
        """To probe without GPUs, set the param device to cpu: --conf '{"device": "cpu"}'."""
    )


def needs_own_class(scope: Scope) -> bool:
    """Return whether the class that a probe would get, the profile's or the default one, lets pods preempt."""
    answer = _dry_run(scope, manifests.Pods(scope.params, scope.owner.suffix, own_class=False))
    if not (isinstance(answer, ApiError) and "PreemptionPolicy" in str(answer)):
        return False
    if rules := access.missing(scope.cluster, [Permission(_PRIORITY_CLASS, "", "", verb) for verb in CLASS_VERBS]):
        raise SetupError(
            "The probes need a PriorityClass with preemptionPolicy: Never. Name one in the profile's priority_class, "
            f"or let the run create its own. {access.how_to_grant(rules)}"
        )
    return True


def await_admission(scope: Scope, pods: manifests.Pods) -> None:
    """Wait until admission knows of a new priority class. Raise if no probe could start, or Kueue would queue it."""
    give_up, answer = time.monotonic() + _CLASS_SECONDS, _dry_run(scope, pods)
    while isinstance(answer, ApiError) and "no PriorityClass" in str(answer) and time.monotonic() < give_up:
        time.sleep(0.2)
        answer = _dry_run(scope, pods)
    if isinstance(answer, ApiError):
        if not answer.from_admission:  # That is a result of N1, and a quota may have room later.
            raise SetupError(f"The cluster refuses the probe's pod: {answer}. Correct the params or the profile.")
    elif any(each["name"].startswith(f"{KUEUE}/") for each in answer["spec"].get("schedulingGates") or []):
        raise SetupError(
            f"Kueue queues every pod in namespace {scope.namespace}, and might preempt a workload to admit a probe. "
            "Give the param namespace one that has no LocalQueue named default, or that Kueue does not manage."
        )


def _dry_run(scope: Scope, pods: manifests.Pods) -> Object | ApiError:
    """Return a probe's pod as the server would store it, or the server's refusal."""
    pod = scope.owner.mark(pods.probe("node", manifests.gpus_wanted(scope.params)))
    try:
        return dict(scope.cluster.client.json("POST", POD.path(scope.namespace), query={"dryRun": "All"}, body=pod))
    except ApiError as error:
        if error.transient and not error.from_admission:
            raise
        return error


def tailored_spec(scope: Scope) -> Object:
    """Return the spec of a probe's pod with the profile's settings."""
    return dict(scope.owner.apply_profile(manifests.Pods(scope.params, scope.owner.suffix).probe("node", 0))["spec"])


def _selector(scope: Scope) -> str:
    """Return the param's label selector together with the profile's, which every pod gets."""
    given = scope.params["node_selector"] or {}
    pairs = [
        *(tailored_spec(scope).get("nodeSelector") or {}).items(),
        *(given.items() if isinstance(given, dict) else []),
    ]
    terms = [f"{key}={str(value).lower() if isinstance(value, bool) else value}" for key, value in pairs]
    return ",".join(filter(None, [given.strip() if isinstance(given, str) else "", *terms]))
