"""Whether a pod is the one that was asked for. Its log proves nothing if something else ran in it."""

from nightrig.errors import CheckFailed
from nightrig.kube import evidence, objects
from nightrig.kube.objects import Object

_NAME_KEYS = {"secret": "secretName", "configMap": "name"}


def insist_on_our_program(pod: Object, submitted: Object) -> None:
    """Admission may add sidecars, mirror the image, or put a program of its own in front of the command."""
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
            insist_on_mount(pod, "configMap", name)


def end_of(log: str, lines: int = 8) -> str:
    return "\n".join(evidence.shorten_middle(line, 300) for line in log.splitlines()[-lines:])


def insist_on_mount(pod: Object, kind: str, name: str) -> None:
    """`kind` is `secret` or `configMap`."""
    sources = {each["name"]: objects.get_in(each, kind, _NAME_KEYS[kind]) for each in pod["spec"].get("volumes", [])}
    if name not in sources.values():
        others = list(filter(None, sources.values()))
        raise CheckFailed(f"{objects.title(pod)} has no {kind} volume for {name}.", last_seen=str(others))
    mounts = [mount for each in pod["spec"]["containers"] for mount in each.get("volumeMounts", [])]
    if not any(sources.get(each["name"]) == name for each in mounts):
        raise CheckFailed(f"{objects.title(pod)} has a {kind} volume for {name}, but no container mounts it.")
