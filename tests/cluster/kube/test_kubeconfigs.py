"""Impersonation, proxies and merged files, against a real API server, real proxies and kubectl."""

import asyncio
import contextlib
import copy
import dataclasses
import json
import os
import subprocess
import threading
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from nightrig.errors import SetupError
from nightrig.kube import waits
from nightrig.kube.api import kubeconfig, session
from nightrig.kube.api.client import Client
from nightrig.kube.api.errors import ApiError
from nightrig.kube.waits.spec import EndReason, Outcome
from nightrig.kube.waits.stream import Stream
from nightrig.runtime import connection
from nightrig.sandbox.node import programs
from nightrig.triggers.wait import WaitTrigger
from tests.cluster.kube.test_control_plane import RBAC, named, plane  # noqa: F401 (a fixture)
from tests.support import proxy_servers
from tests.support.faults.lamps import OFF, new_lamp, planned, switch
from tests.support.proxy import Proxy

pytestmark = pytest.mark.cluster

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
JANE = {
    "as": "jané 李",
    "as-uid": "1234",
    "as-groups": ["one, two", "readers"],
    "as-user-extra": {"example.com/scope": ["view", "edit"], "50%": ["x"]},
}


@pytest.fixture(autouse=True)
def _no_proxy_variables(monkeypatch):
    for name in [each for each in os.environ if each.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def server(plane):  # noqa: F811
    """Its group `readers` may read ConfigMaps, and Jane has no other rights."""
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "watch"]}
    plane.create(named(f"{RBAC}/v1", "ClusterRole", "readers", rules=[rule]))
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "readers"}
    subjects = [{"kind": "Group", "name": "readers"}]
    plane.create(named(f"{RBAC}/v1", "ClusterRoleBinding", "readers", roleRef=role, subjects=subjects))
    return plane


@pytest.fixture(scope="module")
def proxies(server, tmp_path_factory):
    folder, certificate = (
        tmp_path_factory.mktemp("proxies"),
        (server.pki / "apiserver.crt", server.pki / "apiserver.key"),
    )
    with (
        proxy_servers.http_proxy(folder) as http,
        proxy_servers.https_proxy(http, *certificate) as https,
        proxy_servers.socks_proxy(folder) as socks,
    ):
        yield {"http": http, "https": https, "socks5": socks, "socks5h": dataclasses.replace(socks, scheme="socks5h")}


def config_for(server, *, host="127.0.0.1", cluster=None, user=None):
    config = json.loads((server.folder / "admin").read_text())
    entry = config["clusters"][0]["cluster"]
    entry |= {"server": entry["server"].replace("127.0.0.1", host), **(cluster or {})}
    config["users"][0]["user"] |= user or {}
    return config


def write(file, config):
    file.write_text(json.dumps(config))
    return file


def identity(review):
    return review["status"]["userInfo"]


def kubectl_whoami(path):
    command = [programs.kubectl(), "auth", "whoami", "-ojson", f"--cache-dir={os.environ['NIGHTRIG_HOME']}/kubectl"]
    result = subprocess.run(command, env={**os.environ, "KUBECONFIG": str(path)}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return identity(json.loads(result.stdout))


def client_whoami(connect):
    return identity(Client(connect).json("POST", REVIEWS, body=REVIEW, retry_seconds=0))


def session_whoami(connect):
    async def ask(endpoint):
        async with session.open_session(endpoint) as http, http.post(endpoint.server + REVIEWS, json=REVIEW) as reply:
            return identity(await reply.json())

    return asyncio.run(ask(connect()))


def watched_states(server, connect):
    """List a new ConfigMap, change it, and watch until the change arrives."""
    lamp = new_lamp(server.admin)

    async def follow():
        async with contextlib.aclosing(session.Session(connect)) as http:
            stream = Stream(http, planned(lamp).target)
            listing = await stream.list()
            switch(server.admin, lamp, "on")
            async with contextlib.aclosing(stream.watch(listing.position, 60)) as changes:
                return [each["data"]["state"] for each in (*listing.found, (await anext(changes)).object)]

    return asyncio.run(follow())


def from_file(path):
    return kubeconfig.open_cluster(Path(path)).client.connect


def split_in_four(config, folder):
    """Files for KUBECONFIG. The last has the administrator under each name, and must lose every conflict."""
    decoy = copy.deepcopy(config)
    decoy["users"][0]["user"] = {key: value for key, value in config["users"][0]["user"].items() if key not in JANE}
    decoy["clusters"][0]["cluster"].pop("proxy-url", None)
    decoy["users"].append(decoy["users"][0] | {"name": "decoy"})
    decoy["contexts"].append({"name": "decoy", "context": config["contexts"][0]["context"] | {"user": "decoy"}})
    (folder / "empty").write_text("")
    parts = [
        write(folder / "users", {"users": config["users"], "current-context": ""}),
        folder / "empty",
        write(folder / "rest", {key: value for key, value in config.items() if key != "users"}),
        write(folder / "decoy", decoy | {"current-context": "decoy"}),
    ]
    return os.pathsep.join(map(str, parts))


@pytest.mark.parametrize("source", ["file", "KUBECONFIG", "kube_config_path", "several paths", "text", "dict"])
def test_impersonation_and_proxy_url_hold_wherever_the_kubeconfig_comes_from(
    server, proxies, source, tmp_path, monkeypatch
):
    proxy = proxies["socks5"]
    config = config_for(server, cluster={"proxy-url": proxy.url}, user=JANE)
    is_split = source in ("KUBECONFIG", "several paths")
    path = split_in_four(config, tmp_path) if is_split else write(tmp_path / "config", config)
    monkeypatch.setenv("KUBECONFIG", str(path))
    if source in ("file", "KUBECONFIG"):
        connect = from_file(kubeconfig.default_path())
    else:
        inline = {"text": json.dumps(config), "dict": config}.get(source)
        extra = {"kube_config": inline} if inline else {"kube_config_path": str(path)}
        monkeypatch.setenv("AIRFLOW_CONN_SITE", json.dumps({"conn_type": "kubernetes", "extra": extra}))
        connect = connection.connector("site")
    expected = kubectl_whoami(path)
    assert (expected["username"], expected["groups"][:2]) == (JANE["as"], JANE["as-groups"])

    before = len(proxy.connections())
    assert client_whoami(connect) == session_whoami(connect) == expected
    assert watched_states(server, connect) == ["off", "on"]
    assert len(proxy.connections()) == before + 3  # One for each client. The wait lists and watches over one.


def test_waits_have_only_the_rights_of_the_impersonated_user(server, tmp_path, monkeypatch):
    wait = planned(new_lamp(server.admin), OFF)

    async def in_the_triggerer():
        (event,) = [each async for each in WaitTrigger("site", [wait.model_dump_json()]).run()]
        return Outcome.model_validate_json(event.payload[0])

    for user, is_allowed in ((JANE, True), ({"as": "jane"}, False)):
        path = write(tmp_path / "config", config_for(server, user=user))
        extra = {"kube_config": path.read_text()}
        monkeypatch.setenv("AIRFLOW_CONN_SITE", json.dumps({"conn_type": "kubernetes", "extra": extra}))
        for outcome in (*waits.block_on([wait], from_file(path)), asyncio.run(in_the_triggerer())):
            assert (outcome.ending is EndReason.MET) == is_allowed
            assert ("is forbidden" in outcome.model_dump_json()) != is_allowed


@pytest.mark.parametrize("scheme", ["http", "https", "socks5", "socks5h"])
def test_proxy_url_wins_over_loopback_and_the_environment(server, proxies, scheme, tmp_path, monkeypatch):
    proxy = proxies[scheme]
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    path = write(tmp_path / "config", config_for(server, host="localhost", cluster={"proxy-url": proxy.url}, user=JANE))
    before, connect = len(proxy.connections()), from_file(path)
    assert client_whoami(connect) == session_whoami(connect)
    assert watched_states(server, connect) == ["off", "on"]
    if scheme != "socks5h":  # kubectl takes that one only from the environment.
        assert kubectl_whoami(path)["username"] == JANE["as"]
    made = proxy.connections()[before:]
    assert len(made) >= 3
    assert all("localhost" in each for each in made), "the proxy is the one to resolve the server's name"


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"HTTPS_PROXY": "{http}"}, "http"),
        ({"https_proxy": "{no_scheme}"}, "http"),
        ({"HTTPS_PROXY": "{socks5}", "https_proxy": "{http}"}, "socks5"),
        ({"HTTPS_PROXY": "{socks5h}"}, "socks5"),
        ({"HTTP_PROXY": "{http}", "ALL_PROXY": "{socks5}"}, None),
        ({"HTTPS_PROXY": "{http}", "NO_PROXY": "example.test, 0.0.0.9/8"}, None),
        ({"HTTPS_PROXY": "{http}", "NO_PROXY": "10.0.0.0/8,0.0.0.0:1,.0.0,0.0", "no_proxy": "*"}, "http"),
        ({"HTTPS_PROXY": "{http}", "no_proxy": "0.0.0.0:{port}"}, None),
        ({"HTTPS_PROXY": "{socks5}", "NO_PROXY": "example.test,*"}, None),
    ],
    ids=str,
)
def test_the_environment_chooses_the_same_proxy_as_for_kubectl(
    server, proxies, environment, expected, tmp_path, monkeypatch
):
    """Linux delivers 0.0.0.0 to loopback, but Go does not exempt it. The certificate lacks that name."""
    path = write(tmp_path / "config", config_for(server, host="0.0.0.0", cluster={"tls-server-name": "localhost"}))
    values = {name: each.url for name, each in proxies.items()}
    values |= {"no_scheme": values["http"].removeprefix("http://")}
    values |= {"port": urllib.parse.urlsplit(server.admin.client.endpoint.server).port}
    for name, value in environment.items():
        monkeypatch.setenv(name, value.format(**values))
    extra = {"kube_config_path": str(path)}
    monkeypatch.setenv("AIRFLOW_CONN_SITE", json.dumps({"conn_type": "kubernetes", "extra": extra}))

    def used_by(request):
        before = {name: proxies[name].connections() for name in ("http", "socks5")}
        assert request()
        return next((name for name, made in before.items() if proxies[name].connections() != made), None)

    connect = connection.connector("site")
    assert used_by(lambda: kubectl_whoami(path)) == expected
    assert used_by(lambda: client_whoami(connect)) == expected
    assert used_by(lambda: session_whoami(from_file(path))) == expected
    assert used_by(lambda: watched_states(server, connect)) == expected


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_the_certificate_is_checked_through_a_proxy(server, proxies, scheme, tmp_path):
    cluster = {"proxy-url": proxies[scheme].url, "tls-server-name": "other.test"}
    connect = from_file(write(tmp_path / "config", config_for(server, cluster=cluster)))
    for request in (client_whoami, lambda connect: watched_states(server, connect)):
        with pytest.raises(SetupError, match=r"is not trusted.*other\.test") as refusal:
            request(connect)
        assert "hunter22" not in str(refusal.value)


@pytest.mark.parametrize("fault", ["wrong password", "closed port"])
@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_failure_names_the_proxy_but_not_its_password(server, proxies, scheme, fault, tmp_path):
    address = "127.0.0.1:1" if fault == "closed port" else proxies[scheme].address
    url = dataclasses.replace(proxies[scheme], address=address).url_with("hunter23")
    connect = from_file(write(tmp_path / "config", config_for(server, cluster={"proxy-url": url})))
    for request in (client_whoami, lambda connect: watched_states(server, connect)):
        with pytest.raises(ApiError, match=f"through the proxy {scheme}://{address}: ") as failure:
            request(connect)
        assert "hunter23" not in str(failure.value)


def test_groups_stay_apart_on_the_way_to_a_plain_http_server(server, tmp_path):
    """Not through tinyproxy, which drops repeated headers itself."""
    seen = []
    with Proxy(server.admin.client.endpoint) as front:
        front.fault_for = lambda verb, headers: seen.append(headers.get_all("Impersonate-Group")) or 404
        cluster = {"server": "http://127.0.0.1:1", "proxy-url": front.address}
        connect = from_file(write(tmp_path / "config", config_for(server, cluster=cluster, user=JANE)))
        for request in (client_whoami, lambda connect: watched_states(server, connect)):
            with pytest.raises(ApiError, match="injected 404"):
                request(connect)
    assert seen == [JANE["as-groups"]] * 2


def test_threads_share_one_login_one_renewal_and_their_connections(server, proxies, tmp_path):
    proxy, logins, threads = proxies["socks5"], [], 32
    valid = from_file(write(tmp_path / "config", config_for(server, cluster={"proxy-url": proxy.url})))()
    expired = {"users": [{"name": config_for(server)["users"][0]["name"], "user": {"token": "expired"}}]}
    refused = from_file(write(tmp_path / "config", config_for(server) | expired))()
    together = threading.Barrier(threads, timeout=120)

    def connect():
        logins.append(1)
        return valid if len(logins) > 1 else refused

    def ask(client):
        for _ in range(5):
            together.wait()
            assert client.json("GET", "/api")["versions"] == ["v1"]

    before = len(proxy.connections())
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(ask, [Client(connect)] * threads))
    assert len(logins) == 2
    assert len(proxy.connections()) - before <= threads
