"""Helpers for checks on a workload's pods and logs."""

from nightrig.errors import CheckFailed
from nightrig.kube import evidence, objects
from nightrig.kube.objects import Object

_NAME_KEYS = {"secret": "secretName", "configMap": "name"}


def require_submitted_command(pod: Object, submitted: Object) -> None:
    """Fail unless the pod ran the submitted command. Admission may add sidecars, or prefix the command."""
    (wanted,) = submitted["containers"]
    found: Object = next((each for each in pod["spec"]["containers"] if each["name"] == wanted["name"]), {})
    words = [*found.get("command", []), *found.get("args", [])]
    if " ".join(wanted["command"]) not in " ".join(words):
        raise CheckFailed(
            f"{objects.title(pod)} did not run the command that was submitted, so its log proves nothing.",
            expected=objects.brief(wanted["command"]),
            last_seen=objects.brief(words) if found else f"no container {wanted['name']}",
        )
    for volume in submitted.get("volumes", []):
        if name := objects.get_in(volume, "configMap", "name"):
            require_mount(pod, "configMap", name)


def require_mount(pod: Object, kind: str, name: str) -> None:
    """Fail unless a container mounts the `secret` or `configMap` of this name."""
    sources = {each["name"]: objects.get_in(each, kind, _NAME_KEYS[kind]) for each in pod["spec"].get("volumes", [])}
    if name not in sources.values():
        others = list(filter(None, sources.values()))
        raise CheckFailed(f"{objects.title(pod)} has no {kind} volume for {name}.", last_seen=str(others))
    mounts = [mount for each in pod["spec"]["containers"] for mount in each.get("volumeMounts", [])]
    if not any(sources.get(each["name"]) == name for each in mounts):
        raise CheckFailed(f"{objects.title(pod)} has a {kind} volume for {name}, but no container mounts it.")


def log_tail(log: str, lines: int = 8) -> str:
    return "\n".join(evidence.shorten_middle(line, 300) for line in log.splitlines()[-lines:])
