import os
import sys
from pathlib import Path

import pytest

from nightrig.errors import SetupError
from nightrig.sandbox import Sandbox, parse_addon
from tests.support.commands import Command


def pytest_collection_modifyitems(items):
    for item in items:
        if "sandbox" in item.fixturenames:
            item.add_marker(pytest.mark.shared_sandbox)
        if {"sandbox", "bare"} & set(item.fixturenames):
            item.add_marker(pytest.mark.cluster)


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_state(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NIGHTRIG_HOME", str(folder))
        patch.setenv("AIRFLOW_HOME", str(folder / "airflow"))
        patch.setenv("KUBECONFIG", str(folder / "no-kubeconfig"))
        for name in ("NIGHTRIG_STORAGE", "NIGHTRIG_WAITS", "NIGHTRIG_FOLDERS", "KUBERNETES_SERVICE_HOST"):
            patch.delenv(name, raising=False)
        yield


def _require_machine(cluster):
    try:
        cluster.check_machine()
    except SetupError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"the sandbox cannot start here: {error}")


@pytest.fixture(scope="session")
def sandbox(tmp_path_factory):
    """One cluster for the whole session. NIGHTRIG_TEST_SANDBOX names the state folder of one to use instead."""
    given = os.environ.get("NIGHTRIG_TEST_SANDBOX")
    cluster = Sandbox(Path(given) if given else tmp_path_factory.mktemp("cluster") / "sandbox")
    _require_machine(cluster)
    try:
        with cluster.borrowed([parse_addon(name) for name in ("mpi-operator", "katib", "appwrapper")]):
            yield cluster
    finally:
        if not given:
            cluster.down(purge=True)


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """A second cluster, with no operator."""
    cluster = Sandbox(tmp_path_factory.mktemp("bare") / "sandbox")
    _require_machine(cluster)
    try:
        cluster.up()
        yield cluster
    finally:
        cluster.down(purge=True)


@pytest.fixture
def nightrig(tmp_path):
    """The installed command, working in the test's own folder."""
    return Command(Path(sys.executable).with_name("nightrig"), tmp_path)


@pytest.fixture(scope="module")
def nightrig_for_module(tmp_path_factory):
    """The same, for a run that several tests look at."""
    return Command(Path(sys.executable).with_name("nightrig"), tmp_path_factory.mktemp("module"))


@pytest.fixture
def require():
    """Skip a test for which this machine lacks a real part, except in CI, where that is a failure."""

    def check(present, lack):
        if not present:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(lack)

    return check


@pytest.fixture
def storage_folder(tmp_path, monkeypatch):
    """An empty storage, and none of the deployment's settings."""
    for name in list(os.environ):
        if name.startswith(("NIGHTRIG_SCHEDULE", "NIGHTRIG_TIMEZONE", "NIGHTRIG_RETENTION", "NIGHTRIG_NOTIFY")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("NIGHTRIG_STORAGE", str(tmp_path / "storage"))
    return tmp_path / "storage"
