"""Find a job's pods, even if it has already ended and removed them."""

import itertools
from collections.abc import Callable, Collection, Mapping
from typing import Any

from nightrig.kube import objects, pod_history
from nightrig.kube.api.errors import HistoryLost
from nightrig.kube.api.kinds import POD, Target
from nightrig.kube.objects import Object
from nightrig.operators.resources import ResourceOperator
from nightrig.runtime.attempt import Attempt


class PodHistoryOperator(ResourceOperator):
    """Collect the pods that `resource` controls or has controlled. It judges nothing.

    The output has the `pods`, each as it last was, and `is_history_lost` if some may have existed unseen.

    :param labels: takes the resource, and returns its pods' label selector.
    :param names: takes the resource, and returns the names of the pods to look for.
    """

    def __init__(
        self, *, labels: Callable[[Object], str], names: Callable[[Object], Collection[str]], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.labels = labels
        self.names = names

    def describe(self, params: Mapping[str, Any]) -> str:
        return f"Collects the pods of {self._describe_resource()}, even those that are gone, for later tasks to judge."

    def perform(self, attempt: Attempt) -> Any:
        cluster, (given,) = attempt.run.cluster, self._get_objects(attempt)
        labels, wanted = self.labels(given), set(self.names(given))
        present = list(cluster.iter_objects(Target(POD, objects.namespace(given), labels=labels)))
        owner = next(cluster.iter_objects(Target.of(cluster.kinds.of(given), given)), given)
        found: dict[str, Object] = {}
        is_history_lost = False
        try:
            for pods in itertools.chain([present], pod_history.pods_over_time(cluster, owner, labels)):
                live = [each for each in pods if objects.is_controlled_by(each, owner)]
                found = {objects.name(each): each for each in live if not objects.is_terminating(each)} | found
                if wanted <= found.keys():
                    break
        except HistoryLost:
            is_history_lost = True
        attempt.step.summary = f"Saw {len(found)} pods of {objects.title(owner)}."
        return {"pods": list(found.values()), "is_history_lost": is_history_lost}
