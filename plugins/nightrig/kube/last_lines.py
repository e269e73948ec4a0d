"""Have the kubelet copy a crashed container's last lines into its pod's status.

A Job deletes the pods that it restarts in place as soon as it gives up, and their logs with them. No wait can be sure
to read a log in time, but a status can still be read from the API server's history.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from nightrig.kube import objects
from nightrig.kube.api.cluster import drop_cut_word
from nightrig.kube.objects import Object

_JOB_KIND = re.compile(r"\w*Job(Set)?")
_KEPT_BYTES = 2048  # The kubelet keeps so much of a log's end.


def with_last_lines(manifest: Object) -> Object:
    """Return the manifest with a `terminationMessagePolicy` on the containers whose logs would be lost."""
    body: Object = json.loads(json.dumps(manifest))
    for container in _containers(body, is_in_job=False, restarts=True, expires=False):
        container.setdefault("terminationMessagePolicy", "FallbackToLogsOnError")
    return body


def without_cut_words(obj: Object) -> Object:
    """Drop the first word of a termination message that the kubelet may have cut, as for any log. It changes `obj`."""
    for key in ("initContainerStatuses", "containerStatuses") if obj["kind"] == "Pod" else ():
        for status in objects.get_in(obj, "status", key) or []:
            for ended in (objects.get_in(status, state, "terminated") or {} for state in ("state", "lastState")):
                if len(ended.get("message", "").encode(errors="replace")) >= _KEPT_BYTES:
                    ended["message"] = drop_cut_word(ended["message"])
    return obj


def _containers(value: Any, *, is_in_job: bool, restarts: bool, expires: bool) -> Iterator[Object]:
    if isinstance(value, dict):
        is_in_job = is_in_job or ("spec" in value and bool(_JOB_KIND.fullmatch(str(value.get("kind")))))
        restarts = restarts and value.get("restartPolicy") != "Never"  # Some kinds set it beside the template.
        expires = expires or value.get("ttlSecondsAfterFinished") is not None
        pod = objects.get_in(value, "template", "spec")
        if is_in_job and isinstance(objects.get_in(pod, "containers"), list):
            if expires or (restarts and pod.get("restartPolicy") != "Never"):
                lists = [each for each in (pod["containers"], pod.get("initContainers")) if isinstance(each, list)]
                yield from (each for listed in lists for each in listed if isinstance(each, dict))
            return
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _containers(each, is_in_job=is_in_job, restarts=restarts, expires=expires)
