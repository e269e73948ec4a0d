import pytest

from nightrig.simulator.queueing.encoding import NEVER_FITS
from nightrig.simulator.sweep.replays import remarks
from nightrig.simulator.sweep.replays.answers import Answer, Outcome
from nightrig.simulator.sweep.replays.definition import Combination


def outcomes(waits, step=1):
    """Outcomes on 10 nodes and more. A negative wait stands for that wait with a job that can never run."""
    unused = {"gpus": 0, "jobs": 100, "wait_by_cause": {}, "p95_by_queue": {}}
    unused |= {"gpu_use": 0, "preemptions": 0, "lost_gpu_hours": 0}
    return [
        Outcome(
            nodes=10 + step * index, wait={"p95": abs(wait)}, never_fit={NEVER_FITS[1]: 1} if wait < 0 else {}, **unused
        )
        for index, wait in enumerate(waits)
    ]


def answer(waits, *seeds, step=1):
    return Answer(Combination("", "none", 1, ""), 60, outcomes(waits, step), [outcomes(each) for each in seeds])


@pytest.mark.parametrize(
    ("found", "fewest", "said"),
    [
        (answer([99, 60, 0]), 11, ""),
        (answer([5, 0]), 10, "The smallest cluster tried, of 10 nodes, already meets the target, so fewer may do."),
        (answer([99, 5], step=5), 15, "Sizes between 10 and 15 nodes were not tried."),
        (
            answer([99, 5, 70, 70, 5]),
            11,
            "A larger cluster misses the target again, with 12 or 13 nodes. Every size tried from 14 nodes meets it.",
        ),
        (
            answer([99, 5, 70]),
            11,
            "A larger cluster misses the target again, with 12 nodes. That includes the largest tried.",
        ),
        (answer([-1, 99, 5]), 12, "With 10 nodes the waits are short enough, but some jobs can never run."),
        (
            answer([-99, -1, -1]),
            None,
            "Even on 12 nodes, 1 job can never run: one pod is too large for any node (1). "
            "The other jobs would meet the target on 11 nodes.",
        ),
        (answer([99, 70]), None, "On 11 nodes, the most that were tried, the 95th percentile is 70 s. Try more nodes."),
        (
            answer([70, 70]),
            None,
            "On 11 nodes, the most that were tried, the 95th percentile is 70 s. "
            "Nodes of this shape did not lower it; try another shape, or many more.",
        ),
        (
            answer([99, 5, 5], [5, 5, 5], [99, 70, 5]),
            11,
            "With the jobs reshuffled, the target is missed on 11 nodes for 1 of 2 seeds. "
            "12 nodes meet it for every seed.",
        ),
    ],
)
def test_an_answer_comes_with_what_to_know_about_it(found, fewest, said):
    assert (found.fewest and found.fewest.nodes, " ".join(remarks.about(found))) == (fewest, said)
