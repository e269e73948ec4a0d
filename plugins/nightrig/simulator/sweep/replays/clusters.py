"""The variants of a sweep's cluster: its nodes, with some of one shape added or removed."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from nightrig.errors import SetupError, did_you_mean
from nightrig.simulator import model
from nightrig.simulator.inputs.validation import Count, Milli, Model, Place, Quantity, Text
from nightrig.simulator.model import MAX_NODES, MIB, Node
from nightrig.simulator.sweep import entries
from nightrig.simulator.sweep.entries import OneOrMore

MAX_SIZES = 200
_TOLERANCE = 0.1  # Real nodes of one type differ a little in what they can allocate.
_COUNTS = re.compile(r"(?P<first>0|[1-9]\d{0,8})(?:\.0+)?(?:(?:-|\.\.)(?P<last>\d{1,9})(?:/(?P<step>[1-9]\d{0,8}))?)?")


class _Entry(Model):
    name: Text | None = None
    add: OneOrMore[Text] | None = None
    remove: OneOrMore[Text] | None = None
    like: Text | None = None
    cpu: Milli | None = None
    memory: Quantity | None = None
    gpus: Count | None = None
    model: Text | None = None


@dataclass(frozen=True)
class Variants:
    """Clusters that differ only in how many nodes of one shape they have."""

    name: str
    base: Sequence[Node]
    shape: Node | None = None  # None for the cluster as it is.
    changes: Sequence[int] = (0,)  # The nodes added or, if negative, removed. Ascending.

    def nodes(self, change: int) -> list[Node]:
        if self.shape is None:
            return list(self.base)
        if change < 0:
            removed = {node.name for node in _of_shape(self.base, self.shape)[:-change]}
            return [node for node in self.base if node.name not in removed]
        prefix = "added-"
        while any(node.name.startswith(prefix) for node in self.base):
            prefix += "-"
        return [*self.base, *(self.shape._replace(name=f"{prefix}{number:06}") for number in range(change))]


def read(base: Sequence[Node], item: Any, place: Place) -> Variants:
    """Return the variants of one entry of `clusters`."""
    if not isinstance(item, dict):
        raise SetupError(f"{item!r:.60} is not a change of the cluster; write one such as {{add: 0-8, like: A100}}")
    entry, at = entries.validate_keys(_Entry, item, place)
    added, removed = _counts(entry.add, at, "add"), _counts(entry.remove, at, "remove")
    if not added and not removed:
        raise SetupError("this entry has no number of nodes; give add or remove, as in add: 0-8")
    shape, changes = _shape(base, entry, at), sorted(added | {-number for number in removed})
    if len(changes) > MAX_SIZES:
        raise SetupError(f"add and remove make {len(changes)} sizes; give at most {MAX_SIZES}")
    if -changes[0] > (present := len(_of_shape(base, shape))):
        problem = f"the cluster has {present:,} nodes with {describe(shape)}, so {-changes[0]:,} cannot be removed"
        raise at("remove").error(f"{problem}; remove fewer, or give another shape")
    if len(base) + changes[0] == 0:
        cure = "remove fewer" if base else "start add at 1, or give a node list as nodes"
        raise at("remove" if base else "add").error(f"that leaves a cluster with no nodes; {cure}")
    if len(base) + changes[-1] > MAX_NODES:
        raise at("add").error(f"that makes more than {MAX_NODES:,} nodes; add fewer")
    name = entry.name or (f"{shape.gpu}x {shape.model or 'GPU'}" if shape.gpu else f"{shape.cpu_milli / 1000:g} cores")
    with at("name").in_errors():
        model.check_name(name)
    return Variants(name, base, shape, changes)


def describe(shape: Node) -> str:
    gpus = f"{shape.gpu}x {shape.model or 'GPU'}" if shape.gpu else "no GPU"
    return f"{gpus}, {shape.cpu_milli / 1000:g} cores and {round(shape.memory_mib / 1024, 1):g} GiB"


def _counts(items: list[str | None] | None, at: Callable[..., Place], key: str) -> set[int]:
    found: set[int] = set()
    for index, text in enumerate(items or ()):
        joined = re.sub(r"\s+step\s+", "/", re.sub(r"(?<=\d) (-|\.\.|to) (?=\d)", "-", (text or "").lower()))
        with at(key, index).in_errors():
            for word in entries.words(joined):
                found.update(_span(word, text or ""))
                if len(found) > MAX_SIZES:
                    raise SetupError(f"{key} has more than {MAX_SIZES} numbers; give fewer, as in 0-1000 step 50")
    return found


def _span(word: str, text: str) -> range:
    """Return the numbers of a range, up to one more than the limit."""
    if not (match := _COUNTS.fullmatch(word)):
        raise SetupError(
            f"{text!r:.40} is not a number of nodes; give whole numbers, 0 or more, or ranges, as in 4, 0-8 or "
            "0-40 step 5. For fewer nodes, use remove"
        )
    first, last = int(match["first"]), int(match["last"] or match["first"])
    if first > last:
        raise SetupError(f"the range {first}-{last} runs backwards; write {last}-{first}")
    return range(first, last + 1, int(match["step"] or 1))[: MAX_SIZES + 1]


def _shape(base: Sequence[Node], entry: _Entry, at: Callable[..., Place]) -> Node:
    if entry.memory is not None and entry.memory < MIB:
        raise at("memory").error(f"memory is {entry.memory} bytes; give it a unit, as in 512Gi")
    memory = None if entry.memory is None else entry.memory // MIB
    stated = {"cpu_milli": entry.cpu, "memory_mib": memory, "gpu": entry.gpus, "model": entry.model}
    given: dict[str, Any] = {field: value for field, value in stated.items() if value is not None}
    if entry.like is None and None not in (entry.cpu, entry.memory, entry.gpus):
        with at("gpus").in_errors():
            template = Node("", 0, 0, model=_only_model(base) if entry.gpus and not entry.model else "")
    elif base and (name := entry.like or entry.model):
        with at("like" if entry.like else "model").in_errors():
            template = _find(base, name)
        if not entry.like:
            del given["model"]
    elif base and len(_of_shape(base, base[0])) == len(base):
        template = _commonest(base)
    else:
        other = ", or like with the name of a node or of a GPU model" if base else "; like needs a node list as nodes"
        raise SetupError(f"the shape of the nodes is missing; give cpu, memory and gpus{other}")
    shape = template._replace(labels=(), **given)
    shape = shape._replace(model=_spelled_as_in(base, shape.model) if shape.gpu else "")
    model.check_node(shape)
    return shape


def _find(base: Sequence[Node], name: str) -> Node:
    """Return the node with this name, or the commonest node with this GPU model."""
    for field in ("name", "model"):
        if found := [node for node in base if getattr(node, field).lower() == name.lower()]:
            return _commonest(found)
    models = _models(base)
    guess = did_you_mean(name, [*models, *(node.name for node in base[:1000])])
    raise SetupError(
        f"no node has the name or the GPU model {name!r:.60}.{guess} The GPU models are "
        f"{', '.join(models) or 'none'}; for a new shape, give cpu, memory, gpus and model instead"
    )


def _commonest(nodes: Sequence[Node]) -> Node:
    counts = Counter(node[1:5] for node in nodes)
    return max(nodes, key=lambda node: (counts[node[1:5]], node.name))


def _models(base: Sequence[Node]) -> list[str]:
    return sorted({node.model for node in base if node.gpu and node.model})


def _only_model(base: Sequence[Node]) -> str:
    if len(models := _models(base)) > 1:
        raise SetupError(f"the GPUs have no model; add model, with a new one or one of {', '.join(models)}")
    return "".join(models)


def _spelled_as_in(base: Sequence[Node], name: str) -> str:
    models = _models(base)
    return name if name in models else next((each for each in models if each.lower() == name.lower()), name)


def _of_shape(base: Sequence[Node], shape: Node) -> list[Node]:
    """Return the nodes of this shape, the closest first and then the last by name."""

    def distance(node: Node) -> float:
        pairs = ((node.cpu_milli, shape.cpu_milli), (node.memory_mib, shape.memory_mib))
        return max(abs(own - wanted) / max(wanted, 1) for own, wanted in pairs)

    same_gpus = (node for node in base if node.gpu == shape.gpu and (node.model == shape.model or not node.gpu))
    close = [node for node in same_gpus if distance(node) <= _TOLERANCE]
    return sorted(close, key=lambda node: (-distance(node), node.name), reverse=True)
