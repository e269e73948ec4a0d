"""Real Jobs on the sandbox."""

import collections
import json
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from nightrig.errors import SetupError
from nightrig.search import ParallelSearch, SearchFailed
from tests.support.search.estimators import Witness, fits_in
from tests.support.search.local import X, assert_same_results, y
from tests.support.search.resuming import cancel_and_resume

TIMEOUT = 600
PASSWORD = "correct-horse-battery"


def endless():
    return GridSearchCV(Witness(held=1), {"value": [1]}, cv=2)


@pytest.fixture(scope="module", autouse=True)
def failing(namespace):
    """Started first and judged last, since the Job pauses for half a minute between its tries."""
    namespace.create("Secret", "login", stringData={"PASSWORD": PASSWORD})
    search = GridSearchCV(Witness(raises=(2,)), {"value": [2]}, cv=2, error_score="raise")
    return namespace.search(search, secret="login").fit(X)


@pytest.fixture(scope="module")
def volume(namespace):
    return namespace.shared_volume("shared")


def test_s14_s16_s17_a_search_is_fitted_loaded_refitted_and_deleted(namespace, capsys):
    frame, species = load_iris(return_X_y=True, as_frame=True)
    local = GridSearchCV(LogisticRegression(max_iter=500), {"C": [0.01, 1, 100]}, cv=3)
    search = namespace.search(local, task_name="Iris_1", limits={"cpu": 0.9, "memory": "1Gi"}).fit(frame, species)
    job = namespace.get("job", search.job_name)["spec"]
    assert job["parallelism"] == 1  # The sandbox's nodes.
    assert job["template"]["spec"]["containers"][0]["resources"]["limits"] == {"cpu": "900m", "memory": "1Gi"}
    search.wait(TIMEOUT)
    assert f"3/3 candidates best score {search.best_score_:.4g}" in capsys.readouterr().err

    loaded = ParallelSearch.load(search.uri, kubeconfig=namespace.sandbox.kubeconfig)
    assert_same_results(loaded, local.fit(frame, species))
    assert (loaded.best_params_, loaded.best_score_) == (local.best_params_, local.best_score_)
    for method in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        np.testing.assert_allclose(getattr(loaded, method)(frame), getattr(local, method)(frame))
    assert (loaded.score(frame, species), list(loaded.classes_)) == (local.score(frame, species), [0, 1, 2])
    assert not hasattr(loaded.result(), "best_estimator_")
    assert list(loaded.result(download=True).feature_names_in_) == list(frame)
    stale = ParallelSearch.load(search.uri, kubeconfig=namespace.sandbox.kubeconfig)

    loaded.search.set_params(param_grid={"C": [7]}, refit=False)
    loaded.fit(X, y)
    assert namespace.names("jobs,configmaps", search) == []
    with pytest.raises(SearchFailed, match="replaced by another"):
        stale.done()
    stale.delete()
    assert loaded.wait(TIMEOUT, progress=False).best_params_ == {"C": 7}
    with pytest.raises(SetupError, match="refit=False"):
        loaded.predict(X)

    loaded.delete()
    assert namespace.names("jobs,configmaps", loaded) == []
    with pytest.raises(SetupError, match="No search is saved"):
        ParallelSearch.load(search.uri, kubeconfig=namespace.sandbox.kubeconfig)


def delete(namespace, pod):
    namespace.kubectl("delete", "pod", pod)


def evict(namespace, pod):
    eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}})
    path = f"/api/v1/namespaces/{namespace.name}/pods/{pod}/eviction"
    namespace.kubectl("create", f"--raw={path}", "--filename=-", stdin=eviction)
    namespace.kubectl("wait", "--for=delete", f"pod/{pod}", f"--timeout={TIMEOUT}s")


def kill(namespace, pod):
    """As the kernel does for want of memory."""
    code = "import os; os.kill(int(open('/proc/1/task/1/children').read().split()[0]), 9)"
    subprocess.run(
        [*namespace.sandbox.kubectl_command(), "-n", namespace.name, "exec", pod, "--", "python3", "-c", code]
    )
    namespace.eventually(lambda: namespace.get("pod", pod)["status"]["phase"] == "Failed")


@pytest.mark.parametrize("end", [delete, *(pytest.param(each, marks=pytest.mark.soak) for each in (evict, kill))])
def test_a_search_outlives_its_driver_and_a_worker(namespace, volume, caplog, end):
    folder = volume / end.__name__
    folder.mkdir()
    folder.chmod(0o777)
    np.save(folder / "X.npy", X)
    notebook = f"""
        from sklearn.model_selection import GridSearchCV
        from nightrig.search import ParallelSearch
        from tests.support.search.estimators import Witness

        class Doubled(Witness):
            def predict(self, X):
                return [2 * self.value] * len(X)

        def negated(estimator, X, y=None):
            return -estimator.value

        search = GridSearchCV(Doubled(folder="{folder}", held=5), {{"value": range(1, 9)}}, cv=2, scoring=negated)
        spread = ParallelSearch(
            search, kubeconfig="{namespace.sandbox.kubeconfig}", namespace="{namespace.name}", workers=2,
            storage="{folder}/searches", volumes={{"{volume}": "shared"}}, requests={{"cpu": "50m"}},
        )
        print(spread.fit("{folder}/X.npy").uri)
    """
    uri = subprocess.check_output([sys.executable, "-c", textwrap.dedent(notebook)], text=True).strip()
    search = ParallelSearch.load(uri, kubeconfig=namespace.sandbox.kubeconfig)

    # While one worker is held up, the other does all the rest.
    namespace.eventually(lambda: search.done() or search.progress() == (7, 8))  # done() raises if the Job has failed.
    assert search.result() is None
    assert "has done 7 of 8 candidates" in caplog.text
    with pytest.raises(NotFittedError, match=r"7 of 8.*Call wait"):
        search.predict(X)
    (host,) = namespace.eventually(lambda: search.done() or [pod for value, _, pod in fits_in(folder) if value == 5])
    end(namespace, next(name for name in namespace.names("pods", search) if name.startswith(f"{host}-")))
    (folder / "released").touch()

    assert search.wait(TIMEOUT, progress=False).predict(X[:1]) == [2]
    assert list(search.cv_results_["mean_test_score"]) == list(range(-1, -9, -1))
    fits = collections.Counter(fit[:2] for fit in fits_in(folder))
    assert fits == {**{(value, 75): 2 for value in range(1, 9)}, (5, 75): 3, (1, 150): 1}
    assert sum(each["candidates"] for each in search.workers_) == 8


def test_a_halving_search_in_the_default_store_is_cancelled_and_resumed(namespace):
    cancel_and_resume(namespace, "resumed")


def test_s11_s15_cancelling_is_repeatable_and_scoped_and_a_deleted_job_fails(namespace):
    nowhere = {"workers": 1, "node_selector": {"pool": "none"}}
    cancelled, other = (namespace.search(endless(), **nowhere).fit(X) for _ in range(2))
    namespace.eventually(
        lambda: "FailedScheduling" in namespace.kubectl("events", f"--for=pod/{_pod(namespace, other)}")
    )
    with pytest.raises(TimeoutError, match=r"(?s)0 of 1 candidates.*unschedulable.*selector"):
        other.wait(0, progress=False)

    cancelled.cancel()
    cancelled.cancel()
    namespace.eventually(lambda: not namespace.names("jobs,pods,configmaps", cancelled))
    assert len(namespace.names("jobs,pods", other)) == 2
    assert (cancelled.done(), other.cancelled()) == (False, False)
    assert ParallelSearch.load(cancelled.uri, kubeconfig=namespace.sandbox.kubeconfig).cancelled()
    with pytest.raises(SearchFailed, match="was cancelled"):
        cancelled.wait(progress=False)

    namespace.kubectl("delete", "job", other.job_name)
    with pytest.raises(SearchFailed, match="deleted before the search ended"):
        other.done()


def _pod(namespace, search):
    return namespace.eventually(lambda: namespace.names("pods", search))[0]


def test_a_version_mismatch_fails_the_search_at_once(namespace, tmp_path, monkeypatch):
    (tmp_path / "six-0.1.dist-info").mkdir()
    (tmp_path / "six-0.1.dist-info/METADATA").write_text("Name: six\nVersion: 0.1\n")
    monkeypatch.syspath_prepend(tmp_path)
    search = namespace.search(endless(), packages=["six"]).fit(X)
    with pytest.raises(SearchFailed, match=r"six is 1\.\S+ in the image and 0\.1 in the driver"):
        search.wait(TIMEOUT, progress=False)
    assert (search.progress(), len(namespace.names("pods", search))) == ((0, 1), 1)


def test_what_only_the_cluster_or_the_storage_knows_is_refused_before_any_job(namespace, volume):
    (volume / "file").touch()
    refusals = {
        "Cannot use .*file/searches.*NotADirectory": {
            "storage": volume / "file/searches",
            "volumes": {volume: "shared"},
        },
        "no Secret absent": {"secret": "absent"},
        "no PersistentVolumeClaim absent": {"volumes": {"/data": "absent"}},
        "no namespace absent": {"namespace": "absent"},
        "no schedulable node with the labels pool=none": {"node_selector": {"pool": "none"}},
        "refuses the search's Job.*quantities": {"requests": {"memory": "2 gigs"}},
    }
    for message, options in refusals.items():
        with pytest.raises(SetupError, match=message):
            namespace.search(endless(), task_name="refused", **options).fit(X)
    assert "refused" not in namespace.kubectl("get", "jobs,configmaps")


def test_s11_a_worker_that_keeps_failing_fails_the_search_with_its_traceback(namespace, failing):
    with pytest.raises(SearchFailed, match=r"(?s)Traceback.*in fit.*ArithmeticError: cannot fit 2 with <redacted>"):
        failing.wait(TIMEOUT, progress=False)
    pods = namespace.names("pods", failing)
    assert len(pods) == 3
    assert PASSWORD not in namespace.kubectl("logs", pods[0]) + json.dumps(namespace.get("pods,jobs,configmaps"))
    namespace.kubectl("delete", "pods", *pods)
    with pytest.raises(SearchFailed, match="ArithmeticError"):
        failing.done()


@pytest.mark.soak
def test_a_misspelt_image_is_named_and_spoils_no_later_search(namespace):
    namespace.kubectl("delete", "deployment", "nightrig-search", "--cascade=foreground")
    search = GridSearchCV(Witness(), {"value": [1, 2]}, cv=2)
    with pytest.raises(SetupError, match=r"(?s)store nightrig-search.*cannot pull the image.*pyton"):
        namespace.search(search, image="pyton:3").fit(X)
    large = np.random.default_rng(0).random((50_000, 100))  # Far more than the API server takes in one object.
    assert namespace.search(search).fit(large).wait(TIMEOUT, progress=False).best_params_ == {"value": 2}


def test_s15_a_job_is_recorded_before_it_is_started(namespace):
    """Last, since admission may go on heeding the quota for a moment after it is deleted."""
    namespace.create("ResourceQuota", "one-more", spec={"hard": {"configmaps": "0"}})
    try:
        namespace.eventually(lambda: namespace.get("quota", "one-more").get("status"))
        search = namespace.search(endless())
        with pytest.raises(SetupError, match="exceeded quota"):
            search.fit(X)
    finally:
        namespace.kubectl("delete", "quota", "one-more")
    assert ParallelSearch.load(search.uri, kubeconfig=namespace.sandbox.kubeconfig).job_name.startswith(
        search.task_name
    )
