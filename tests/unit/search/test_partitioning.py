import collections
import itertools
import math
import random
import uuid

import fsspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.svm import SVC
from skopt import BayesSearchCV
from skopt.space import Categorical, Integer, Real

from nightrig.search import job, namespace, spaces
from nightrig.search.pod import claims
from nightrig.search.pod.folder import Folder
from nightrig.search.spaces import Choice, Span

quick = settings(max_examples=30, derandomize=True, deadline=None, database=None)

whole_spans = st.builds(
    lambda low, width, log: Span(low, low + width, whole=True, log=log),
    st.integers(1, 50),
    st.integers(0, 7),
    st.booleans(),
)
choices = st.integers(1, 5).map(lambda count: Choice(tuple("abcde"[:count]), (1 / count,) * count))
finite_spaces = st.dictionaries(st.sampled_from("xyz"), whole_spans | choices, min_size=1)


def points(space):
    axes = [each.values if isinstance(each, Choice) else range(each.low, each.high + 1) for each in space.values()]
    return list(itertools.product(*axes))


def share_out(count, workers, cost, dies=lambda: False):
    """Run the workers' claims on a simulated clock. Returns each unit that was begun, and when the last one ended."""
    folder, finished, begun = Folder(fsspec.filesystem("memory"), f"/{uuid.uuid4()}"), set(), []

    def start(worker):
        return claims.iter_units(folder, count, worker, workers, finished.__contains__)

    turns, clock = {worker: start(worker) for worker in range(workers)}, dict.fromkeys(range(workers), 0)
    while turns:
        worker = min(turns, key=clock.__getitem__)
        if (unit := next(turns[worker], None)) is None:
            del turns[worker]
            continue
        begun.append(unit)
        clock[worker] += cost(unit)
        if dies():
            turns[worker] = start(worker)
        else:
            finished.add(unit)
    folder.remove()
    assert finished == set(range(count))
    return begun, max(clock.values())


@quick
@given(st.integers(0, 2000), st.integers(1, 40))
def test_s3_s4_first_shares_hold_each_candidate_once_and_are_even(count, workers):
    shares = [claims.first_share(count, worker, workers) for worker in range(workers)]
    assert sorted(itertools.chain(*shares)) == list(range(count))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


@quick
@given(st.lists(st.sampled_from([1, 1, 1, 30, 500]), min_size=1, max_size=60), st.integers(1, 6))
def test_no_worker_idles_while_a_candidate_waits(costs, workers):
    begun, end = share_out(len(costs), workers, costs.__getitem__)
    assert sorted(begun) == list(range(len(costs)))
    assert end <= sum(costs) / workers + max(costs)


def test_costly_candidates_in_one_share_are_spread():
    costly = set(claims.first_share(40, 0, 4))
    _, end = share_out(40, 4, lambda unit: 100 if unit in costly else 1)
    assert end < 320  # That share alone would take 1,000.


@quick
@given(st.integers(1, 30), st.integers(1, 5), st.lists(st.booleans(), max_size=30))
def test_each_death_costs_one_candidate(count, workers, fates):
    deaths, upcoming = [], iter(fates)

    def dies():
        deaths.append(next(upcoming, False))
        return deaths[-1]

    begun, _ = share_out(count, workers, lambda unit: 1, dies)
    assert len(begun) == count + sum(deaths)


@pytest.mark.parametrize(
    ("span", "halves"),
    [
        (Span(10.0, 20.0), [(10, 15), (15, 20)]),
        (Span(1e-4, 1.0, log=True), [(1e-4, 1e-2), (1e-2, 1)]),
        (Span(10, 20, whole=True), [(10, 15), (16, 20)]),
        (Span(-2, -1, whole=True), [(-2, -2), (-1, -1)]),
        (Span(1, 100, whole=True, log=True), [(1, 10), (11, 100)]),
        (Span(3, 3, whole=True), []),
        (Span(1.0, math.nextafter(1, 2)), []),
    ],
)
def test_s6_a_span_is_halved_at_its_middle(span, halves):
    assert [(each.low, each.high) for each in span.halves()] == [pytest.approx(each) for each in halves]


def test_s7_choices_are_halved_with_their_priors():
    first, second = Choice(("a", "b", "c"), (0.0, 0.25, 0.75)).halves()
    assert (first, second) == (Choice(("a",), (1.0,)), Choice(("b", "c"), (0.25, 0.75)))
    assert Choice(tuple("abcd"), (0.1, 0.3, 0.3, 0.3)).halves()[0].prior == pytest.approx((0.25, 0.75))


@quick
@given(finite_spaces, st.integers(1, 40), st.integers())
def test_s6_s7_s8_parts_cover_a_space_once_and_splitting_ends(space, count, seed):
    parts = spaces.split(space, count, random.Random(seed))
    assert sorted(point for part in parts for point in points(part)) == sorted(points(space))
    assert len(parts) == min(count, len(points(space)))
    assert parts == spaces.split(space, count, random.Random(seed))


@quick
@given(st.integers(1, 3), st.integers(1, 40), st.integers())
def test_s8_no_part_is_more_than_twice_another(dimensions, count, seed):
    parts = spaces.split({name: Span(0.0, 1.0) for name in "xyz"[:dimensions]}, count, random.Random(seed))
    volumes = [math.prod(span.high - span.low for span in part.values()) for part in parts]
    assert sum(volumes) == 1
    assert max(volumes) <= 2 * min(volumes)


@pytest.mark.parametrize(
    ("iterations", "workers", "count"), [(1, 4, 1), (23, 3, 3), (12, 9, 2), (90, 2, 4), (90, 1, 1)]
)
def test_s8_the_parts_share_n_iter(iterations, workers, count):
    space = {"C": Real(1, 9), "degree": Integer(1, 4), "kernel": Categorical(["rbf", "poly"])}
    numbers = [part["numbers"] for part in spaces.parts_of(BayesSearchCV(SVC(), space, n_iter=iterations), workers, 0)]
    assert len(numbers) == count
    assert list(itertools.chain(*numbers)) == list(range(iterations))
    assert max(map(len, numbers)) - min(map(len, numbers)) <= 1


def test_s8_each_of_several_spaces_keeps_its_own_budget():
    search = BayesSearchCV(SVC(), [({"C": (1.0, 9.0)}, 11), {"gamma": (0.1, 1.0)}], n_iter=4)
    spent = collections.Counter()
    for part in spaces.parts_of(search, 3, 0):
        spent[*part["dimensions"]] += len(part["numbers"])
    assert spent == {("C",): 11, ("gamma",): 4}


@quick
@given(
    st.lists(st.sampled_from(["a", "Z9", "_", ".", "-", "long" * 9]), max_size=5).map(lambda rest: "X" + "".join(rest))
)
def test_s2_job_names_are_valid_and_unique(task_name):
    name = job.new_name(task_name)
    host_name = f"{name}-99999"
    assert len(host_name) <= 63
    assert name[0].isalnum()
    assert set(name) <= set("abcdefghijklmnopqrstuvwxyz0123456789-")
    assert name != job.new_name(task_name)


@pytest.mark.parametrize(
    ("spec", "ready", "counts"),
    [
        ({}, "True", True),
        ({"taints": [{"effect": "PreferNoSchedule"}]}, "True", True),
        ({"taints": [{"effect": "NoSchedule"}]}, "True", False),
        ({"unschedulable": True}, "True", False),
        ({}, "Unknown", False),
    ],
)
def test_only_nodes_that_take_pods_count_as_workers(spec, ready, counts):
    assert (
        namespace.is_schedulable({"spec": spec, "status": {"conditions": [{"type": "Ready", "status": ready}]}})
        is counts
    )
