"""Choose the pairs of nodes for all-reduces, and tell from their results which node is at fault.

A pair that fails shows nothing of either node alone. So each of the two is tried again with another node, if possible
with one that has passed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from nightrig.errors import NightrigError

_MAX_FAILURES = 3  # For one node.
_HOPELESS = 6  # So many failed pairs, and none that passed, point at the network.


@dataclass(frozen=True)
class Trial:
    """One all-reduce. `absent` names a node whose pod did not get to run, and the `error` is then that node's alone."""

    nodes: tuple[str, str]
    error: NightrigError | None = None
    absent: str = ""
    bytes_per_second: float = 0
    began: float = 0
    ended: float = 0

    def partner_of(self, node: str) -> str:
        return self.nodes[self.nodes[0] == node]


class Trials:
    """The all-reduces so far among these nodes. Neighbours in the list are paired first."""

    def __init__(self, nodes: Sequence[str]) -> None:
        self._by_node: dict[str, list[Trial]] = {node: [] for node in nodes}

    def add(self, trial: Trial) -> None:
        for node in set(trial.nodes):
            self._by_node[node].append(trial)

    def __contains__(self, node: str) -> bool:
        return node in self._by_node

    def success(self, node: str) -> Trial | None:
        return next((each for each in self._by_node[node] if not each.error), None)

    def failures(self, node: str) -> list[Trial]:
        return [each for each in self._by_node[node] if each.error and not each.absent]

    def absence(self, node: str) -> Trial | None:
        return next((each for each in self._by_node[node] if each.absent == node), None)

    def proof_of_fault(self, node: str) -> Trial | None:
        """Return a trial that the node failed with a partner that has passed with another."""
        return next((each for each in self.failures(node) if self.success(each.partner_of(node))), None)

    def next_pairs(self) -> list[tuple[str, str]]:
        """Return pairs that share no node, or none once all is known that can be."""
        present = [node for node in self._by_node if not self.absence(node)]
        good = [node for node in present if self.success(node)]
        suspects = [node for node in present if not (self.success(node) or self.proof_of_fault(node))]
        suspects.sort(key=lambda node: len(self.failures(node)))
        failed_pairs = sum(len(self.failures(node)) for node in self._by_node) // 2
        is_hopeless = failed_pairs >= _HOPELESS and not any(map(self.success, self._by_node))
        pairs, taken = [], set[str]()
        for node in suspects:
            tried = {each.partner_of(node) for each in self.failures(node)}
            if node in taken or len(tried) >= (1 if is_hopeless else _MAX_FAILURES):
                continue
            others = (each for each in (*good, *suspects) if each != node and each not in taken and each not in tried)
            if partner := next(others, None):
                pairs.append((partner, node) if partner in good else (node, partner))
                taken |= {node, partner}
        return pairs
