"""A simulator of GPU-sharing schedulers that gives the placements of the FGD paper (USENIX ATC'23).

>>> from nightrig.simulator import Settings, simulate
>>> result = simulate("nodes.csv", "pods.csv", Settings(weights={"FGD": 1000}, tune=1.3, shuffle=True))
>>> result.curves.to_pandas().plot(x="load", y="allocation")
"""

from typing import TYPE_CHECKING, Any

from nightrig.simulator.model import Node, Pod
from nightrig.simulator.settings import Settings

if TYPE_CHECKING:
    from nightrig.simulator.simulation import simulate

__all__ = ["Node", "Pod", "Settings", "simulate"]


def __getattr__(name: str) -> Any:
    if name != "simulate":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from nightrig.simulator.simulation import simulate  # Parsing a DAG must not pay for NumPy and Numba.

    return simulate
