"""Look up the queues and priority classes that jobs name."""

import logging
import re

import numpy as np

from nightrig.errors import SetupError
from nightrig.simulator.engine.records import Array
from nightrig.simulator.inputs.csv_traces import cell_text
from nightrig.simulator.queueing.jobs import Jobs, Labels
from nightrig.simulator.queueing.queues import Queues, parse_priority
from nightrig.simulator.settings import check_choice

_NUMBER = re.compile(r"'?[-+]?\d[\d\s.,'\u2019eE+]*")
_log = logging.getLogger(__name__)


def queues_of(jobs: Jobs, queues: Queues) -> Labels:
    """Return each job's ClusterQueue, or "" if it has none. Without ClusterQueues, the names are only labels."""
    found = []
    for code, name in enumerate(jobs.queues.values):
        try:
            found.append(_cluster_queue(name, queues) if queues.cluster_queues else cell_text(name))
        except SetupError as error:
            raise jobs.error(jobs.queues.codes == code, str(error)) from None
    if queues.cluster_queues and not any(found):
        if len(queues.cluster_queues) > 1:
            choices = ", ".join(queues.cluster_queues)
            raise SetupError(f"{jobs.source}: no job names a queue; add a column `queue` with one of {choices}")
        found = list(queues.cluster_queues) * len(found)
    values, codes = np.unique(np.array(found, object), return_inverse=True)
    labels = Labels(values.tolist(), codes.astype(np.int32)[jobs.queues.codes])
    if queues.cluster_queues and "" in found:
        loose = labels.codes == 0
        _log.warning("%s", jobs.error(loose, f"no queue ({loose.sum():,} in all); such a job needs no quota"))
    return labels


def priorities_of(jobs: Jobs, queues: Queues) -> Array:
    values = []
    for code, text in enumerate(jobs.priorities.values):
        try:
            values.append(_priority(text, queues))
        except (SetupError, ValueError) as error:
            raise jobs.error(jobs.priorities.codes == code, str(error)) from None
    return np.array(values)[jobs.priorities.codes]


def _cluster_queue(name: str, queues: Queues) -> str:
    if name in queues.cluster_queues:
        return name
    local = {key: target for key, target in queues.local_queues.items() if name in (key, key.partition("/")[2])}
    if not local and not cell_text(name):
        return ""
    if not local:
        check_choice("queue", name, [*queues.cluster_queues, *queues.local_queues])
    if len(set(local.values())) > 1:
        raise SetupError(f"several LocalQueues are called {name!r}; write one of {', '.join(local)}")
    target = next(iter(local.values()))
    if target not in queues.cluster_queues:
        raise SetupError(f"the LocalQueue {name!r} leads to {target!r}, which is not in {queues.source}; add it there")
    return target


def _priority(text: str, queues: Queues) -> int:
    if text in queues.priority_classes:
        return queues.priority_classes[text]
    if not cell_text(text):
        return 0
    if not _NUMBER.fullmatch(text):
        if queues.priority_classes:
            check_choice("priority class", text, queues.priority_classes)
        raise SetupError(
            f"priority is {text!r:.60}; give a whole number, or put its WorkloadPriorityClass in the queues"
        )
    return parse_priority(text)
