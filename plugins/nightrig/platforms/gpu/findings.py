"""Sum up all nodes: the table, the measurements, the slow nodes and the versions."""

import statistics
from collections.abc import Collection, Iterator, Mapping, Sequence

from nightrig.errors import NotApplicable
from nightrig.kube import objects
from nightrig.kube.evidence import Evidence, Log
from nightrig.measurements import amount, measure
from nightrig.platforms.gpu import checks, manifests
from nightrig.platforms.gpu.checks import NodeResult
from nightrig.platforms.gpu.pairing import Trials
from nightrig.platforms.gpu.readings import Outcome, Product
from nightrig.platforms.surveys import Findings
from nightrig.reports.exhibits import Table
from nightrig.reports.record import Status, Step, Versions, first_names

SLOW = 0.7  # Of the median speed of the other nodes of the same model.

_MAX_PODS = 30  # In the evidence.
_COLUMNS = ["Node", "Result", "Model", "GPUs", "Driver", "CUDA", "GFLOP/s", "Against its model", "All-reduce GB/s"]


def of(
    nodes: Sequence[NodeResult],
    trials: Trials,
    selected: Collection[str],
    outcomes: Sequence[Outcome],
    withdrawn: Sequence[str] = (),
) -> Findings:
    """Judge every node, and record its measurements.

    :param outcomes: those of all pods.
    :param withdrawn: the nodes that no longer offer the resource.
    """
    steps = {node.name: checks.judge(node, selected, trials if "N5" in selected else None) for node in nodes}
    passed = {(step.check, name): step for name, own in steps.items() for step in own if step.status is Status.PASSED}
    products = {node.name: node.slowest for node in nodes if node.slowest and ("N4", node.name) in passed}
    shares = shares_of_usual(products)
    slow = sorted((name for name, share in shares.items() if share < SLOW), key=shares.__getitem__)
    for name in slow:
        passed[
            "N4", name
        ].summary += f"\nThe node is slow: {shares[name]:.0%} of the median of the others of its model."
    for name, product in products.items():
        measure("matrix product speed", product.gflops, "GFLOP/s", worse="lower", subject=name)
    successes = {name: trials.success(name) for check, name in passed if check == "N5"}
    bandwidths = {name: trial.bytes_per_second / 1e9 for name, trial in successes.items() if trial}
    for name, bandwidth in bandwidths.items():
        measure("all-reduce bandwidth", bandwidth, "GB/s", worse="lower", subject=name)
    rows = [
        _row(node, steps[node.name], products.get(node.name), shares.get(node.name), bandwidths.get(node.name))
        for node in nodes
    ]
    unchecked = sum(isinstance(node.probe.error, NotApplicable) for node in nodes)
    note = f"A node is slow below {SLOW:.0%} of the median speed of the others of its model. CUDA is the driver's."
    return Findings(
        summary=f"Checked {len(nodes) - unchecked} of {len(nodes)} nodes, with {len(outcomes)} pods.",
        results=[step for own in steps.values() for step in own],
        exhibits=[Table(title="Nodes", columns=_COLUMNS, rows=[row for _, row in sorted(rows)], note=note)],
        warnings=list(_warnings(nodes, {name: shares[name] for name in slow}, unchecked, withdrawn)),
        versions=_versions(nodes),
        evidence=_evidence(outcomes),
    )


def shares_of_usual(products: Mapping[str, Product]) -> dict[str, float]:
    """Return each node's speed as a share of the median of the other nodes of its model, if there are any."""
    shares = {}
    for name, own in products.items():
        if others := [each.gflops for other, each in products.items() if each.model == own.model and other != name]:
            shares[name] = own.gflops / statistics.median(others)
    return shares


def _warnings(
    nodes: Sequence[NodeResult], slow: Mapping[str, float], unchecked: int, withdrawn: Sequence[str]
) -> Iterator[str]:
    if unchecked == len(nodes):
        yield "No node could be checked, so this run shows nothing of them."
    if slow:
        named = first_names([f"{name} ({share:.0%})" for name, share in slow.items()], 10)
        yield f"Far slower than the other nodes of the same model: {named}."
    if short := [
        f"{each.name} ({each.allocatable} of {each.capacity})" for each in nodes if 0 < each.allocatable < each.capacity
    ]:
        yield f"Not all GPUs are allocatable, so a device plugin finds some unhealthy: {first_names(short, 10)}."
    if withdrawn:
        yield (
            f"No longer offering GPUs, and so not checked: {first_names(withdrawn, 10)}. "
            "Repair the device plugin there, or leave such nodes out with node_selector."
        )


def _row(
    node: NodeResult, steps: Sequence[Step], product: Product | None, share: float | None, bandwidth: float | None
) -> tuple[int, list[str | int | float]]:
    """Return a node's place in the table, where trouble comes first, and its row."""
    reading, is_slow = node.probe.reading, share is not None and share < SLOW
    if problems := [step for step in steps if step.status.is_problem]:
        place, result = (
            0,
            f"{', '.join(step.check for step in problems)} {problems[0].status.words}: {problems[0].summary}",
        )
    elif all(step.status is Status.NOT_APPLICABLE for step in steps):
        place, result = 2, f"not applicable: {steps[0].summary}"
    else:
        place, result = (1, "passed, but slow") if is_slow else (3, "passed")
    gpus = str(node.capacity) if node.allocatable == node.capacity else f"{node.allocatable} of {node.capacity}"
    return place, [
        node.name,
        objects.shortened(result, 160),
        node.slowest.model if node.slowest else "",
        gpus if node.capacity else "",
        reading.driver if reading else "",
        reading.cuda if reading else "",
        amount(product.gflops, "") if product else "",
        "" if share is None else f"{share:.0%}",
        "" if bandwidth is None else amount(bandwidth, ""),
    ]


def _versions(nodes: Sequence[NodeResult]) -> Versions:
    found: Versions = {}
    for node in nodes:
        if not (reading := node.probe.reading):
            continue
        versions = {"GPU driver": reading.driver, "CUDA of the driver": reading.cuda}
        if node.device == "cuda" and (reading.driver_error or reading.cuda):  # A driver that is gone is a change too.
            versions = {component: version or "(none)" for component, version in versions.items()}
        versions |= {"PyTorch": reading.torch, "CUDA of PyTorch": reading.runtime}
        for component, version in versions.items():
            if version:
                found.setdefault(component, {}).setdefault(version, []).append(node.name)
    return found


def _evidence(outcomes: Sequence[Outcome]) -> Evidence:
    """Return the pods' last states, which hold their reports. Those that went wrong are kept first."""
    kept = sorted(outcomes, key=lambda each: not each.error)[:_MAX_PODS]
    return Evidence(
        objects=[each.pod for each in kept],
        logs=[
            Log(pod=objects.name(each.pod), container=manifests.CONTAINER, text=each.log) for each in kept if each.log
        ],
        omissions=[f"Only {len(kept)} of {len(outcomes)} probes' pods were kept."] if outcomes[_MAX_PODS:] else [],
    )
