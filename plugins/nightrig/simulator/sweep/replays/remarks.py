"""Explain an answer in sentences: why there is none, or what to know before relying on it."""

from collections.abc import Sequence

from nightrig.plurals import count
from nightrig.simulator.queueing.encoding import NEVER_FITS
from nightrig.simulator.queueing.report import format_time
from nightrig.simulator.sweep.replays.answers import Answer, Outcome
from nightrig.simulator.sweep.replays.definition import NO_QUEUES

_QUOTA_REASONS = frozenset(reason for reason in NEVER_FITS if "quota" in reason and "nodes" not in reason)
_MAX_LISTED = 8


def about(answer: Answer) -> list[str]:
    if answer.fewest is None:
        return _why_none(answer)
    position = [outcome.nodes for outcome in answer.recorded].index(answer.fewest.nodes)
    return [*_smaller(answer, position), *_larger(answer, position), *_seeds(answer, position)]


def quota_is_the_cause(answer: Answer) -> bool:
    """Whether these queues miss the target even where no job waits for a node."""
    largest = answer.recorded[-1]
    return answer.fewest is None and (_waits_for_quota(answer) or not _QUOTA_REASONS.isdisjoint(largest.never_fit))


def _waits_for_quota(answer: Answer) -> bool:
    ample = answer.recorded[-1].with_ample_nodes
    return ample is not None and (ample.wait["p95"] or 0) > answer.target


def _why_none(answer: Answer) -> list[str]:
    largest, said = answer.recorded[-1], []
    if quota_is_the_cause(answer):
        said.append("Quota is the cause, so buying nodes alone would not help.")
    if largest.never_fit:
        reasons = "; ".join(f"{reason} ({number:,})" for reason, number in sorted(largest.never_fit.items()))
        said.append(f"Even on {_nodes(largest)}, {count(largest.never_run, 'job')} can never run: {reasons}.")
        comparable = (each for each in answer.recorded if each.never_run <= largest.never_run)
        if rest := next((each for each in comparable if each.p95 <= answer.target), None):
            return [*said, f"The other jobs would meet the target on {_nodes(rest)}."]
    if largest.with_ample_nodes and _waits_for_quota(answer):
        floor = format_time(largest.with_ample_nodes.p95)
        said.append(f"With so many nodes that no job waits for one, the 95th percentile is still {floor}.")
    return said or _too_few(answer)


def _too_few(answer: Answer) -> list[str]:
    largest = answer.recorded[-1]
    said = [f"On {_nodes(largest)}, the most that were tried, the 95th percentile is {format_time(largest.p95)}."]
    if answer.combination.queues != NO_QUEUES:
        ample = largest.with_ample_nodes
        said.append("With enough nodes the quota would allow the target." if ample else "Quota may be short too.")
    smaller = [each.p95 for each in answer.recorded[:-1] if not each.never_fit]
    if smaller and largest.p95 >= smaller[0]:
        return [*said, "Nodes of this shape did not lower it; try another shape, or many more."]
    return [*said, "Try more nodes."]


def _smaller(answer: Answer, position: int) -> list[str]:
    fewest, said = answer.recorded[position], []
    if position == 0 and fewest.nodes > 1:
        said.append(f"The smallest cluster tried, of {_nodes(fewest)}, already meets the target, so fewer may do.")
    if position and (below := answer.recorded[position - 1]).nodes < fewest.nodes - 1:
        said.append(f"Sizes between {below.nodes:,} and {fewest.nodes:,} nodes were not tried.")
    if seeming := [each for each in answer.recorded[:position] if each.p95 <= answer.target]:
        said.append(f"With {_sizes(seeming)} the waits are short enough, but some jobs can never run.")
    return said


def _larger(answer: Answer, position: int) -> list[str]:
    missing = [each for each in answer.recorded[position:] if not each.meets(answer.target)]
    if not missing:
        return []
    safe = next((each for each in answer.recorded if each.nodes > missing[-1].nodes), None)
    after = f"Every size tried from {_nodes(safe)} meets it." if safe else "That includes the largest tried."
    return [f"A larger cluster misses the target again, with {_sizes(missing)}.", after]


def _seeds(answer: Answer, position: int) -> list[str]:
    missed = sum(not outcomes[position].meets(answer.target) for outcomes in answer.reshuffled)
    if not missed:
        return []
    sizes = list(zip(answer.recorded, *answer.reshuffled, strict=True))[position:]
    safe = next((size[0] for size in sizes if all(each.meets(answer.target) for each in size)), None)
    return [
        f"With the jobs reshuffled, the target is missed on {_nodes(answer.recorded[position])} for {missed:,} of "
        f"{count(len(answer.reshuffled), 'seed')}.",
        f"{_nodes(safe)} meet it for every seed." if safe else "No size tried meets it for every seed.",
    ]


def _nodes(outcome: Outcome) -> str:
    return count(outcome.nodes, "node")


def _sizes(outcomes: Sequence[Outcome]) -> str:
    if len(outcomes) > _MAX_LISTED:
        return f"{len(outcomes)} sizes from {outcomes[0].nodes:,} to {_nodes(outcomes[-1])}"
    before = ", ".join(str(each.nodes) for each in outcomes[:-1])
    return f"{before} or {_nodes(outcomes[-1])}" if before else _nodes(outcomes[-1])
