"""Controllers that have started anew during a run. They look well now, and their logs show nothing of the gap."""

import contextlib
import datetime
from collections.abc import Iterator, Sequence

from nightrig.kube import objects
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.failures import ApiError
from nightrig.kube.api.kinds import POD
from nightrig.kube.evidence import Controller
from nightrig.kube.objects import Object
from nightrig.kube.targets import Target


def causes(cluster: Cluster, controllers: Sequence[Controller], since: float) -> list[str]:
    found: list[str] = []
    for each in controllers:
        for name in dict.fromkeys(log.pod for log in each.logs):
            with contextlib.suppress(ApiError):
                pods = cluster.each(Target(POD, each.place.partition("/")[0], name))
                found += [cause for pod in pods for cause in of_pod(each.name, pod, since)][:1]
    return found


def of_pod(controller: str, pod: Object, since: float) -> Iterator[str]:
    for status in objects.dig(pod, "status", "containerStatuses") or []:
        started = objects.dig(status, "state", "running", "startedAt")
        if started and datetime.datetime.fromisoformat(started).timestamp() > since:
            ended = objects.dig(status, "lastState", "terminated")
            how = f"after exit code {ended.get('exitCode')} ({ended.get('reason')})" if ended else "in a new pod"
            yield (
                f"{controller} started anew during the run, at {started}, {how}. See: kubectl --namespace "
                f"{objects.namespace(pod)} " + (f"logs --previous {objects.name(pod)}" if ended else "events")
            )
