"""The real planner and workers, in this process, on a real folder."""

import pickle
import threading
import types

import fsspec
import numpy as np
import pytest
import sklearn
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, RandomizedSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from skopt import BayesSearchCV

from nightrig.search import planning
from nightrig.search.pod import claims
from nightrig.search.pod.folder import CLAIMS, ESTIMATOR, INPUTS, RESULTS, SUMMARY, Folder, read_data
from nightrig.search.pod.worker import Worker
from tests.support.search.estimators import Witness, fits_in
from tests.support.search.local import X, assert_same_results, y

pytestmark = pytest.mark.slow

WEIGHTS, GROUPS = np.linspace(0.1, 3, len(y)), np.arange(len(y)) % 5


@pytest.fixture
def folder(tmp_path):
    return Folder(fsspec.filesystem("file"), str(tmp_path / "fit"))


def planned(folder, search, X, y=None, workers=1, **fit_params):
    plan = planning.plan(search, X, y, fit_params, workers, lambda name, url: read_data(url, {}, is_target=name == "y"))
    folder.write(INPUTS, plan.inputs)
    return plan


def spread(folder, search, *arrays, workers=2, **fit_params):
    """Each worker has claimed its first share beforehand, or the first would leave nothing to the others."""
    plan = planned(folder, search, *arrays, workers=workers, **fit_params)
    units = len(pickle.loads(plan.inputs)["parts"]) or plan.candidates
    for worker in range(plan.workers):
        for unit in claims.first_share(units, worker, plan.workers):
            claims.claim(folder / CLAIMS, unit, worker)
    for worker in range(plan.workers):
        Worker(folder, worker, plan.workers).run()
    return outcome(folder)


def outcome(folder):
    summary = pickle.loads(folder.read(SUMMARY))
    summary["search"].best_estimator_ = pickle.loads(folder.read(ESTIMATOR))
    return types.SimpleNamespace(**summary)


def svc_grid(**options):
    return GridSearchCV(SVC(), {"C": [0.01, 1, 100]}, **{"cv": 2, **options})


@pytest.mark.parametrize("workers", [1, 3, 50])
def test_s3_s17_a_grid_equals_the_local_one_whatever_the_workers(folder, workers):
    search = GridSearchCV(SVC(), [{"C": [0.01, 1], "gamma": [0.1, 9]}, {"kernel": ["linear"]}], cv=2)
    found, local = spread(folder, search, X, y, workers=workers), clone(search).fit(X, y)
    assert_same_results(found.search, local)
    assert (found.search.predict(X) == local.predict(X)).all()
    assert len(found.workers) == min(workers, 5)
    assert all(each["candidates"] for each in found.workers)


@pytest.mark.parametrize("seed", [lambda: 7, lambda: np.random.RandomState(7)], ids=["number", "RandomState"])
def test_s4_s5_a_seeded_random_search_draws_the_local_candidates(folder, seed):
    search = RandomizedSearchCV(SVC(), {"C": stats.loguniform(0.01, 9)}, n_iter=5, cv=2, random_state=seed())
    found = spread(folder, search, X, y, workers=3)
    assert_same_results(found.search, search.fit(X, y))
    assert sorted(each["candidates"] for each in found.workers) == [1, 2, 2]


CASES = {
    "several metrics": lambda: (
        svc_grid(scoring=["accuracy", "f1_macro"], refit="f1_macro", return_train_score=True),
        (X, y),
        {},
    ),
    "own scorer and refit": lambda: (
        svc_grid(scoring=lambda fitted, X, y: {"vectors": len(fitted.support_)}, refit=lambda results: 1),
        (X, y),
        {},
    ),
    "pipeline steps": lambda: (
        GridSearchCV(
            Pipeline([("scale", None), ("svc", SVC())]), {"scale": [StandardScaler(), MinMaxScaler(), None]}, cv=2
        ),
        (X, y),
        {"svc__sample_weight": WEIGHTS},
    ),
    "sparse": lambda: (svc_grid(), (sparse.csr_matrix(X), y), {}),
    "groups and weights": lambda: (svc_grid(cv=GroupKFold(2)), (X, y), {"groups": GROUPS, "sample_weight": WEIGHTS}),
    "precomputed kernel": lambda: (GridSearchCV(SVC(kernel="precomputed"), {"C": [0.01, 1]}, cv=2), (X @ X.T, y), {}),
    "no y": lambda: (GridSearchCV(KMeans(random_state=0), {"n_clusters": [2, 3]}, cv=2), (X,), {}),
    "a search in a search": lambda: (GridSearchCV(svc_grid(), {"estimator__gamma": [0.1, 9]}, cv=2), (X, y), {}),
    "folds from a generator": lambda: (svc_grid(cv=KFold(2, shuffle=True, random_state=1).split(X)), (X, y), {}),
}


@pytest.mark.parametrize("case", CASES)
def test_it_takes_what_the_local_search_takes(folder, case):
    search, arrays, fit_params = CASES[case]()
    found = spread(folder, search, *arrays, **fit_params).search
    assert_same_results(found, search.fit(*arrays, **fit_params))
    assert (found.predict(arrays[0]) == search.predict(arrays[0])).all()


def test_metadata_routing_reaches_the_workers(folder):
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = SVC().set_fit_request(sample_weight="weights").set_score_request(sample_weight=False)
        search = GridSearchCV(estimator, {"C": [0.01, 1]}, cv=GroupKFold(2))
        planned(folder, search, X, y, groups=GROUPS, weights=WEIGHTS)
        search.fit(X, y, groups=GROUPS, weights=WEIGHTS)
    Worker(folder, 0, 1).run()
    assert_same_results(outcome(folder).search, search)


@pytest.mark.parametrize("suffix", [".npy", ".pkl", ".csv", ".parquet"])
def test_data_at_a_url_is_not_uploaded_again(folder, tmp_path, suffix):
    import pandas as pd

    for name, table in {"X": pd.DataFrame(X, columns=list("abcd")), "y": pd.DataFrame({"species": y})}.items():
        {
            ".npy": lambda path, table=table: np.save(path, table.squeeze()),
            ".pkl": table.squeeze().to_pickle,
            ".csv": lambda path, table=table: table.to_csv(path, index=False),
            ".parquet": table.to_parquet,
        }[suffix](tmp_path / f"{name}{suffix}")
    found = spread(folder, svc_grid(), tmp_path / f"X{suffix}", str(tmp_path / f"y{suffix}"))
    assert_same_results(found.search, svc_grid().fit(X, y))
    assert pickle.loads(folder.read(INPUTS))["problem"]["X"] is None


def test_s9_unseeded_shuffling_gives_every_worker_the_same_folds(folder):
    search = GridSearchCV(Ridge(), {"copy_X": [True] * 4}, cv=KFold(3, shuffle=True))
    assert len(set(spread(folder, search, X, y, workers=4).search.cv_results_["split0_test_score"])) == 1


def test_s10_the_highest_score_wins_nan_loses_and_the_first_of_a_tie(folder):
    search = GridSearchCV(Witness(raises=(9,)), {"value": [9, 1, 3, 3, 2]}, cv=2)
    found = spread(folder, search, X, workers=5)
    assert list(found.search.cv_results_["rank_test_score"]) == [5, 4, 1, 1, 3]
    assert (found.search.best_index_, found.search.best_estimator_.value) == (2, 3)
    assert any("cannot fit 9" in each for each in found.warnings)


def test_warnings_show_no_secret(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PASSWORD", "correct-horse")
    (tmp_path / "PASSWORD").write_text("correct-horse")
    planned(folder, GridSearchCV(Witness(raises=(9,)), {"value": [9, 1]}, cv=2), X)
    Worker(folder, 0, 1, secret=str(tmp_path)).run()
    assert "cannot fit 9 with <redacted>" in outcome(folder).warnings[0]


def test_a_search_in_which_every_fit_fails_has_no_outputs(folder):
    with pytest.raises(ValueError, match=r"(?s)All the 4 fits failed.*cannot fit"):
        spread(folder, GridSearchCV(Witness(raises=(1, 2)), {"value": [1, 2]}, cv=2), X)
    assert SUMMARY not in folder.names()


def test_the_winner_is_refitted_once_even_if_workers_start_again(folder, tmp_path):
    spread(folder, GridSearchCV(Witness(folder=tmp_path), {"value": [1, 3, 2]}, cv=2), X)
    for worker in range(2):
        Worker(folder, worker, 2).run()
    fits = sorted(fit[:2] for fit in fits_in(tmp_path))
    assert fits == [(1, 75), (1, 75), (2, 75), (2, 75), (3, 75), (3, 75), (3, 150)]


def test_of_many_workers_at_once_only_one_gets_a_claim(folder):
    won, gate = [], threading.Barrier(8)

    def reach(worker):
        gate.wait()
        won.extend(unit for unit in range(10) if claims.claim(folder, unit, worker))

    threads = [threading.Thread(target=reach, args=(worker,)) for worker in range(8)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert sorted(won) == list(range(10))


def test_s8_a_restarted_bayesian_part_goes_on_as_it_would_have(folder, tmp_path):
    options = {"n_iter": 12, "optimizer_kwargs": {"n_initial_points": 6}, "cv": 2, "random_state": 0}
    search = BayesSearchCV(Witness(folder=tmp_path), {"value": (0.0, 1.0)}, **options)
    whole = spread(folder, search, X).search
    assert whole.best_score_ > 0.999  # Twelve random draws would rarely come so close.
    for lost in (SUMMARY, f"{RESULTS}/4", f"{RESULTS}/5", "../fits"):
        folder.filesystem.rm(f"{folder.path}/{lost}")
    for worker in range(2):
        Worker(folder, worker, 2).run()
    assert outcome(folder).search.cv_results_["params"] == whole.cv_results_["params"]
    assert [samples for _, samples, _ in fits_in(tmp_path)].count(75) == 2 * 2


@pytest.mark.filterwarnings("ignore:The objective has been evaluated")
def test_a_bayesian_search_takes_estimators_as_choices_failures_and_several_metrics(folder):
    space = {"model": [RidgeClassifier(), GaussianNB(), SVC(C=-1), SVC()], "scale__with_mean": [True]}
    pipeline = Pipeline([("scale", StandardScaler()), ("model", SVC())])
    options = {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro", "error_score": np.nan, "cv": 2}
    found = spread(folder, BayesSearchCV(pipeline, space, n_iter=15, random_state=0, **options), X, y, workers=3).search
    scores = found.cv_results_["mean_test_f1_macro"]
    assert len(scores) == 15
    assert np.isnan(scores).any()
    assert found.best_score_ == np.nanmax(scores)
    assert (found.predict(X) == y).mean() > 0.9
