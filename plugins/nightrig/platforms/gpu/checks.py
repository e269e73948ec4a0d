"""Judge what the probes found on each node. Each check returns its summary, or raises."""

import functools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from nightrig.errors import CheckFailed, NightrigError, NotApplicable
from nightrig.measurements import amount
from nightrig.platforms.gpu import manifests
from nightrig.platforms.gpu.pairing import Trial, Trials
from nightrig.platforms.gpu.readings import Outcome, Product, Reading
from nightrig.reports.record import Status, Step

_NEEDS = {"N2": ["N1"], "N3": ["N1"], "N4": ["N1", "N2"], "N5": ["N1", "N2", "N4"]}


@dataclass
class NodeResult:
    """What one node's own pods found. If no pod went there, `probe` has only the reason."""

    name: str
    device: str
    probe: Outcome
    without_gpus: Outcome | None = None
    capacity: int = 0
    allocatable: int = 0
    asked: int = 0

    @property
    def slowest(self) -> Product | None:
        products = self.probe.reading.products if self.probe.reading else []
        return min(products, key=lambda each: each.gflops, default=None)


def judge(node: NodeResult, selected: Collection[str], trials: Trials | None = None) -> list[Step]:
    """Return a step for each of the selected checks. N5 needs `trials`."""
    functions: dict[str, Callable[[NodeResult], str]] = {
        "N1": starts_a_pod,
        "N2": sees_its_gpus,
        "N3": sees_no_gpus,
        "N4": multiplies,
    }
    if trials is not None:
        functions["N5"] = functools.partial(reduces, trials=trials)
    steps: dict[str, Step] = {}
    for check, function in functions.items():
        source = _source(node, check, trials)
        step = steps[check] = Step(task_id="", check=check, subject=node.name, started=source.began, ended=source.ended)
        if blocker := next((each for each in _NEEDS.get(check, []) if steps[each].status.is_problem), ""):
            step.status, step.blocked_by = Status.NOT_RUN, blocker
            step.summary, step.started = f"{blocker} did not pass on this node.", step.ended
            continue
        try:
            if isinstance(node.probe.error, NotApplicable):
                raise node.probe.error
            step.summary = function(node)
        except NightrigError as error:
            step.end_with(_status_of(error), error)
    return [step for check, step in steps.items() if check in selected]


def starts_a_pod(node: NodeResult) -> str:
    if node.probe.error and not node.probe.has_started:
        raise node.probe.error
    summary = f"The node started a pod that asks for {_gpus(node.asked)}."
    if node.allocatable < node.capacity:
        summary += f"\nOnly {node.allocatable} of its {node.capacity} GPUs are allocatable."
    return summary


def sees_its_gpus(node: NodeResult) -> str:
    """Require that PyTorch has the GPUs that the pod asked for, and that no other way of counting gives more."""
    if node.device == "cpu":
        raise NotApplicable("With device cpu, no pod asks for a GPU.")
    reading, asked = node.probe.reading, node.asked
    if not reading or (reading.torch_gpus is None and reading.most_gpus <= asked):
        raise _error_of(node.probe)
    if reading.torch_gpus != asked or reading.most_gpus > asked:
        seen = reading.most_gpus if reading.most_gpus > asked else reading.torch_gpus or 0
        raise CheckFailed(
            f"A pod that asked for {_gpus(asked)} sees {seen or 'none'}.",
            expected=_gpus(asked),
            last_seen=reading.counts,
            causes=list(_why_other_gpus(reading, asked)),
        )
    return f"A pod that asked for {_gpus(asked)} sees {asked} ({reading.counts})."


def sees_no_gpus(node: NodeResult) -> str:
    """Require that a pod without GPUs has no device file, and that the driver shows it none."""
    outcome = node.without_gpus or node.probe
    reading = outcome.reading
    if reading and reading.most_gpus:
        raise CheckFailed(
            f"A pod that asked for no GPU sees {reading.most_gpus}.",
            expected="no device file, and no GPU through the driver",
            last_seen=reading.counts,
            causes=list(_why_other_gpus(reading, 0)),
        )
    if not (reading and (reading.driver_error or reading.cuda or reading.is_complete)):  # It never asked the driver.
        raise _error_of(outcome)
    return f"A pod that asked for no GPU sees none ({reading.counts})."


def multiplies(node: NodeResult) -> str:
    """Require on each device the checksum that we work out here, and the same product after each batch of repeats."""
    reading, size = node.probe.reading, manifests.MATRIX_SIZES[node.device]
    if node.probe.error or not (reading and node.slowest) or len(reading.products) != max(1, node.asked):
        raise _error_of(node.probe)
    for index, product in enumerate(reading.products):
        where = f"GPU {index} ({product.model})" if node.asked else "the CPU"
        if product.checksum != (expected := str(product_checksum(size))):
            raise CheckFailed(
                f"The matrix product on {where} is wrong.",
                expected=f"the checksum {expected}",
                last_seen=f"the checksum {product.checksum}",
            )
        if product.differing:
            raise CheckFailed(f"The matrix product on {where} was right at first, and wrong in a later repeat.")
    speed = amount(node.slowest.gflops, "GFLOP/s")
    return f"The product of two matrices of {size} by {size} is exact, at {speed} on {node.slowest.model}."


def reduces(node: NodeResult, trials: Trials) -> str:
    """Require one all-reduce with the right sum. A failure with a partner that is at fault does not count."""
    name = node.name
    failures = trials.failures(name)
    partners = ", ".join(each.partner_of(name) for each in failures)
    if success := trials.success(name):
        partner, speed = success.partner_of(name), amount(success.bytes_per_second / 1e9, "GB/s")
        if partner == name:
            return f"The sum is right, at {speed}.\nBoth pods ran on this node, since no other could take part."
        return f"The sum with {partner} is right, at {speed}." + (f"\nIt failed with {partners}." if failures else "")
    proof, absence = trials.proof_of_fault(name), trials.absence(name)
    if absence and absence.error and not proof:
        raise absence.error
    if not (failure := proof or next(iter(failures), None)) or not failure.error:
        raise NotApplicable("No other node could take part in an all-reduce.")
    if proof:
        summary = f"The all-reduce failed with {proof.partner_of(name)}, which passes with another node."
    elif partners == name:
        summary = "The all-reduce between two pods on this node failed."
    else:
        summary = f"The all-reduce failed with {partners}, and no other pair shows which side is at fault."
    error = failure.error
    raise CheckFailed(summary, expected=error.expected, last_seen=error.last_seen, causes=[str(error), *error.causes])


def trial_of(nodes: tuple[str, str], outcomes: list[Outcome], device: str) -> Trial:
    """Judge one all-reduce by its ranks' outcomes. A rank that we stopped has an empty one."""
    began, ended = min(each.began for each in outcomes), max(each.ended for each in outcomes)
    trial = functools.partial(Trial, nodes, began=began, ended=ended)
    ranks = sorted(zip(nodes, outcomes, strict=False), key=lambda each: each[1].ended)
    for node, outcome in ranks:
        if outcome.error and (not outcome.has_started or isinstance(outcome.error, NotApplicable)):
            return trial(error=outcome.error, absent=node)
    for node, outcome in ranks:
        if outcome.error:
            return trial(error=CheckFailed(f"On {node}: {outcome.error}", causes=outcome.error.causes))
    speeds, expected = [], str(reduction_total(manifests.REDUCE_SIZES[device]))
    for node, outcome in ranks:
        if not (reduction := outcome.reading and outcome.reading.reduction):
            seen = outcome.reading.counts if outcome.reading else ""
            return trial(error=CheckFailed(f"The probe on {node} reported no sum.", last_seen=seen))
        if reduction.wrong or reduction.total != expected:
            seen = f"a total of {reduction.total}, and {reduction.wrong:,} wrong numbers"
            error = CheckFailed(f"The sum on {node} is wrong.", expected=f"a total of {expected}", last_seen=seen)
            return trial(error=error)
        speeds.append(reduction.bytes_per_second)
    if len(speeds) < 2:
        return trial(error=CheckFailed(f"The probe on {nodes[0]} reported a sum before it had a partner."))
    return trial(bytes_per_second=min(speeds))


@functools.cache
def product_checksum(size: int) -> int:
    """Return the weighted sum of the probe's product, as (u·A)·(B·v) in integers, which needs no matrix product."""
    import numpy as np

    index = np.arange(size, dtype=np.int64)
    total = 0
    for k in range(size):
        column = ((index * k + 7 * index + 3 * k) % 8191 % 3 - 1) * ((index + k) % 2)
        row = (k * index + 5 * k + 11 * index) % 8179 % 3 - 1
        total += int(column @ (index % 251 + 1)) * int(row @ (index % 241 + 1))
    return total


def reduction_total(size: int) -> int:
    """Return the sum of all the numbers after the all-reduce: three times a pattern that counts from 1 to 1021."""
    cycles, rest = divmod(size, 1021)
    return 3 * (cycles * 1021 * 1022 + rest * (rest + 1)) // 2


def _why_other_gpus(reading: Reading, asked: int) -> Iterator[str]:
    if reading.most_gpus > asked:
        if reading.visible_devices == "all":
            yield (
                "The image sets NVIDIA_VISIBLE_DEVICES=all, and the node's runtime obeys it. Have the device plugin "
                "pass devices by CDI or volume mounts, and the runtime ignore it in unprivileged containers."
            )
    elif not reading.most_gpus:
        yield (
            "The node offers GPUs, but the container got no device. Check the node's driver, its device plugin and its "
            "container runtime; if NVIDIA's runtime is not the default, set the param runtime_class."
        )
    elif not reading.runtime:
        yield f"The image's PyTorch {reading.torch} is built without CUDA. Give another `image`."
    elif reading.driver_error:
        yield f"The container has device files, but {reading.driver_error}."
    elif reading.cuda_gpus and not reading.torch_gpus:
        yield (
            f"The driver, which supports CUDA up to {reading.cuda}, shows a GPU, but the image's PyTorch for CUDA "
            f"{reading.runtime} cannot use it. Give an `image` that suits the driver, or upgrade the driver."
        )


def _source(node: NodeResult, check: str, trials: Trials | None) -> Outcome | Trial:
    """Return the pod or the all-reduce whose times a check gets."""
    if check == "N5" and trials is not None and node.name in trials:
        tried = [trials.success(node.name), trials.absence(node.name), *trials.failures(node.name)]
        return next(filter(None, tried), None) or Outcome(began=node.probe.ended, ended=node.probe.ended)
    return node.without_gpus if check == "N3" and node.without_gpus else node.probe


def _error_of(outcome: Outcome) -> NightrigError:
    return outcome.error or CheckFailed("The probe's report lacks this result.")


def _status_of(error: NightrigError) -> Status:
    if isinstance(error, NotApplicable):
        return Status.NOT_APPLICABLE
    return Status.FAILED if isinstance(error, CheckFailed) else Status.ERROR


def _gpus(count: int) -> str:
    return f"{count or 'no'} GPU{'s' * (count > 1)}"
