"""Waits and writes against the real API server, with faults on the way to it."""

import time
import uuid

import pytest

from nightrig.errors import SetupError
from nightrig.kube import applying, kubeconfig, manifests, objects, patching, removal, waits
from nightrig.kube.cluster import Cluster
from nightrig.kube.kinds import Kind
from nightrig.kube.ownership import Owner
from nightrig.kube.patching import Notebook, Patch
from nightrig.kube.targets import Target
from nightrig.kube.waits.spec import Ending, Wait
from tests import clusters
from tests.core.proxy import Proxy

CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
OWNER = Owner("hiccups", "one")
ON = "jsonpath={.data.state}=on"


@pytest.fixture(scope="module")
def namespace(sandbox):
    with clusters.new_namespace(sandbox) as name:
        yield name


@pytest.fixture(scope="module")
def cluster(sandbox):
    return kubeconfig.open_cluster(sandbox.kubeconfig)


@pytest.fixture
def proxy(cluster):
    with Proxy(cluster.client.endpoint) as server:
        yield server


@pytest.fixture
def lamp(cluster, namespace):
    return applying.create(cluster, OWNER, CONFIG_MAP, config_map(namespace))


def config_map(namespace, name=None):
    metadata = {"name": name or f"lamp-{uuid.uuid4().hex[:6]}", "namespace": namespace}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"state": "off"}}


def notebook():
    pages = [None]
    return Notebook(read=lambda: pages[-1], write=pages.append)


def switch(cluster, lamp, state):
    return patching.patch(cluster, lamp, Patch({"data": {"state": state}}, "merge"), notebook())


def pulse(cluster, lamp):
    switch(cluster, lamp, "on")
    time.sleep(0.01)
    switch(cluster, lamp, "off")


def wait(proxy, lamp, until=ON, seconds=60, **options):
    planned = Wait(target=Target.of(CONFIG_MAP, lamp), until=[until], deadline=time.time() + seconds, **options)
    (outcome,) = waits.block_on([planned], proxy.connect)
    return outcome


def test_a_state_that_is_over_counts_only_with_since(cluster, proxy, lamp):
    pulse(cluster, lamp)
    assert wait(proxy, lamp, since=objects.version(lamp)).ending is Ending.MET
    assert wait(proxy, lamp, seconds=0.2).ending is Ending.TIMED_OUT


@pytest.mark.parametrize("fault", ["drop", "cut", 401, 429, 500, 503])
def test_a_short_state_is_seen_through_faults(cluster, proxy, lamp, fault):
    pulse(cluster, lamp)
    proxy.faults.update(list=[fault], watch=[fault, fault])
    assert wait(proxy, lamp, since=objects.version(lamp)).ending is Ending.MET
    assert not proxy.faults["watch"]


def test_credentials_are_read_again_after_a_401(cluster, proxy, lamp):
    proxy.faults["list"] = [401]
    assert wait(proxy, lamp, "create").ending is Ending.MET
    assert proxy.logins == 2


@pytest.mark.parametrize("fault", ["expire", 410])
def test_the_present_state_is_found_after_history_is_lost(cluster, proxy, lamp, fault):
    proxy.faults["watch"] = [lambda: switch(cluster, lamp, "on") and fault]
    assert wait(proxy, lamp).ending is Ending.MET


def test_lost_history_is_not_taken_for_never(cluster, proxy, lamp):
    pulse(cluster, lamp)
    proxy.faults["list"] = [410, None, 410]
    outcome = wait(proxy, lamp, seconds=3, since=objects.version(lamp))
    assert outcome.ending is Ending.UNKNOWN
    assert "Cannot tell" in outcome.summary


def test_a_server_that_stays_away_is_not_the_platforms_failure(proxy, lamp, monkeypatch):
    monkeypatch.setattr("nightrig.kube.waits.follower.LAST_LOOK_SECONDS", 1)
    proxy.faults["list"] = [503] * 1000
    outcome = wait(proxy, lamp, seconds=0.2)
    assert outcome.ending is Ending.UNKNOWN
    assert "injected 503" in outcome.summary


def test_a_lapse_behind_a_broken_watch_spoils_stability(cluster, proxy, lamp):
    switch(cluster, lamp, "on")
    proxy.faults["watch"] = ["drop", "cut"]
    outcome = wait(proxy, lamp, "jsonpath={.data.state}=off", seconds=2, stable_for=0.01, since=objects.version(lamp))
    assert outcome.ending is Ending.UNKNOWN


def test_a_quiet_wait_does_not_poll(proxy, lamp):
    wait(proxy, lamp, seconds=3)
    assert sum(proxy.requests.values()) <= 4


def test_an_object_that_is_replaced_fails_the_wait(cluster, proxy, lamp, namespace):
    removal.delete(cluster, [lamp])
    switch(cluster, applying.create(cluster, OWNER, CONFIG_MAP, config_map(namespace, objects.name(lamp))), "on")
    outcome = wait(proxy, lamp)
    assert outcome.ending is Ending.FAILED
    assert "replaced" in outcome.summary


def test_an_object_need_not_exist_yet(cluster, proxy, namespace):
    body = config_map(namespace)
    proxy.faults["watch"] = [lambda: applying.create(cluster, OWNER, CONFIG_MAP, body) and None]
    assert wait(proxy, body, "create").ending is Ending.MET


def test_a_create_whose_reply_is_lost_makes_one_object(cluster, proxy, namespace):
    proxy.faults["POST"] = ["lose"]
    loaded = manifests.load({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "once-"}})
    (created,) = applying.apply(Cluster(proxy.connect), OWNER, namespace, loaded, "seed")
    names = [objects.name(each) for each in cluster.each(Target(CONFIG_MAP, namespace))]
    assert [each for each in names if each.startswith("once-")] == [objects.name(created)]


def test_an_appending_patch_is_applied_once(cluster, proxy, lamp):
    patching.patch(cluster, lamp, Patch({"metadata": {"finalizers": ["test.example/a"]}}, "merge"), notebook())
    append = Patch([{"op": "add", "path": "/metadata/finalizers/-", "value": "test.example/b"}], "json")
    proxy.faults["PATCH"], memory = ["lose"], notebook()
    for _retry in range(2):
        patched = patching.patch(Cluster(proxy.connect), lamp, append, memory)
    patching.patch(cluster, lamp, Patch({"metadata": {"finalizers": None}}, "merge"), notebook())
    assert patched["metadata"]["finalizers"] == ["test.example/a", "test.example/b"]


def test_another_runs_object_is_neither_adopted_nor_changed(cluster, lamp, namespace):
    other = Owner("hiccups", "two")
    with pytest.raises(SetupError, match="not this run's"):
        applying.create(cluster, other, CONFIG_MAP, {**config_map(namespace, objects.name(lamp)), "data": {}})
    with pytest.raises(SetupError, match="not created by this run"):
        other.insist_on(cluster, lamp)
    assert cluster.get(CONFIG_MAP, namespace, objects.name(lamp)) == lamp


def test_a_repeated_delete_spares_a_namesake(cluster, lamp, namespace):
    removal.delete(cluster, [lamp])
    namesake = applying.create(cluster, OWNER, CONFIG_MAP, config_map(namespace, objects.name(lamp)))
    removal.delete(cluster, [lamp])
    assert cluster.get(CONFIG_MAP, namespace, objects.name(lamp)) == namesake
