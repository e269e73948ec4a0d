"""`ParallelSearch` on a real folder. A stand-in takes the Jobs, and their workers run in this process."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from skopt import BayesSearchCV

from nightrig.errors import SetupError
from nightrig.search import ParallelSearch, SearchFailed, partial, waiting
from nightrig.search.namespace import JOB, Namespace
from nightrig.search.pod.fitting import Problem
from nightrig.search.pod.folder import Folder, open_url
from nightrig.search.pod.worker import Worker
from tests.released import api_server
from tests.support.search.estimators import Witness
from tests.support.search.local import X, assert_same_results, y
from tests.support.search.resuming import counted_fits, fits_of_halving, halving

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


class Killed(BaseException):
    pass


class Cluster:
    def __init__(self, volume, posted, monkeypatch):
        self.volume, self.posted, self.monkeypatch = volume, posted, monkeypatch
        self.kubeconfig, self.is_job_active = volume / "kubeconfig", False
        get = Namespace.get
        monkeypatch.setattr(Namespace, "get", lambda *args: self._job() if args[1] == JOB else get(*args))
        monkeypatch.setattr("nightrig.search.job.remove", lambda namespace, name: None)
        monkeypatch.setattr("importlib.metadata.packages_distributions", dict)  # It reads every installed package.

    def _job(self):
        return {"metadata": {}, "status": {}} if self.is_job_active else None

    def start(self, search, *data, **options):
        on_volume = {"storage": self.volume / "searches", "volumes": {self.volume: "shared"}}
        return ParallelSearch(search, kubeconfig=self.kubeconfig, workers=2, **on_volume, **options).fit(*data)

    def load(self, uri):
        return ParallelSearch.load(uri, kubeconfig=self.kubeconfig)

    def finish(self, search, *data):
        started = self.start(search, *data)
        self.work()
        return started

    def work(self, candidates=None, index=0):
        """Run a worker of the latest Job, to the end or until it is killed after so many candidates."""
        settings = json.loads(self.posted[-2]["data"]["settings.json"])
        evaluate, begun = Problem.evaluate, []

        def mortal(problem, candidate):
            if len(begun) == candidates:
                raise Killed
            begun.append(candidate)
            return evaluate(problem, candidate)

        worker = Worker(
            Folder(*open_url(settings["folder"], {})), index, settings["workers"], None, settings["resumes"]
        )
        with self.monkeypatch.context() as patched:
            patched.setattr(Problem, "evaluate", mortal)
            if candidates is None:
                worker.run()
            else:
                with pytest.raises(Killed):
                    worker.run()
        return begun


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    with api_server.serving(tmp_path / "kubeconfig") as posted:
        yield Cluster(tmp_path, posted, monkeypatch)


def witnessed(folder=None, values=range(1, 7), **options):
    return GridSearchCV(Witness(folder=folder, raises=(2,)), {"value": values}, cv=2, **options)


def two_metrics(estimator, X, y=None):
    return {"plain": estimator.value, "negated": -estimator.value}


def bayesian(folder):
    return BayesSearchCV(Witness(folder=folder), {"value": (0.0, 1.0)}, n_iter=6, cv=2, random_state=0)


SEARCHES = {
    "grid": witnessed,
    "several metrics": lambda folder: witnessed(folder, scoring=two_metrics, refit="negated", return_train_score=True),
    "halving": lambda folder: halving(folder=folder),
    "bayesian": bayesian,
}


@pytest.mark.parametrize("kind", SEARCHES)
def test_a_search_that_is_resumed_twice_equals_an_uninterrupted_one_and_repeats_no_fit(cluster, tmp_path, kind):
    (tmp_path / "whole").mkdir()
    whole = cluster.finish(SEARCHES[kind](tmp_path / "whole"), X)
    search = cluster.start(SEARCHES[kind](tmp_path), X)
    assert (search.partial_results(), search.partial_results()["params"]) == ({}, [])
    cluster.work(candidates=2, index=0 if kind == "bayesian" else 1)
    search.cancel()
    assert len(pd.DataFrame(search.partial_results())) == 2

    loaded = cluster.load(search.uri).resume(workers=1)
    assert not search.cancelled()
    cluster.work(candidates=whole.progress()[1] - 3)
    with pytest.raises(SearchFailed, match=f"{loaded.job_name} is not in namespace"):
        search.done()
    so_far, wanted = pd.DataFrame(search.partial_results()), pd.DataFrame(whole.cv_results_)
    assert (list(so_far), len(so_far)) == (list(wanted), len(wanted) - 1)
    columns = [name for name in wanted if name.startswith(("split", "param_", "iter", "n_resources"))]
    assert len(so_far[columns].merge(wanted[columns])) == len(so_far)

    search.resume()
    assert len(cluster.work()) == 1
    assert_same_results(loaded, whole)
    assert loaded.partial_results()["params"] == whole.cv_results_["params"]
    assert counted_fits(tmp_path) == counted_fits(tmp_path / "whole")
    assert sum(each["candidates"] for each in loaded.workers_) == len(wanted)
    loaded.delete()
    assert not Path(search.uri).exists()


def test_another_process_resumes_a_search_without_having_its_code(cluster, tmp_path):
    search = cluster.start(halving(folder=tmp_path).set_params(scoring=lambda fitted, X: fitted.value), X)
    cluster.work(candidates=3)
    search.cancel()
    script = (
        "import sys; from nightrig.search import ParallelSearch;"
        "search = ParallelSearch.load(sys.argv[1], kubeconfig=sys.argv[2]);"
        "print(len(search.partial_results()['params']), search.resume(workers=1).job_name, 'tests' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, search.uri, cluster.kubeconfig], cwd=tmp_path)
    assert not search.cancelled()
    assert printed.decode().split() == ["3", search.job_name, "False"]
    assert len(cluster.work()) == 10
    assert (search.best_params_, counted_fits(tmp_path)) == ({"value": 9}, fits_of_halving())


def test_resume_changes_the_given_options_and_keeps_the_others(cluster):
    limits = {"cpu": 3, "memory": "1Gi", "example.com/gpu": 1}
    search = cluster.start(witnessed(), pd.DataFrame(X), limits=limits, node_selector={"pool": "a"}, image="mine")
    cluster.work(candidates=2)
    search.resume(workers=9, limits={"memory": "8Gi", "example.com/gpu": None}, node_selector=None)
    cluster.load(search.uri).resume()
    config_map, job = cluster.posted[-2:]
    pod = job["spec"]["template"]["spec"]
    assert (job["spec"]["parallelism"], pod["nodeSelector"], pod["containers"][0]["image"]) == (4, {}, "mine")
    assert pod["containers"][0]["resources"]["limits"] == {"cpu": "3", "memory": "8Gi"}
    assert "pandas" in json.loads(config_map["data"]["settings.json"])["exact"]


def test_what_resume_refuses_changes_nothing(cluster):
    search = cluster.start(witnessed(), X)
    search.cancel()
    refusals = {
        r"no option limit=\. Did you mean 'limits'": {"limit": {}},
        "Give it to ParallelSearch.load": {"kubeconfig": "other"},
        "cannot change task_name": {"task_name": "other"},
        "cannot change namespace": {"namespace": "other"},
        "cannot change storage": {"storage": "s3://bucket"},
        "workers cannot see": {"volumes": {}},
        "workers= cannot be 0": {"workers": 0},
        "limits= cannot be '8Gi'": {"limits": "8Gi"},
    }
    for message, options in refusals.items():
        with pytest.raises(SetupError, match=message):
            search.resume(**options)
    record = json.loads(Path(search.uri, "search.json").read_text())
    record["fit"]["requirements"]["versions"]["scikit-learn"] = "0.1"
    Path(search.uri, "search.json").write_text(json.dumps(record))
    with pytest.raises(SetupError, match=r"begun with scikit-learn 0\.1, and this process has 1\."):
        cluster.load(search.uri).resume()
    assert search.cancelled()


def test_a_finished_or_deleted_search_is_not_resumed(cluster):
    search = cluster.finish(witnessed(), X)
    with pytest.raises(SetupError, match="is finished, so there is nothing to resume"):
        search.resume()
    search.delete()
    for method in (search.resume, search.partial_results):
        with pytest.raises(SearchFailed, match="no longer at"):
            method()


def test_a_search_in_the_released_format_has_partial_results_and_is_resumed(cluster, tmp_path):
    folder = shutil.copytree(Path(api_server.__file__).with_name("940686a") / "search", tmp_path / "search")
    record = json.loads((folder / "search.json").read_text())
    if not sys.version.startswith(f"{record['python']}."):
        pytest.skip(f"only Python {record['python']} may load it")
    for name in ("results/1", "estimator.pkl", "summary.pkl"):
        (folder / record["fit"]["name"] / name).unlink()
    search = cluster.load(folder)
    assert search.partial_results()["params"] == [{"max_depth": 1}]
    search.resume(storage=tmp_path, volumes={tmp_path: "shared"})
    assert cluster.work() == [{"max_depth": 3}]
    assert_same_results(search, clone(search.search).fit(X, y))


@pytest.mark.parametrize(
    ("search", "shown"),
    [
        (witnessed(), "6/6 candidates best score 6 0:"),
        (witnessed(scoring=two_metrics, refit="negated"), "best negated -1 0:"),
        (witnessed(scoring=two_metrics, refit=False), "best plain 6 0:"),
        (halving().set_params(scoring=lambda fitted, X: fitted.value / len(X)), "best score 0.125 in round 3 0:"),
    ],
)
def test_the_bar_ends_with_the_best_score_even_if_it_fell_behind(cluster, capsys, monkeypatch, search, shown):
    monkeypatch.setattr(partial, "_BATCH", 2)
    monkeypatch.setenv("COLUMNS", "120")
    finished = cluster.finish(search, X)
    for seconds in (0, 60):
        monkeypatch.setattr(waiting, "_DOWNLOAD_SECONDS", seconds)
        finished.wait()
        assert shown in capsys.readouterr().err


def test_the_bar_shows_the_best_so_far_and_downloads_each_result_once(cluster, capsys, monkeypatch):
    search, read_many, read = cluster.start(witnessed(), X), Folder.read_many, []
    best = max(each["value"] for each in cluster.work(candidates=3))
    cluster.is_job_active = True
    monkeypatch.setattr("nightrig.search.job.start_problems", lambda *_: [])
    monkeypatch.setattr(Folder, "read_many", lambda folder, names: read.extend(names) or read_many(folder, names))
    monkeypatch.setattr(waiting.time, "sleep", lambda _: (_ for _ in ()).throw(KeyboardInterrupt))
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            search.wait()
        assert f"3/6 candidates best score {best}" in capsys.readouterr().err
    assert len(search.partial_results()["params"]) == len(read) == 3


METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function", "score_samples", "transform")
ATTRIBUTES = ("classes_", "n_features_in_", "feature_names_in_", "n_splits_", "multimetric_")
OTHERS = ("inverse_transform", "score", "scorer_", "refit_time_", "n_resources_")
SVC_WINS = {"model": [SVC(), LogisticRegression(C=1e-9)], "pca__n_components": [2]}


@pytest.mark.parametrize(
    "local",
    [
        GridSearchCV(LogisticRegression(), {"C": [0.01, 1]}, cv=2, scoring="neg_log_loss"),
        GridSearchCV(Ridge(), {"alpha": [1, 9]}, cv=2, scoring=["r2", "neg_max_error"], refit="neg_max_error"),
        GridSearchCV(PCA(), {"n_components": [1, 2]}, cv=2),
        GridSearchCV(Pipeline([("pca", PCA()), ("model", LogisticRegression())]), SVC_WINS, cv=2),
        GridSearchCV(SVC(), {"C": [1, 2]}, cv=2, refit=False),
    ],
    ids=["classifier", "several metrics", "transformer", "a winner of another kind", "no refit"],
)
def test_it_has_what_the_local_search_has_and_no_more(cluster, local):
    def names_of(search):
        return [name for name in (*METHODS, *ATTRIBUTES, *OTHERS) if hasattr(search, name)]

    frame = pd.DataFrame(X, columns=list("abcd"))
    search, local = cluster.start(local, frame, y), clone(local)
    cluster.is_job_active = True
    assert names_of(search) == names_of(local)
    with pytest.raises(NotFittedError, match="0 of 2 candidates, and is still running"):
        search.score(frame, y)

    cluster.work()
    assert names_of(search) == names_of(local.fit(frame, y))
    for name in {*METHODS} & {*names_of(local)}:
        np.testing.assert_array_equal(getattr(search, name)(frame), getattr(local, name)(frame))
    for name in {*ATTRIBUTES} & {*names_of(local)}:
        np.testing.assert_array_equal(getattr(search, name), getattr(local, name))
    if local.refit:
        assert search.score(frame, y) == local.score(frame, y)


def test_what_is_absent_is_explained(cluster):
    search, without = (
        cluster.finish(GridSearchCV(SVC(), {"C": [1]}, cv=2, refit=each), X, y) for each in (True, False)
    )
    assert get_scorer("roc_auc")(cluster.finish(search.search, X, y > 0), X, y > 0) == 1
    for attempt, message in [
        (lambda: search.transform, "no transform, since its SVC has none"),
        (lambda: search.n_resources_, "Only a halving search does"),
        (lambda: without.score(X, y), "refit=False.*no score"),
        (lambda: without.decision_function, "refit=False.*no decision_function"),
        (lambda: without.classes_, "refit=False.*no classes_"),
    ]:
        with pytest.raises(SetupError, match=message):
            attempt()
