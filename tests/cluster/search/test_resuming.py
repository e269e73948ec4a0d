"""Halving, partial results and resuming, with real Jobs on the sandbox."""

import collections
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from nightrig.search import ParallelSearch, SearchFailed
from tests.support.search.estimators import Witness, fits_in
from tests.support.search.local import HalvingRandomSearchCV, X, assert_same_results, y
from tests.support.search.resuming import TIMEOUT, cancel_and_resume, counted_fits, fits_of_halving, halving

pytestmark = pytest.mark.soak  # test_jobs.py has the case that CI runs.


def test_a_halving_search_on_a_volume_is_cancelled_and_resumed(namespace):
    cancel_and_resume(namespace, "resumed", storage="volume")


def test_several_workers_give_the_local_halving_search(namespace, capsys):
    def slowly(estimator, X, y):
        import time

        time.sleep(0.15)
        return estimator.score(X, y)

    space = {"C": stats.loguniform(0.01, 100), "gamma": stats.loguniform(0.01, 10)}
    local = HalvingRandomSearchCV(SVC(), space, cv=2, scoring=slowly, random_state=np.random.RandomState(3))
    search = namespace.search(local, workers=3).fit(X, y).wait(TIMEOUT)
    assert_same_results(search, local.fit(X, y))
    assert f"18/18 candidates best score {local.best_score_:.4g} in round 3" in capsys.readouterr().err
    assert sum(each["candidates"] > 0 for each in search.workers_) > 1
    assert len(namespace.names("pods", search)) == 3


def test_a_search_that_ran_out_of_memory_goes_on_with_more(namespace):
    class Greedy(Witness):
        def fit(self, X, y=None):
            np.ones(60_000_000 if self.value == 1 else 1)
            return super().fit(X, y)

    volume = namespace.shared_volume("greedy")
    grid = GridSearchCV(Greedy(folder=volume), {"value": range(1, 5)}, cv=2)
    search = namespace.search(grid, workers=1, volumes={volume: "greedy"}, limits={"memory": "300Mi"}).fit(X)
    with pytest.raises(SearchFailed, match=r"(?i)memory|SIGKILL"):
        search.wait(TIMEOUT, progress=False)
    assert list(search.partial_results()["param_value"]) == [3]  # The first of the worker's share.

    assert search.resume(limits={"memory": "1Gi"}).wait(TIMEOUT, progress=False).best_params_ == {"value": 4}
    assert counted_fits(volume) == {(4, 150): 1, **{(value, 75): 2 for value in range(1, 5)}}
    jobs = [each["metadata"]["name"] for each in namespace.get("jobs,configmaps")["items"]]
    assert [name for name in jobs if name.startswith(search.task_name)] == [search.job_name] * 2


def test_a_released_search_is_resumed(namespace):
    volume = namespace.shared_volume("released")
    folder = shutil.copytree(Path(__file__).parents[2] / "released/940686a/search", volume / "search")
    record = json.loads((folder / "search.json").read_text())
    if not sys.version.startswith(f"{record['python']}."):
        pytest.skip(f"only Python {record['python']} may load it")
    record["options"]["namespace"] = namespace.name
    (folder / "search.json").write_text(json.dumps(record))
    for name in ("results/1", "estimator.pkl", "summary.pkl"):
        (folder / record["fit"]["name"] / name).unlink()

    search = ParallelSearch.load(folder, kubeconfig=namespace.sandbox.kubeconfig)
    search.resume(storage=volume, volumes={volume: "released"}, requests={"cpu": "50m"}).wait(TIMEOUT, progress=False)
    assert_same_results(search, search.search.fit(X, y))
    assert "node-1" in search.workers_[0]["nodes"]  # The result that was kept.


def test_halving_survives_a_lost_worker_whose_room_is_taken(namespace):
    volume = namespace.shared_volume("full")
    namespace.kubectl("delete", "jobs,deployments", "--all", "--cascade=foreground")
    namespace.create("ResourceQuota", "two-pods", spec={"hard": {"pods": "2"}})
    try:
        namespace.eventually(lambda: namespace.get("quota", "two-pods").get("status"))
        options = {"workers": 3, "storage": volume / "searches", "volumes": {volume: "full"}}
        search = namespace.search(halving(folder=volume, held=5), **options).fit(X)
        namespace.eventually(lambda: search.done() or (search.progress() == (8, 13) and (5, 8) in counted_fits(volume)))
        (host,) = (pod for value, _, pod in fits_in(volume) if value == 5)
        namespace.kubectl("delete", "pod", next(name for name in namespace.names("pods", search) if f"{host}-" in name))
        (volume / "released").touch()
        assert_same_results(search.wait(TIMEOUT, progress=False), halving().fit(X))
    finally:
        namespace.kubectl("delete", "quota", "two-pods")
    assert counted_fits(volume) == fits_of_halving() + collections.Counter([(5, 8)])
