"""A simulator of GPU-sharing schedulers that gives the placements of the FGD paper (USENIX ATC'23).

>>> from nightrig.simulator import Settings, simulate
>>> result = simulate("nodes.csv", "pods.csv", Settings(weights={"FGD": 1000}, tune=1.3, shuffle=True))
>>> result.curves.to_pandas().plot(x="load", y="allocation")

`replay` adds time and Kueue's queues:

>>> from nightrig.simulator import replay
>>> replay("nodes.csv", "jobs.csv", queues="queues.yaml").summary["wait"]["p95"]
"""

import pkgutil
from typing import TYPE_CHECKING, Any

from nightrig.simulator.model import Job, Node, Pod
from nightrig.simulator.settings import Settings

if TYPE_CHECKING:
    from nightrig.simulator.queueing.run import replay
    from nightrig.simulator.simulation import simulate

__all__ = ["Job", "Node", "Pod", "Settings", "replay", "simulate"]


def __getattr__(name: str) -> Any:
    module = {"replay": "queueing.run", "simulate": "simulation"}.get(name)
    if module is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.{module}:{name}")  # Parsing a DAG must not pay for NumPy and Numba.
