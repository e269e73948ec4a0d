"""Tell a slow image pull from a failed one, for the store's pod and for workers."""

import re
import time

from nightrig.errors import CheckFailed
from nightrig.kube import evidence, objects
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import EVENT, Target
from nightrig.kube.objects import Object
from nightrig.kube.waits import pulls
from nightrig.search.site import Site

PULL_SECONDS = 20 * 60
_FAILURES = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")


def has_failed(site: Site, pod: Object) -> bool:
    """Whether the pod's pull has failed so often that another attempt is unlikely to work."""
    reasons = {objects.get_in(each, "state", "waiting", "reason") for each in evidence.container_statuses(pod)}
    if reasons.isdisjoint(_FAILURES):
        return False
    events = _events(site, pod)
    try:
        return events is None or any(pulls.has_failed(each, _only(pod).model_dump()) for each in events)
    except CheckFailed:
        return True


def extended_deadline(site: Site, pod: Object, began: float, deadline: float) -> float:
    """Return the deadline plus the time that the pod has spent pulling. All times are seconds since the epoch."""
    events = _events(site, pod)
    if events is None:
        return deadline + PULL_SECONDS
    allowance = pulls.Allowance(pods=_only(pod), seconds=PULL_SECONDS)
    return pulls.extended_deadline(events, allowance, began, deadline, time.time())


def _only(pod: Object) -> pulls.Pods:
    return pulls.Pods.of(pod, re.escape(objects.name(pod)))


def _events(site: Site, pod: Object) -> list[Object] | None:
    """Return the pod's events, or None if we may not list them."""
    try:
        return list(
            site.cluster.iter_objects(Target(EVENT, site.namespace, fields=f"involvedObject.uid={objects.uid(pod)}"))
        )
    except ApiError as error:
        if error.status != 403:
            raise
        return None
