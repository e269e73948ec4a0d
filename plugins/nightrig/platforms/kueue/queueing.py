"""Jobs that a queue admits."""

from collections.abc import Callable

from nightrig.errors import NotApplicable
from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.profiles.model import QUEUE_LABEL

_CURE = f"To enable it, run without the label {QUEUE_LABEL}, in a namespace that Kueue does not manage."


def is_ours_to_suspend(job: Object, served: Callable[[str], str | None]) -> str:
    """Kueue would undo our patch. It suspends each job that it takes as it is created; a label alone proves nothing."""
    if objects.get_in(job, "spec", "runPolicy", "suspend") and served("LocalQueue.kueue.x-k8s.io"):
        if queue := objects.get_in(job, "metadata", "labels", QUEUE_LABEL):
            raise NotApplicable(f"Kueue owns the suspension of a job in the queue {queue}. {_CURE}")
        raise NotApplicable(f"Kueue owns the job's suspension: it came back from admission suspended. {_CURE}")
    return "No queue owns the job's suspension."
