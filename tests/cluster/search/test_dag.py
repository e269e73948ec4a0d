import json
import re

import pytest

from tests.support.folders import CHECKOUT

DOCS = CHECKOUT / "docs/parallel_search.md"

FAILING = """
from nightrig import SearchOperator, SearchSensor, scenario

def start(parallel):
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import SVC

    def score(estimator, X, y):
        raise ArithmeticError("no score today")

    search = GridSearchCV(SVC(), {"C": [1]}, cv=2, scoring=score, error_score="raise")
    return parallel(search, requests={"cpu": "50m"}).fit([[0], [1], [2], [3]], [0, 1, 0, 1])

@scenario(checks={"T1": "It is tuned"})
def doomed():
    job = SearchOperator(task_id="start", check="T1", search=start)
    SearchSensor(task_id="finished", check="T1", resource=job.output)

doomed()
"""


def test_the_scenario_passes_reports_and_cleans_up(sandbox, nightrig):
    before = set(sandbox.kubectl("get", "namespaces", "--output=name").split())
    result = nightrig("run", "parallel_search", "--kubeconfig", sandbox.kubeconfig)
    assert result.statuses("parallel_search") == {"S17 grid": "passed", "S5 random": "passed", "S8 bayes": "passed"}
    assert result.code == 0
    report = result.file("parallel_search", "report.html")
    for shown in ("the best of 20 candidates", "BayesSearchCV: the score of each candidate", "time per worker"):
        assert shown in report
    after = set(sandbox.kubectl("get", "namespaces", "--output=name").split())
    assert not [name for name in after - before if "parallel-search" in name]


@pytest.mark.soak
def test_with_the_storage_param_the_scenario_starts_no_store(namespace, nightrig):
    volume = namespace.shared_volume("shared")
    conf = {
        "namespace": namespace.name,
        "workers": 1,
        "storage": f"{volume}/nightly",
        "volumes": {str(volume): "shared"},
    }
    result = nightrig(
        "run", "parallel_search", "--conf", json.dumps(conf), "--kubeconfig", namespace.sandbox.kubeconfig
    )
    assert result.code == 0
    assert len(list(volume.glob("nightly/*/*/summary.pkl"))) == 3
    assert "nightrig-search" not in namespace.kubectl("events")


def test_storage_that_workers_cannot_reach_is_refused_before_the_run(sandbox, nightrig):
    conf = json.dumps({"storage": "ftp://localhost/searches"})
    result = nightrig("run", "parallel_search", "--conf", conf, "--kubeconfig", sandbox.kubeconfig)
    (step,) = result.record("parallel_search").problems
    assert (result.code, step.task_id) == (2, "set-up")
    assert "Give s3://BUCKET" in step.summary


@pytest.mark.soak
def test_a_failing_search_fails_its_check_with_the_traceback(sandbox, nightrig, tmp_path):
    (tmp_path / "doomed.py").write_text(FAILING)
    result = nightrig("run", "doomed.py", "--kubeconfig", sandbox.kubeconfig)
    assert (result.code, result.statuses("doomed")) == (1, {"T1": "failed"})
    assert result.output.count("ArithmeticError: no score today") == 1


@pytest.mark.soak
def test_the_scheduled_search_of_the_docs_runs(sandbox, nightrig, tmp_path):
    (example,) = [block for block in re.findall(r"(?s)```python\n(.*?)```", DOCS.read_text()) if "@scenario" in block]
    (tmp_path / "tune.py").write_text(example)
    result = nightrig("run", "tune.py", "--kubeconfig", sandbox.kubeconfig)
    assert (result.code, result.statuses("tune_digits")) == (0, {"tuned": "passed"})
