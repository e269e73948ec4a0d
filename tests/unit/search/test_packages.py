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

import cloudpickle
import fsspec
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from nightrig.search import packing, planning, pod
from nightrig.search.pod.folder import INPUTS, SUMMARY, Folder
from tests.support.search.local import X, assert_same_results, y

SCORER = "def score(estimator, X, y):\n    return estimator.C * 21\n"
PACKAGE = {
    "team_scorer.py": SCORER,
    "team_scorer-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: team-scorer\nVersion: 1.0\n",
    "team_scorer-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "team_scorer-1.0.dist-info/RECORD": "team_scorer.py,,\n",
}

pytestmark = pytest.mark.slow


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def on_the_driver(tmp_path, monkeypatch):
    def provide(files):
        write_files(tmp_path / "site", files)
        monkeypatch.syspath_prepend(tmp_path / "site")
        return importlib.import_module("team_scorer").score

    yield provide
    sys.modules.pop("team_scorer", None)


def run_pod(tmp_path, search, *, program=sys.executable, env=(), **changes):
    """Run a worker's first process, with its files laid out as in a pod."""
    plan = planning.plan(search, X, y, {}, 1, None)
    folder = Folder(fsspec.filesystem("file"), str(tmp_path / "fit"))
    folder.write(INPUTS, plan.inputs)
    code = shutil.copytree(Path(pod.__file__).parent, tmp_path / "code/nightrig_pod")
    settings = {
        "python": packing.PYTHON,
        "exact": packing.versions({*plan.requirements.packages, *packing.NUMERICAL} - {*packing.TOOLS}),
        "tools": packing.versions(packing.TOOLS),
        "majors": packing.required_majors(plan.requirements.packages),
        "folder": folder.path,
        "workers": 1,
        "scratch": str(tmp_path),
        "secret": str(tmp_path / "secret"),
        "termination_log": str(tmp_path / "termination-log"),
    }
    (code / "settings.json").write_text(json.dumps({**settings, **changes}))
    environment = {**os.environ, "JOB_COMPLETION_INDEX": "0", **dict(env)}
    ended = subprocess.run([program, code / "start.py", code / "settings.json"], env=environment, check=False)
    if ended.returncode:
        return ended.returncode, (tmp_path / "termination-log").read_text()
    return 0, pickle.loads(folder.read(SUMMARY))["search"]


@pytest.fixture
def with_pip(tmp_path):
    """This environment's packages, and pip, which takes wheels only from the test's folder."""
    import ensurepip

    (tmp_path / "wheels").mkdir()
    pip = next(Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl"), None)
    pip = pip or next(Path("/usr/share/python-wheels").glob("pip-*.whl"))  # Where Debian keeps it.
    return {"PYTHONPATH": str(pip), "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path / "wheels")}


def package(name, version, *requires, source=""):
    """The files of a package with one module."""
    info, needs = f"{name}-{version}.dist-info", "".join(f"Requires-Dist: {each}\n" for each in requires)
    return {
        f"{name}.py": source,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": f"{name}.py,,\n",
    }


def publish(tmp_path, name, version, *requires, source=""):
    with zipfile.ZipFile(tmp_path / f"wheels/{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, text in package(name, version, *requires, source=source).items():
            wheel.writestr(path, text)


def add_to_image(tmp_path, env, files):
    write_files(tmp_path / "image", files)
    return {**env, "PYTHONPATH": f"{tmp_path / 'image'}:{env['PYTHONPATH']}"}


def installed(tmp_path):
    return {each.stem for each in (tmp_path / "packages").glob("*.dist-info")}


def test_only_what_the_image_lacks_or_has_too_old_is_installed(tmp_path, on_the_driver, with_pip, capfd):
    publish(tmp_path, "team_scorer", "1.0", "numpy", "recent", "outdated>=2", source=SCORER)
    for name, version in (("numpy", "99"), ("recent", "2"), ("outdated", "2")):
        publish(tmp_path, name, version)
    image = add_to_image(tmp_path, with_pip, {**package("recent", "1"), **package("outdated", "1")})
    search = GridSearchCV(SVC(), {"C": [1, 2]}, cv=2, scoring=on_the_driver(PACKAGE))
    code, fitted = run_pod(tmp_path, search, env=image)
    assert (code, installed(tmp_path)) == (0, {"team_scorer-1.0", "outdated-2"})
    assert fitted.best_score_ == 42
    assert "Installing outdated 2, since the image's 1 will not do" in capfd.readouterr().out


def test_a_package_that_needs_another_numpy_is_refused(tmp_path, on_the_driver, with_pip):
    publish(tmp_path, "team_scorer", "1.0", "numpy>=99", source=SCORER)
    publish(tmp_path, "numpy", "99")
    code, message = run_pod(tmp_path, GridSearchCV(SVC(), {"C": [1]}, scoring=on_the_driver(PACKAGE)), env=with_pip)
    assert (code, installed(tmp_path)) == (1, set())
    assert "numpy>=99" in message


@pytest.mark.soak
def test_an_image_with_old_tools_gets_only_a_newer_cloudpickle(tmp_path, with_pip):
    """Images of PyTorch 2.2 and of Dask 2023 have these."""
    environment = {"PYTHONPATH": with_pip["PYTHONPATH"]}
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "image"]
    subprocess.run([*pip, "cloudpickle==2.2.1", "fsspec==2024.2.0"], env={**os.environ, **environment}, check=True)
    search = GridSearchCV(SVC(), {"C": [1, 2]}, cv=2, scoring=lambda estimator, X, y: estimator.C * 21)
    code, fitted = run_pod(tmp_path, search, env=add_to_image(tmp_path, environment, {}))
    assert (code, installed(tmp_path)) == (0, {f"cloudpickle-{cloudpickle.__version__}"}), fitted
    assert fitted.best_score_ == 42


@pytest.mark.soak
def test_a_package_that_pip_cannot_get_is_named(tmp_path, on_the_driver, with_pip):
    code, message = run_pod(tmp_path, GridSearchCV(SVC(), {"C": [1]}, scoring=on_the_driver(PACKAGE)), env=with_pip)
    assert code == 1
    assert "lacks team-scorer==1.0, and pip could not install that" in message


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
    code, message = run_pod(tmp_path, GridSearchCV(SVC(), {"C": [1]}), exact={"numpy": "1.0"}, python="3.2")
    assert code == 3
    assert f"Python is {packing.PYTHON} in the image and 3.2 in the driver" in message
    assert "in the image and 1.0 in the driver" in message
    assert [each.name for each in (tmp_path / "fit").iterdir()] == [INPUTS]


@pytest.mark.soak
def test_a_bare_python_installs_all_that_it_needs_from_the_index(tmp_path):
    """The public python:3.X-slim holds only pip and, for 3.11, setuptools and wheel."""
    venv.create(tmp_path / "bare", with_pip=True)
    search = GridSearchCV(SVC(), {"C": [0.01, 1]})
    code, fitted = run_pod(tmp_path, search, program=tmp_path / "bare/bin/python")
    assert code == 0
    assert_same_results(fitted, search.fit(X, y))
