"""The default store on a cluster whose control plane has no route to pods."""

import asyncio
import contextlib
import json
import os
import random
import subprocess

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

from nightrig.errors import SetupError
from nightrig.kube.api import kubeconfig
from nightrig.sandbox.layout import POD_NETWORK, STATE_ON_NODE, Layout
from nightrig.search import ParallelSearch
from nightrig.search.namespace import Namespace
from nightrig.search.pod.folder import Folder
from nightrig.search.store import SHARED_NAME, Store
from tests.support import clusters, proxy_servers, site
from tests.support.search.estimators import Witness

TIMEOUT = 600
STORE_PODS = f"-lnightrig.io/store={SHARED_NAME}"
LARGE = random.Random(0).randbytes(40 * 2**20)  # More than the kubelet takes in one WebSocket message.


def grid():
    return GridSearchCV(Witness(), {"value": [1, 2]}, cv=2)


def nft(sandbox, commands):
    pid = Layout(sandbox.kubeconfig.parent).init_pid.read_text().strip()
    as_its_root = ["--user", "--preserve-credentials"] if os.getuid() else []
    enter = ["nsenter", f"--target={pid}", *as_its_root, "--net", "--mount"]
    subprocess.run([*enter, STATE_ON_NODE / "boot/bin/nft", commands], check=True)


@contextlib.contextmanager
def firewall(sandbox, name, addresses):
    """Drop the data that the control plane sends to port 8080 of these pods.

    Handshakes pass, because the kubelet's readiness probe comes from the same address here.
    """
    rule = f"ip daddr {addresses} tcp dport 8080 ip length > 64 drop"
    nft(sandbox, f"table ip {name} {{ chain out {{ type filter hook output priority 0; {rule}; }}; }}")
    try:
        yield
    finally:
        nft(sandbox, f"delete table ip {name}")


@pytest.fixture(scope="module")
def store(namespace):
    namespace.search(grid()).persist()


@pytest.fixture
def blocked(namespace, store):
    (pod,) = namespace.get("pods", STORE_PODS)["items"]
    with firewall(namespace.sandbox, namespace.name, pod["status"]["podIP"]):
        yield


@pytest.fixture(scope="module")
def shipped_role(namespace, tmp_path_factory):
    return site.under_the_role(namespace.sandbox, namespace.name, tmp_path_factory.mktemp("role"))


def role_without(namespace, shipped_role, resource):
    """A kubeconfig for the shipped Role less one rule."""
    name = f"no-{resource.replace('/', '-')}"
    rules = [each for each in namespace.get("role", "nightrig")["rules"] if resource not in each["resources"]]
    namespace.create("Role", name, apiVersion="rbac.authorization.k8s.io/v1", rules=rules)
    namespace.create("ServiceAccount", name)
    namespace.kubectl("create", "rolebinding", name, f"--role={name}", f"--serviceaccount={namespace.name}:{name}")
    token = namespace.kubectl("create", "token", name).strip()
    return clusters.kubeconfig_with(namespace.sandbox, shipped_role.with_name(name), {"token": token})


@pytest.fixture(scope="module")
def released_role(namespace, shipped_role):
    return role_without(namespace, shipped_role, "pods/portforward")


def folder_in_store(namespace, file):
    return Folder(Store(Namespace(kubeconfig.open_cluster(file), namespace.name), SHARED_NAME).filesystem(), "files")


@pytest.mark.usefixtures("blocked")
def test_a_notebook_runs_a_search_by_port_forward(namespace, shipped_role, caplog):
    async def cell():
        search = namespace.search(grid(), kubeconfig=shipped_role, workers=1).fit(np.zeros((10, 2)))
        return search.wait(TIMEOUT, progress=False)

    caplog.set_level("INFO", "nightrig.search")
    search = asyncio.run(cell())
    assert "by port-forward" in caplog.text
    assert ParallelSearch.load(search.uri, kubeconfig=shipped_role).best_params_ == {"value": 2}
    search.delete()


@pytest.mark.usefixtures("blocked")
@pytest.mark.parametrize(
    "start", [proxy_servers.http_proxy, pytest.param(proxy_servers.socks_proxy, marks=pytest.mark.soak)]
)
def test_a_large_file_is_forwarded_through_the_kubeconfigs_proxy(namespace, shipped_role, tmp_path, start):
    with start(tmp_path) as proxy:
        config = json.loads(shipped_role.read_text())
        config["clusters"][0]["cluster"]["proxy-url"] = proxy.url
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        folder = folder_in_store(namespace, tmp_path / "kubeconfig")
        folder.write("large", LARGE)
        before = len(proxy.connections())
        assert folder.read("large") == LARGE
        assert len(proxy.connections()) > before
        with pytest.raises(OSError, match="Not a directory"):  # The store says so before it has read the upload.
            (folder / "large/below").write("file", LARGE)
        folder.remove()


@pytest.mark.usefixtures("store")
def test_the_right_to_port_forward_is_enough(namespace, shipped_role, nightrig):
    config = role_without(namespace, shipped_role, "services/proxy")
    folder = folder_in_store(namespace, config)
    folder.write("forwarded", b"whole")
    assert folder.read("forwarded") == b"whole"
    conf = json.dumps({"namespace": namespace.name})
    assert nightrig("doctor", "parallel_search", "--conf", conf, "--kubeconfig", config).code == 0


@pytest.mark.usefixtures("store")
def test_the_released_role_still_reaches_the_store(namespace, released_role):
    uri = namespace.search(grid(), kubeconfig=released_role).persist()
    assert ParallelSearch.load(uri, kubeconfig=released_role).search.param_grid == {"value": [1, 2]}


@pytest.mark.usefixtures("blocked")
def test_with_neither_route_the_error_names_both_fixes_and_no_job_starts(namespace, released_role, monkeypatch):
    monkeypatch.setattr("nightrig.search.store._PROBE_SECONDS", (3,))
    search = namespace.search(grid(), kubeconfig=released_role, workers=1)
    fixes = r"(?s)give storage=.*services/proxy: .*port 8080.*\[pods/portforward\], verbs: \[get, create\]"
    with pytest.raises(SetupError, match=fixes):
        search.fit(np.zeros((10, 2)))
    assert search.task_name not in namespace.kubectl("get", "jobs")


@pytest.mark.usefixtures("blocked")
def test_port_forward_follows_the_store_to_a_new_pod(namespace, shipped_role):
    folder = folder_in_store(namespace, shipped_role)
    folder.write("kept", b"content")
    namespace.kubectl("delete", "pods", STORE_PODS)
    assert folder.read("kept") == b"content"


@pytest.mark.soak
def test_the_scenario_passes_with_every_pod_blocked(bare, nightrig):
    with firewall(bare, "all", POD_NETWORK):
        result = nightrig("run", "parallel_search", "--kubeconfig", bare.kubeconfig)
    assert result.code == 0
    assert "by port-forward" in result.file("parallel_search", "airflow.log")
