"""Judge whether Kueue manages a job."""

from collections.abc import Callable

from nightrig.errors import NotApplicable
from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.platforms.kueue.spec import LOCAL_QUEUE, QUEUE_LABEL


def is_not_queued(job: Object, served: Callable[[str], str | None]) -> str:
    """Raise `NotApplicable` if Kueue suspended the new job, and so would undo a patch. A label alone proves nothing."""
    if objects.get_in(job, "spec", "runPolicy", "suspend") and served(LOCAL_QUEUE):
        fix = f"To enable it, run without the label {QUEUE_LABEL}, in a namespace that Kueue does not manage."
        if queue := objects.get_in(job, "metadata", "labels", QUEUE_LABEL):
            raise NotApplicable(f"Kueue owns the suspension of a job in the queue {queue}. {fix}")
        raise NotApplicable(f"Kueue owns the job's suspension: it came back from admission suspended. {fix}")
    return "No queue owns the job's suspension."
