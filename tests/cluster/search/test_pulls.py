"""Slow and failed pulls of the store's and the workers' image, by the real kubelet."""

import json

import pytest
from sklearn.model_selection import GridSearchCV

from nightrig.errors import SetupError
from nightrig.sandbox.images import base
from nightrig.search import SearchFailed, store, waiting
from tests.support import registry
from tests.support.search.estimators import Witness
from tests.support.search.local import X

TIMEOUT = 600


def grid():
    return GridSearchCV(Witness(), {"value": [1, 2]}, cv=2)


@pytest.fixture
def serving(sandbox):
    with registry.serving(sandbox, python=base.python_image()):
        yield


@pytest.fixture(scope="module")
def on_volume(namespace):
    volume = namespace.shared_volume("shared")
    return {"storage": f"{volume}/searches", "volumes": {str(volume): "shared"}}


@pytest.fixture
def without_store(namespace):
    yield
    namespace.kubectl("delete", "deployment", store.SHARED_NAME, "--ignore-not-found", "--cascade=foreground")


@pytest.mark.soak
@pytest.mark.usefixtures("serving", "without_store")
@pytest.mark.parametrize("behaviour", ["slow-45", "flaky"])
def test_the_store_outlasts_a_pull_that_is_slow_or_fails_once(namespace, monkeypatch, behaviour):
    monkeypatch.setattr(store, "_START_SECONDS", 30)
    search = namespace.search(grid(), image=registry.image_name("python", behaviour))
    search.persist()
    assert namespace.get("deployment", store.SHARED_NAME)["status"]["readyReplicas"] == 1


@pytest.mark.soak
@pytest.mark.usefixtures("serving", "without_store")
def test_the_store_gives_up_on_a_pull_that_never_ends(namespace, monkeypatch):
    monkeypatch.setattr(store, "_START_SECONDS", 15)
    monkeypatch.setattr("nightrig.search.namespace.PULL_SECONDS", 5)
    with pytest.raises(SetupError, match=r"(?s)does not start.*still pulling the image"):
        namespace.search(grid(), image=registry.image_name("python", "slow-3600")).persist()


def test_wait_ends_when_no_worker_can_pull_its_image(namespace, on_volume, monkeypatch):
    monkeypatch.setattr(waiting, "_SECONDS_BETWEEN_DIAGNOSES", 1)
    search = namespace.search(grid(), image="Python:3", workers=2, **on_volume).fit(X)  # No registry is asked for it.
    with pytest.raises(SearchFailed, match=r"(?s)No worker .* can pull its image.*Python:3"):
        search.wait(TIMEOUT, progress=False)
    job = namespace.get("job", search.resume(image="Python:4").job_name)  # Though the first Job was still active.
    assert job["spec"]["template"]["spec"]["containers"][0]["image"] == "Python:4"
    search.delete()


@pytest.mark.soak
@pytest.mark.usefixtures("serving")
def test_a_failed_pull_fails_the_scenarios_checks_before_their_timeout(namespace, on_volume, nightrig):
    conf = {"namespace": namespace.name, "workers": 1, "image": registry.image_name("absent", "quick"), **on_volume}
    result = nightrig(
        "run", "parallel_search", "--conf", json.dumps(conf), "--kubeconfig", namespace.sandbox.kubeconfig
    )
    steps = result.record("parallel_search").problems
    assert (result.code, len(steps)) == (1, 3)
    assert all("cannot pull its image" in each.summary for each in steps)


SLOW = """
from nightrig import SearchOperator, SearchSensor, scenario

def start(parallel):
    from sklearn import model_selection, svm

    grid = model_selection.GridSearchCV(svm.SVC(), {{"C": [1]}}, cv=2)
    return parallel(grid, workers=1, requests={{"cpu": "50m"}}, **{options!r}).fit([[0], [1], [2], [3]], [0, 1, 0, 1])

@scenario(checks={{"T1": "It is tuned"}})
def slow():
    job = SearchOperator(task_id="start", check="T1", search=start)
    SearchSensor(task_id="finished", check="T1", resource=job.output, timeout=45)

slow()
"""


@pytest.mark.soak
@pytest.mark.usefixtures("serving")
def test_the_workers_pull_does_not_count_against_the_sensors_timeout(namespace, on_volume, nightrig, tmp_path):
    options = {"image": registry.image_name("python", "slow-70"), **on_volume}
    (tmp_path / "slow.py").write_text(SLOW.format(options=options))
    conf = json.dumps({"namespace": namespace.name})
    result = nightrig("run", "slow.py", "--conf", conf, "--kubeconfig", namespace.sandbox.kubeconfig)
    assert result.statuses("slow") == {"T1": "passed"}
