"""Judge what the pods of a finished job have logged: for the MNIST job, each rank's weights and accuracy."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from nightrig.errors import CheckFailed
from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.measurements import measure
from nightrig.platforms import mnist, workloads
from nightrig.platforms.trainer import checks, manifests
from nightrig.platforms.trainer.manifests import MNIST, Params
from nightrig.reports.exhibits import Passed, Table, Text

_Digest = Annotated[str, Field(pattern="^[0-9a-f]{12}$")]


class _Result(BaseModel):
    """The line that include/workloads/mnist/ddp.py prints."""

    rank: int
    nodes: int
    digits: int
    shard: _Digest
    first_weights: _Digest
    weights: _Digest
    accuracies: Annotated[list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=1)]
    seconds: FiniteFloat


def has_a_good_result(pods: Sequence[Object], name: str, logs: Mapping[str, str], params: Params) -> Passed:
    """Require of the MNIST job that its ranks trained one accurate model. Of any other job, show the logs' ends."""
    if name == MNIST:
        return _trained_together(pods, logs, params["accuracy_floor"])
    tails = {objects.title(each): workloads.log_tail(logs.get(objects.name(each), ""), lines=20) for each in pods}
    shown = [Text(title=f"The log of {pod} ends", text=tail, verbatim=True) for pod, tail in tails.items() if tail]
    return Passed(f"{', '.join(tails)} ran to success.", shown)


def _trained_together(pods: Sequence[Object], logs: Mapping[str, str], floor: float) -> Passed:
    results = sorted((_result(each, logs) for each in pods), key=lambda each: each.rank)
    table = Table(
        title="The ranks, with digests of their data and weights",
        columns=["Rank", "Digits", "Shard", "First weights", "Last weights", "Accuracy"],
        rows=[[r.rank, r.digits, r.shard, r.first_weights, r.weights, r.accuracies[-1]] for r in results],
    )
    _require_one_model(results, table)
    first = results[0]
    accuracy = first.accuracies[-1]
    measure("accuracy", accuracy, worse="lower")
    measure("training", max(each.seconds for each in results), "s")
    plot = mnist.accuracy_plot(first.accuracies, floor)
    if accuracy < floor:
        raise CheckFailed(
            f"The accuracy is {accuracy:g}, below the floor of {floor:g}.",
            last_seen=f"by epoch: {', '.join(map(str, first.accuracies[-20:]))}",
            exhibits=[table, plot],
        )
    return Passed(
        f"{len(results)} ranks trained on different digits, and ended with the same weights ({first.weights}). "
        f"The accuracy is {accuracy:g}, and the floor is {floor:g}.",
        [table, plot],
    )


def _require_one_model(results: Sequence[_Result], table: Table) -> None:
    """Equal weights prove that gradients were exchanged only if they were learned, and from different data."""
    nodes = manifests.bundled(MNIST)["spec"]["trainer"]["numNodes"]
    if [(each.rank, each.nodes) for each in results] != [(rank, nodes) for rank in range(nodes)]:
        problem = f"The pods did not train as one group of {nodes} ranks."
    elif len({each.shard for each in results}) < nodes:
        problem = "The ranks trained on the same digits, so their weights prove nothing."
    elif any(each.weights == each.first_weights for each in results):
        problem = "Training did not change the weights."
    elif len({each.weights for each in results}) > 1:
        problem = "The ranks ended with different weights."
    else:
        return
    seen = (f"rank {each.rank} of {each.nodes}: shard {each.shard}, weights {each.weights}" for each in results)
    raise CheckFailed(problem, last_seen="; ".join(seen), exhibits=[table])


def _result(pod: Object, logs: Mapping[str, str]) -> _Result:
    checks.require_our_command(pod, MNIST)
    log = logs.get(objects.name(pod), "")
    line = re.search(r"^result (.*)$", log, re.MULTILINE)
    try:
        return _Result.model_validate_json(line[1] if line else "")
    except ValidationError:
        raise CheckFailed(
            f"{objects.title(pod)} logged no result of its training.",
            expected="a line that begins with `result`, with the weights' digest and the accuracy",
            last_seen=workloads.log_tail(log) or "an empty log",
        ) from None
