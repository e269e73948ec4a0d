"""Halving searches, with the real planner and workers in this process."""

import itertools
import pickle
import threading

import fsspec
import numpy as np
import pytest
import sklearn
from scipy import stats
from sklearn.model_selection import GroupKFold
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from nightrig.search import planning
from nightrig.search.pod import claims, heartbeat
from nightrig.search.pod.folder import CLAIMS, ESTIMATOR, INPUTS, SUMMARY, Folder
from nightrig.search.pod.start import STOPPED
from nightrig.search.pod.worker import Worker
from tests.support.search.estimators import Witness
from tests.support.search.local import HalvingGridSearchCV, HalvingRandomSearchCV, X, assert_same_results, y
from tests.support.search.resuming import counted_fits, fits_of_halving, halving

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

WEIGHTS, GROUPS = np.linspace(0.1, 3, len(y)), np.arange(len(y)) % 5


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(heartbeat, "_SILENCE_SECONDS", 0)  # A worker that would wait gives way to the next.
    monkeypatch.setattr("importlib.metadata.packages_distributions", dict)  # It reads every installed package.
    return Folder(fsspec.filesystem("file"), str(tmp_path / "fit"))


def spread(folder, search, X, y=None, **fit_params):
    """Three workers take turns. Each has claimed its first shares beforehand, so all take part in every round."""
    plan = planning.plan(search, X, y, fit_params, 3, None)
    folder.write(INPUTS, plan.inputs)
    for each, worker in itertools.product(pickle.loads(plan.inputs)["rounds"], range(plan.workers)):
        for unit in claims.first_share(len(each["numbers"]), worker, plan.workers):
            claims.claim(folder / CLAIMS, each["numbers"][unit], worker)
    waiting = list(range(plan.workers))
    for worker in itertools.islice(waiting, 50):
        try:
            Worker(folder, worker, plan.workers).run()
        except SystemExit:
            waiting.append(worker)
    summary = pickle.loads(folder.read(SUMMARY))
    assert all(each["candidates"] for each in summary["workers"])
    assert len(summary["search"].cv_results_["params"]) == plan.candidates
    return summary["search"]


def grid(**options):
    return HalvingGridSearchCV(SVC(), {"C": [0.1, 1, 9], "gamma": [0.1, 9]}, **{"cv": 2, "random_state": 0, **options})


def drawn(**options):
    return HalvingRandomSearchCV(SVC(), {"C": stats.loguniform(0.01, 9)}, **{"cv": 2, "n_candidates": 5, **options})


def by_depth(**options):
    space, resource = {"min_samples_leaf": stats.randint(1, 40)}, {"resource": "max_depth", "max_resources": 4}
    return HalvingRandomSearchCV(DecisionTreeClassifier(random_state=0), space, cv=2, factor=2, **resource, **options)


CASES = {
    "exhaust": lambda: (grid(min_resources="exhaust"), {}),
    "aggressive": lambda: (grid(factor=2, min_resources=70, aggressive_elimination=True), {}),
    "too few resources": lambda: (grid(factor=1.5, min_resources=70, return_train_score=False), {}),
    "groups and weights": lambda: (grid(cv=GroupKFold(2)), {"groups": GROUPS, "sample_weight": WEIGHTS}),
    "no refit": lambda: (grid(refit=False, scoring="f1_macro"), {}),
    "seeded": lambda: (drawn(random_state=1, n_candidates="exhaust", min_resources=40), {}),
    "RandomState": lambda: (drawn(random_state=np.random.RandomState(1)), {}),
    "a parameter": lambda: (by_depth(random_state=1), {}),
    "a parameter and a RandomState": lambda: (by_depth(random_state=np.random.RandomState(1)), {}),
    "failures and ties": lambda: (
        HalvingGridSearchCV(Witness(raises=(9,)), {"value": [9, 3, 1, 3, 3], "held": [-1, -2]}, cv=2),
        {},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_it_gives_the_local_results(folder, case):
    search, fit_params = CASES[case]()
    found = spread(folder, search, X, y, **fit_params)
    assert_same_results(found, search.fit(X, y, **fit_params))
    assert found.n_iterations_ > 1
    assert {*vars(found), "best_estimator_"} == {*vars(search), "best_estimator_"}
    if search.refit:
        assert list(pickle.loads(folder.read(ESTIMATOR)).predict(X)) == list(search.predict(X))


def test_without_a_seed_it_draws_from_numpys_global_state_as_the_local_search_does(folder):
    space, before = {"min_samples_leaf": stats.randint(1, 9)}, np.random.get_state()
    search = HalvingRandomSearchCV(DecisionTreeClassifier(random_state=0), space, n_candidates=5, cv=2)
    np.random.seed(0)
    found = spread(folder, search, X, y)
    np.random.seed(0)
    assert_same_results(found, search.fit(X, y))
    np.random.set_state(before)


def test_metadata_routing(folder):
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = SVC().set_fit_request(sample_weight="weights").set_score_request(sample_weight=False)
        search, routed = grid(cv=GroupKFold(2)).set_params(estimator=estimator), {"groups": GROUPS, "weights": WEIGHTS}
        assert_same_results(spread(folder, search, X, y, **routed), search.fit(X, y, **routed))


def test_workers_that_start_again_repeat_no_fit(folder, tmp_path):
    spread(folder, halving(folder=tmp_path), X)
    assert counted_fits(tmp_path) == fits_of_halving()


def test_a_round_in_which_every_fit_fails_ends_the_search(folder):
    with pytest.raises(ValueError, match="All the 18 fits failed"):
        spread(folder, halving(raises=range(10)), X)


def test_a_worker_waits_while_it_hears_another_and_no_longer(folder, monkeypatch):
    beats = [b"first", b"second", b"third"]
    folder.write(heartbeat.HEARTBEAT, beats.pop(0))
    monkeypatch.setattr(heartbeat.time, "sleep", lambda _: beats and folder.write(heartbeat.HEARTBEAT, beats.pop(0)))
    with pytest.raises(SystemExit) as stopped:
        heartbeat.wait_for(folder, "never")
    assert (stopped.value.code, beats) == (STOPPED, [])


def test_a_working_worker_can_be_heard(folder, monkeypatch):
    written = threading.Event()
    monkeypatch.setattr(heartbeat, "_BEAT_SECONDS", 0.01)
    monkeypatch.setattr(Folder, "write", lambda self, name, content: name == heartbeat.HEARTBEAT and written.set())
    with heartbeat.beating(folder):
        assert written.wait(60)
