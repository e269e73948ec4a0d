"""Which packages a search needs, and how a worker that lacks them gets them."""

import importlib
import json
import os
import pickle
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import fsspec
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from nightrig.search import packing, planning, pod
from nightrig.search.pod.folder import INPUTS, SUMMARY, Folder
from tests.search.local import X, assert_same_results, y

SCORER = "def score(estimator, X, y):\n    return estimator.C * 21\n"
PACKAGE = {
    "team_scorer.py": SCORER,
    "team_scorer-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: team-scorer\nVersion: 1.0\n",
    "team_scorer-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "team_scorer-1.0.dist-info/RECORD": "team_scorer.py,,\n",
}

pytestmark = pytest.mark.slow


@pytest.fixture
def on_the_driver(tmp_path, monkeypatch):
    def provide(files):
        for name, text in files.items():
            (tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "site" / name).write_text(text)
        monkeypatch.syspath_prepend(tmp_path / "site")
        return importlib.import_module("team_scorer").score

    yield provide
    sys.modules.pop("team_scorer", None)
    packing._published.cache_clear()


def run_pod(tmp_path, search, *, program=sys.executable, env=(), **changes):
    """What a pod runs, laid out as in one."""
    plan = planning.plan(search, X, y, {}, 1, None)
    folder = Folder(fsspec.filesystem("file"), str(tmp_path / "fit"))
    folder.write(INPUTS, plan.inputs)
    code = shutil.copytree(Path(pod.__file__).parent, tmp_path / "code/nightrig_pod")
    settings = {
        "python": packing.PYTHON,
        "exact": packing.versions({*plan.packages, *packing.NUMERICAL}),
        "tools": packing.versions(packing.TOOLS),
        "folder": folder.path,
        "workers": 1,
        "scratch": str(tmp_path),
        "secret": str(tmp_path / "secret"),
        "last_words": str(tmp_path / "last-words"),
    }
    (code / "settings.json").write_text(json.dumps({**settings, **changes}))
    environment = {**os.environ, "JOB_COMPLETION_INDEX": "0", **dict(env)}
    ended = subprocess.run([program, code / "start.py", code / "settings.json"], env=environment, check=False)
    if ended.returncode:
        return ended.returncode, (tmp_path / "last-words").read_text()
    return 0, pickle.loads(folder.read(SUMMARY))["search"]


@pytest.fixture
def with_pip(tmp_path):
    """This environment's packages, and pip, which takes wheels only from the test's folder."""
    import ensurepip

    (tmp_path / "wheels").mkdir()
    pip = next(Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl"), None)
    pip = pip or next(Path("/usr/share/python-wheels").glob("pip-*.whl"))  # Where Debian keeps it.
    return {"PYTHONPATH": str(pip), "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path / "wheels")}


def test_a_published_package_is_installed_at_the_drivers_version(tmp_path, on_the_driver, with_pip):
    with zipfile.ZipFile(tmp_path / "wheels/team_scorer-1.0-py3-none-any.whl", "w") as wheel:
        for name, text in PACKAGE.items():
            wheel.writestr(name, text)
    search = GridSearchCV(SVC(), {"C": [1, 2]}, cv=2, scoring=on_the_driver(PACKAGE))
    code, fitted = run_pod(tmp_path, search, env=with_pip)
    assert (code, fitted.best_score_) == (0, 42)
    assert (tmp_path / "packages/team_scorer.py").exists()


@pytest.mark.soak
def test_a_package_that_pip_cannot_get_is_named(tmp_path, on_the_driver, with_pip):
    code, said = run_pod(tmp_path, GridSearchCV(SVC(), {"C": [1]}, scoring=on_the_driver(PACKAGE)), env=with_pip)
    assert code == 1
    assert "lacks team-scorer==1.0, and pip could not install that" in said


@pytest.mark.parametrize(
    "files",
    [{"team_scorer.py": SCORER}, {**PACKAGE, "team_scorer-1.0.dist-info/direct_url.json": "{}"}],
    ids=["a file beside the notebook", "installed from a folder"],
)
def test_code_that_no_index_has_travels_in_the_pickle(on_the_driver, files):
    packer = packing.Packer()
    packed = packer.dumps(on_the_driver(files), "It")
    assert "team-scorer" not in packer.packages
    assert pickle.loads(packed) is not sys.modules["team_scorer"].score
    assert pickle.loads(packed)(SVC(C=2), X, y) == 42


def test_the_pickle_shows_which_packages_are_needed():
    import pandas as pd

    packer = packing.Packer()
    fitted = HistGradientBoostingClassifier(max_iter=1).fit(X, y)
    packed = packer.dumps([fitted, pd.Series(["text"], dtype="string[pyarrow]")], "It")
    assert packer.packages == {"scikit-learn", "numpy", "pandas", "pyarrow"}
    assert (pickle.loads(packed)[0].predict(X) == fitted.predict(X)).all()


def test_other_versions_are_reported_before_any_fitting(tmp_path):
    code, said = run_pod(tmp_path, GridSearchCV(SVC(), {"C": [1]}), exact={"numpy": "1.0"}, python="3.2")
    assert code == 3
    assert f"Python is {packing.PYTHON} in the image and 3.2 in the driver" in said
    assert "in the image and 1.0 in the driver" in said
    assert [each.name for each in (tmp_path / "fit").iterdir()] == [INPUTS]


@pytest.mark.soak
def test_a_bare_python_installs_all_that_it_needs_from_the_index(tmp_path):
    venv.create(tmp_path / "bare", with_pip=True)
    search = GridSearchCV(SVC(), {"C": [0.01, 1]})
    code, fitted = run_pod(tmp_path, search, program=tmp_path / "bare/bin/python")
    assert code == 0
    assert_same_results(fitted, search.fit(X, y))
