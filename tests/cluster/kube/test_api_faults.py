"""Waits and writes against the real API server, with faults on the way to it."""

import time

import pytest

from nightrig.errors import Inconclusive, SetupError
from nightrig.kube import manifests, objects, waits
from nightrig.kube.api import kubeconfig
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import DEPLOYMENT, SECRET, Target
from nightrig.kube.ownership import Owner
from nightrig.kube.waits import conditions
from nightrig.kube.waits.spec import EndReason
from nightrig.kube.writes import applying, deleting, patching
from nightrig.kube.writes.patching import Patch
from nightrig.search.namespace import Namespace
from tests.support import clusters
from tests.support.faults.lamps import (
    BLOWN,
    CONFIG_MAP,
    OFF,
    OWNER,
    checkpoint,
    config_map,
    new_lamp,
    planned,
    switch,
    wait,
)
from tests.support.proxy import Proxy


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
    return new_lamp(cluster, namespace)


def test_a_state_that_is_over_counts_only_with_since(cluster, proxy, lamp):
    switch(cluster, lamp, "on", "off")
    assert wait(proxy, lamp, since=objects.version(lamp)).ending is EndReason.MET
    assert wait(proxy, lamp, seconds=0.2).ending is EndReason.TIMED_OUT


@pytest.mark.parametrize("fault", ["drop", "cut", 401, 429, 500, 503])
def test_a_short_state_is_seen_through_faults(cluster, proxy, lamp, fault):
    switch(cluster, lamp, "on", "off")
    proxy.faults.update(list=[fault], watch=[fault, fault])
    assert wait(proxy, lamp, since=objects.version(lamp)).ending is EndReason.MET
    assert not proxy.faults["watch"]


def test_a_watch_that_stalls_in_silence_is_given_up(cluster, proxy, lamp, monkeypatch):
    monkeypatch.setattr("nightrig.kube.waits.loop.WATCH_SECONDS", 1)
    monkeypatch.setattr("nightrig.kube.waits.stream._GRACE_SECONDS", 0.1)
    proxy.faults["watch"] = [lambda: switch(cluster, lamp, "on", "off") and "stall"]
    outcome = wait(proxy, lamp, seconds=600)
    assert outcome.ending is EndReason.MET
    assert outcome.timeline[-1].time < outcome.timeline[0].time + 300  # And not by the last look.


def test_a_state_behind_a_watch_that_stalls_until_the_deadline_still_counts(cluster, proxy, lamp):
    switch(cluster, lamp, "on", "off")
    proxy.faults["watch"] = ["stall"]
    assert wait(proxy, lamp, seconds=0.5, since=objects.version(lamp)).ending is EndReason.MET


def test_a_stalled_watch_is_not_taken_for_stability(cluster, proxy, lamp):
    switch(cluster, lamp, "blown", "off")
    proxy.faults["watch"] = ["stall"]
    outcome = wait(proxy, lamp, OFF, stable_for=0.5, fail_on=[BLOWN], since=objects.version(lamp))
    assert outcome.ending is EndReason.UNKNOWN  # It may have held for long enough before it blew.
    assert "blown" in outcome.summary


def test_a_guard_whose_watch_stalls_still_sees_the_failure(cluster, proxy, lamp, namespace):
    guarded = new_lamp(cluster, namespace)
    switch(cluster, guarded, "blown", "off")
    guard = planned(guarded, conditions.never, fail_on=[BLOWN], is_guard=True, since=objects.version(guarded))
    proxy.faults["watch"] = ["stall", "stall"]
    (outcome,) = waits.block_on([guard, planned(lamp, OFF, stable_for=0.5)], proxy.connect)
    assert outcome.ending is EndReason.FAILED


def acts(proxy, lamp):
    """By the verb of its request, something that returns true if it has worked."""
    through, namespace = Cluster(proxy.connect), objects.namespace(lamp)
    return {
        "list": lambda: through.get(CONFIG_MAP, namespace, objects.name(lamp)),
        "watch": lambda: wait(proxy, lamp, since=objects.version(lamp)).ending is EndReason.MET,
        "POST": lambda: new_lamp(through, namespace),
        "PATCH": lambda: switch(through, lamp, "blown")["data"] == {"state": "blown"},
        "DELETE": lambda: (
            deleting.delete(through, [lamp]) or not through.get(CONFIG_MAP, namespace, objects.name(lamp))
        ),
    }


@pytest.mark.parametrize("verb", ["list", "watch", "PATCH"])
def test_a_429_is_not_followed_by_a_request_before_its_retry_after(cluster, proxy, lamp, verb):
    switch(cluster, lamp, "on", "off")
    times = []
    proxy.faults[verb] = [lambda: times.append(time.monotonic()) or 429, lambda: times.append(time.monotonic())]
    assert acts(proxy, lamp)[verb]()
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize("verb", ["list", "watch", "POST", "PATCH", "DELETE"])
def test_a_burst_of_5xx_is_retried(cluster, proxy, lamp, verb, monkeypatch):
    monkeypatch.setattr(ApiError, "pause", lambda self, failures: 0)
    switch(cluster, lamp, "on", "off")
    proxy.faults[verb] = [500, 502, 503, 504] * 2
    assert acts(proxy, lamp)[verb]()
    assert not proxy.faults[verb]


def test_endless_5xx_are_retried_with_backoff_and_are_inconclusive(proxy, lamp):
    proxy.faults["list"] = [503] * 1000
    with pytest.raises(ApiError) as error:
        Cluster(proxy.connect, retry_seconds=1).client.json("GET", "/api")
    assert isinstance(error.value.explained(), Inconclusive)
    assert proxy.requests["list"] <= 6


def test_a_token_that_expires_at_the_retry_limit_is_still_renewed(proxy):
    proxy.faults["list"] = [lambda: time.sleep(0.3) or 401]
    assert Cluster(proxy.connect).client.json("GET", "/api", retry_seconds=0.1)
    proxy.faults["list"] = [lambda: time.sleep(0.3) or 401, 401]
    with pytest.raises(ApiError, match="401"):
        Cluster(proxy.connect).client.json("GET", "/api", retry_seconds=0.1)


def test_credentials_are_read_again_after_a_401(cluster, proxy, lamp):
    proxy.faults["list"] = [401]
    assert wait(proxy, lamp, "create").ending is EndReason.MET
    assert proxy.logins == 2


@pytest.mark.parametrize("fault", ["expire", 410])
def test_the_present_state_is_found_after_history_is_lost(cluster, proxy, lamp, fault):
    proxy.faults["watch"] = [lambda: switch(cluster, lamp, "on") and fault]
    assert wait(proxy, lamp).ending is EndReason.MET


def test_lost_history_makes_a_timeout_inconclusive(cluster, proxy, lamp):
    switch(cluster, lamp, "on", "off")
    proxy.faults["list"] = [410, None, 410]
    outcome = wait(proxy, lamp, seconds=3, since=objects.version(lamp))
    assert outcome.ending is EndReason.UNKNOWN
    assert "Cannot tell" in outcome.summary


def test_a_server_that_stays_away_is_not_the_platforms_failure(proxy, lamp, monkeypatch):
    monkeypatch.setattr("nightrig.kube.waits.loop.LAST_LOOK_SECONDS", 1)
    proxy.faults["list"] = [503] * 1000
    outcome = wait(proxy, lamp, seconds=0.2)
    assert outcome.ending is EndReason.UNKNOWN
    assert "injected 503" in outcome.summary


def test_a_lapse_behind_a_broken_watch_spoils_stability(cluster, proxy, lamp):
    switch(cluster, lamp, "on")
    proxy.faults["watch"] = ["drop", "cut"]
    outcome = wait(proxy, lamp, OFF, seconds=2, stable_for=0.01, since=objects.version(lamp))
    assert outcome.ending is EndReason.UNKNOWN


def test_a_quiet_wait_does_not_poll(proxy, lamp):
    wait(proxy, lamp, seconds=3)
    assert sum(proxy.requests.values()) <= 4


def test_an_object_that_is_replaced_fails_the_wait(cluster, proxy, lamp, namespace):
    deleting.delete(cluster, [lamp])
    switch(cluster, applying.create(cluster, OWNER, CONFIG_MAP, config_map(namespace, objects.name(lamp))), "on")
    outcome = wait(proxy, lamp)
    assert outcome.ending is EndReason.FAILED
    assert "replaced" in outcome.summary


def test_an_object_need_not_exist_yet(cluster, proxy, namespace):
    body = config_map(namespace)
    proxy.faults["watch"] = [lambda: applying.create(cluster, OWNER, CONFIG_MAP, body) and None]
    assert wait(proxy, body, "create").ending is EndReason.MET


def test_a_create_whose_reply_is_lost_makes_one_object(cluster, proxy, namespace):
    proxy.faults["POST"] = ["lose"]
    loaded = manifests.load({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "once-"}})
    (made,) = applying.apply(Cluster(proxy.connect), OWNER, namespace, loaded, "seed")
    names = [objects.name(each) for each in cluster.iter_objects(Target(CONFIG_MAP, namespace))]
    assert [each for each in names if each.startswith("once-")] == [objects.name(made)]


def created(cluster, body):
    (obj,) = applying.apply(cluster, OWNER, objects.namespace(body), manifests.load(body), "seed")
    return obj


@pytest.mark.parametrize("write", ["POST", "PATCH"])
def test_a_manifest_whose_reply_is_lost_is_passed_on_as_it_was_written(cluster, proxy, namespace, write):
    body = config_map(namespace)
    if write == "PATCH":  # An earlier task has created it.
        created(cluster, {**body, "data": {}})
    proxy.faults[write] = ["lose"]
    proxy.meanwhile = lambda: switch(cluster, cluster.get(CONFIG_MAP, namespace, objects.name(body)), "on")
    written = created(Cluster(proxy.connect), body)
    assert written["data"] == {"state": "off"}
    assert wait(proxy, written, seconds=5, since=objects.version(written)).ending is EndReason.MET
    assert cluster.get(CONFIG_MAP, namespace, objects.name(body))["data"] == {"state": "on"}


def test_a_secret_whose_reply_is_lost_is_created(proxy, namespace):
    body = {**config_map(namespace), "kind": "Secret", "data": {"key": "dmFsdWU="}}
    proxy.faults["POST"] = ["lose"]
    assert created(Cluster(proxy.connect), body)["data"] == {"key": objects.REDACTED}


@pytest.mark.parametrize("by", ["a task", "a search"])
def test_a_create_whose_reply_is_lost_is_not_refused_by_the_quota_that_it_has_filled(sandbox, cluster, proxy, by):
    def create(name):
        body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": namespace}}
        through = Cluster(proxy.connect)
        return created(through, body) if by == "a task" else Namespace(through, namespace).create(body)

    with clusters.new_namespace(sandbox) as namespace:
        sandbox.kubectl("create", "quota", "one", "-n", namespace, "--hard=secrets=1")
        sandbox.kubectl("wait", "-n", namespace, "quota/one", "--for=jsonpath={.status.used}", "--timeout=120s")
        proxy.faults["POST"] = ["lose"]
        create("first")
        with pytest.raises(ApiError, match="exceeded quota"):
            create("second")
        assert [objects.name(each) for each in cluster.iter_objects(Target(SECRET, namespace))] == ["first"]


@pytest.mark.parametrize(
    "change",
    [
        Patch({"data": {"state": "on"}}, "merge"),
        Patch({"data": {"state": "on"}}, "strategic"),
        Patch([{"op": "replace", "path": "/data/state", "value": "on"}], "json"),
    ],
    ids=lambda change: change.type,
)
def test_a_patch_whose_reply_is_lost_is_not_sent_again_though_it_has_been_undone(cluster, proxy, lamp, change):
    proxy.faults["PATCH"], proxy.meanwhile = ["lose"], lambda: switch(cluster, lamp, "off")
    assert patching.patch(Cluster(proxy.connect), lamp, change, checkpoint())["data"] == {"state": "on"}
    assert proxy.requests["PATCH"] == 1


@pytest.mark.parametrize(
    ("subresource", "body"), [("scale", {"spec": {"replicas": 1}}), ("status", {"status": {"collisionCount": 7}})]
)
def test_a_patch_to_a_subresource_outlasts_the_loss_of_its_reply(cluster, proxy, namespace, subresource, body):
    labels = {"app": subresource}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "busybox:1.37"}]}}
    spec = {"replicas": 0, "paused": True, "selector": {"matchLabels": labels}, "template": template}
    metadata = {"name": subresource, "namespace": namespace}
    paused = created(cluster, {"apiVersion": "apps/v1", "kind": DEPLOYMENT.name, "metadata": metadata, "spec": spec})
    proxy.faults["PATCH"] = ["lose"]
    patched = patching.patch(Cluster(proxy.connect), paused, Patch(body, "merge", subresource), checkpoint())
    ((part, fields),) = body.items()
    assert patched["kind"] == DEPLOYMENT.name
    assert fields.items() <= patched[part].items()


def test_a_patch_that_removes_the_last_finalizer_fails_no_check_when_it_is_repeated(cluster, proxy, namespace):
    release = Patch({"metadata": {"finalizers": None}}, "merge")
    answered, unanswered = (new_lamp(cluster, namespace, finalizers=["test.example/a"]) for _ in range(2))
    deleting.delete(cluster, [answered, unanswered])
    memory = checkpoint()
    for _retry in range(2):
        assert objects.uid(patching.patch(cluster, answered, release, memory)) == objects.uid(answered)
    proxy.faults["PATCH"] = ["lose"]
    with pytest.raises(Inconclusive, match="the reply was lost, and it is gone"):
        patching.patch(Cluster(proxy.connect), unanswered, release, checkpoint())


def test_a_delete_whose_reply_is_lost_spares_a_new_object_of_that_name(cluster, proxy, lamp, namespace):
    proxy.faults["DELETE"] = ["lose"]
    proxy.meanwhile = lambda: new_lamp(cluster, namespace, name=objects.name(lamp))
    deleting.delete(Cluster(proxy.connect), [lamp])
    assert objects.uid(cluster.get(CONFIG_MAP, namespace, objects.name(lamp))) != objects.uid(lamp)
    assert proxy.requests["DELETE"] == 2


def test_an_appending_patch_is_applied_once(cluster, proxy, lamp):
    patching.patch(cluster, lamp, Patch({"metadata": {"finalizers": ["test.example/a"]}}, "merge"), checkpoint())
    append = Patch([{"op": "add", "path": "/metadata/finalizers/-", "value": "test.example/b"}], "json")
    proxy.faults["PATCH"], memory = ["lose"], checkpoint()
    for _retry in range(2):
        patched = patching.patch(Cluster(proxy.connect), lamp, append, memory)
    patching.patch(cluster, lamp, Patch({"metadata": {"finalizers": None}}, "merge"), checkpoint())
    assert patched["metadata"]["finalizers"] == ["test.example/a", "test.example/b"]


def test_another_runs_object_is_neither_adopted_nor_changed(cluster, lamp, namespace):
    other = Owner("hiccups", "two")
    with pytest.raises(SetupError, match="not this run's"):
        applying.create(cluster, other, CONFIG_MAP, {**config_map(namespace, objects.name(lamp)), "data": {}})
    with pytest.raises(SetupError, match="not created by this run"):
        other.require_owned(cluster, lamp)
    assert cluster.get(CONFIG_MAP, namespace, objects.name(lamp)) == lamp
