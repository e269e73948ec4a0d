"""The kubeconfig here does not exist, so whatever is refused was refused before the cluster was asked for anything."""

import functools
import json
import subprocess
import sys
import threading

import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, RandomizedSearchCV
from sklearn.svm import SVC

from nightrig.errors import SetupError
from nightrig.search import ParallelSearch
from tests.support.search.estimators import Witness
from tests.support.search.local import HalvingGridSearchCV, HalvingRandomSearchCV, X, y

NO_CLUSTER = {"kubeconfig": "/nowhere/kubeconfig"}


def grid(**options):
    return GridSearchCV(SVC(), {"C": [1, 2]}, **options)


def halving(**options):
    return HalvingGridSearchCV(SVC(), {"C": [1, 2]}, **options)


class OwnSearch(GridSearchCV):
    pass


@pytest.fixture
def on_volume(tmp_path):
    return {"storage": tmp_path / "searches", "volumes": {tmp_path: "shared"}, **NO_CLUSTER}


@pytest.mark.parametrize("search", [SVC(), OwnSearch(SVC(), {"C": [1]}), None])
def test_another_kind_of_search(search):
    with pytest.raises(TypeError, match=f"cannot spread a {type(search).__name__}. Give a GridSearchCV"):
        ParallelSearch(search)


@pytest.mark.parametrize(
    ("search", "arrays", "message"),
    [
        (GridSearchCV(SVC(), {}), (X, y), "nothing to try"),
        (GridSearchCV(SVC(), []), (X, y), "nothing to try"),
        (GridSearchCV(SVC(), {"C": []}), (X, y), "'C' need to be a non-empty sequence"),
        (RandomizedSearchCV(SVC(), {"C": [1]}, n_iter=0), (X, y), "n_iter above 0"),
        (GridSearchCV(SVC(), {"c": [1]}), (X, y), "Invalid parameter 'c'"),
        (HalvingGridSearchCV(SVC(), []), (X, y), "nothing to try"),
        (HalvingRandomSearchCV(SVC(), {"c": range(9)}), (X, y), "Invalid parameter 'c'"),
        (halving(factor=1), (X, y), "Give a factor above 1"),
        (halving(cv=KFold(2, shuffle=True)), (X, y), "must yield consistent folds"),
        (halving(resource="trees", max_resources=9), (X, y), "Cannot use resource=trees"),
        (halving(resource="C", max_resources=9), (X, y), "it is part of the searched parameters"),
        (halving(min_resources=200), (X, y), "greater than max_resources_=150"),
        (grid(), (X, y[1:]), r"one entry for each sample.*\[150, 149\]"),
        (grid(), (None, y), "X is None"),
        (grid(cv=GroupKFold(2)), (X, y), "cannot be split into folds.*groups"),
        (grid(cv=iter([])), (X, y), "gives no folds"),
        (grid(scoring="acuracy"), (X, y), "refuses the search.*scoring"),
        (grid(scoring=["accuracy", "f1_macro"]), (X, y), "refuses the search.*refit"),
        (GridSearchCV(Witness(threading.Lock()), {"held": [1]}), (X, y), "estimator Witness cannot be pickled.*lock"),
        (grid(scoring=lambda *_, lock=threading.Lock(): 0), (X, y), "scoring.*cannot be pickled"),  # noqa: B008
        (grid(), ("/home/me/X.npy", y), "X is /home/me/X.npy, which the workers cannot see"),
        (grid(), (X, "s3://bucket/y.xlsx"), "format is unknown"),
    ],
)
def test_a_search_that_could_not_work(search, arrays, message):
    with pytest.raises(SetupError, match=message):
        ParallelSearch(search, workers=2, **NO_CLUSTER).fit(*arrays)


def test_data_that_is_not_there(on_volume, tmp_path):
    with pytest.raises(SetupError, match=r"Cannot read .*X\.npy: FileNotFoundError"):
        ParallelSearch(grid(), workers=1, **on_volume).fit(tmp_path / "X.npy", y)


def test_a_package_that_the_driver_lacks():
    with pytest.raises(SetupError, match="needs the package no-such-package, which the driver lacks"):
        ParallelSearch(grid(), workers=1, packages=["no-such-package"], **NO_CLUSTER).fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "workers= cannot be 0"),
        ({"workers": 1.5}, "workers= cannot be 1.5"),
        ({"namespace": "My Team"}, "namespace= cannot be"),
        ({"task_name": "../other"}, "task_name= cannot be"),
        ({"task_name": ""}, "task_name= cannot be"),
        ({"packages": "pandas"}, "packages= cannot be"),
        ({"storage": "ftp://host/x"}, "Give s3://BUCKET"),
        ({"storage": "/mnt/other", "volumes": {"/mnt/o": "shared"}}, "workers cannot see"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(SetupError, match=message):
        ParallelSearch(grid(), **options)


def test_credentials_in_a_url_are_refused_and_not_repeated():
    with pytest.raises(SetupError, match="no credentials") as raised:
        ParallelSearch(grid(), storage="s3://key:hunter22@bucket/x")
    assert "hunter22" not in str(raised.value)


def test_the_current_context_is_never_assumed():
    with pytest.raises(SetupError, match="Give kubeconfig="):
        ParallelSearch(grid()).fit(X, y)


def test_s12_s13_s16_before_fit(caplog):
    search = ParallelSearch(grid(), task_name="early", **NO_CLUSTER)
    search.cancel()
    assert (search.done(), search.cancelled(), search.result()) == (False, False, None)
    assert "early has not been fitted" in caplog.text
    methods = (functools.partial(each, X) for each in (search.predict, search.decision_function, search.score))
    attributes = (functools.partial(getattr, search, name) for name in ("best_score_", "classes_"))
    for too_early in (*methods, *attributes, search.wait, search.partial_results, search.resume):
        with pytest.raises(NotFittedError, match="Call fit first"):
            too_early()


@pytest.mark.parametrize("name", ["best_score_", "best_params_", "best_index_", "best_estimator_"])
@pytest.mark.parametrize("is_fitted", [False, True])
def test_a_result_that_is_not_there_is_missing_as_in_scikit_learn(name, is_fitted):
    local = grid(scoring=["accuracy", "f1_macro"], refit=False)
    search = ParallelSearch(local, **NO_CLUSTER)
    if is_fitted:
        vars(search).update(_fit=object(), _summary={"search": local.fit(X, y)})
    assert getattr(search, name, "absent") == getattr(local, name, "absent") == "absent"
    with pytest.raises(SetupError):
        getattr(search, name)


def test_s1_a_search_is_saved_under_its_task_name_without_credentials(on_volume, tmp_path):
    uri = ParallelSearch(grid(cv=7), task_name="Mine.1", storage_options={"secret": "hunter22"}, **on_volume).persist()
    assert uri == str(tmp_path / "searches/Mine.1")
    loaded = ParallelSearch.load(uri, **NO_CLUSTER)
    assert (loaded.task_name, loaded.search.cv, loaded.done()) == ("Mine.1", 7, False)
    assert not any(b"hunter22" in file.read_bytes() for file in (tmp_path / "searches/Mine.1").iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "saved in format 3.*Upgrade"),
        ({"python": "3.2"}, "saved by Python 3.2"),
        ({"options": 5}, "is damaged"),
    ],
)
def test_a_saved_search_that_cannot_be_read(on_volume, tmp_path, change, message):
    uri = ParallelSearch(grid(), task_name="old", **on_volume).persist()
    record = tmp_path / "searches/old/search.json"
    record.write_text(json.dumps({**json.loads(record.read_text()), **change}))
    with pytest.raises(SetupError, match=message):
        ParallelSearch.load(uri, **NO_CLUSTER)


def test_loading_what_was_never_saved(tmp_path):
    with pytest.raises(SetupError, match="No search is saved at"):
        ParallelSearch.load(tmp_path, **NO_CLUSTER)


@pytest.mark.slow
def test_importing_is_light():
    code = "import sys, nightrig.search; print(*{'airflow', 'numpy', 'sklearn', 'kubernetes'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
