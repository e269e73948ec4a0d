"""A real restart, compaction, expired token and unreachable webhook, on a control plane that is this file's alone."""

import base64
import logging
import os
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from nightrig.errors import CheckFailed, Inconclusive, SetupError
from nightrig.kube import objects, waits
from nightrig.kube.api import access, kubeconfig
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import EVENT, Kind, Target
from nightrig.kube.waits import conditions
from nightrig.kube.waits.spec import EndReason
from nightrig.kube.writes import patching
from nightrig.kube.writes.patching import Patch
from nightrig.sandbox import Sandbox
from tests.support.faults.control_plane import ControlPlane, Webhook
from tests.support.faults.lamps import BLOWN, CONFIG_MAP, OFF, ON, checkpoint, new_lamp, planned, switch, wait
from tests.support.proxy import Proxy

pytestmark = pytest.mark.cluster

RBAC = "rbac.authorization.k8s.io"
CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)
WIDGET = Kind("test.example/v1", "Widget", "widgets")
APPEND = Patch([{"op": "add", "path": "/metadata/finalizers/-", "value": "test.example/b"}], "json")


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    try:
        Sandbox(tmp_path_factory.mktemp("unused") / "sandbox").check_machine()
    except SetupError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"no control plane can start here: {error}")
    plane = ControlPlane(tmp_path_factory.mktemp("plane"))
    try:
        plane.start()
        yield plane
    finally:
        plane.kill()


@pytest.fixture(scope="module")
def account(plane):
    """Unlike the administrator, it has no rights until the server has read its roles."""
    account = plane.create(named("v1", "ServiceAccount", "tester", "default"))
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"}
    subjects = [{"kind": "ServiceAccount", "name": "tester", "namespace": "default"}]
    plane.create(named(f"{RBAC}/v1", "ClusterRoleBinding", "tester", roleRef=role, subjects=subjects))
    (plane.folder / "token").write_text(plane.token(account, lasts=3600))
    user = kubeconfig.open_cluster(plane.kubeconfig_for(plane.folder / "token"))
    while access.missing(user, [access.Permission(CONFIG_MAP, "", "default", "list")]):
        time.sleep(0.05)
    return account


@pytest.fixture(scope="module")
def connect(plane, account):
    endpoint = kubeconfig.open_cluster(plane.kubeconfig_for(plane.folder / "token")).client.endpoint
    return lambda: endpoint


def named(api_version, kind, name, namespace=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}


def new_widget(plane):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": WIDGET.group,
        "scope": "Namespaced",
        "names": {"kind": WIDGET.name, "plural": WIDGET.plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    definition = plane.create(named(CRD.api_version, CRD.name, WIDGET.resource, spec=spec))
    assert wait(plane.admin.client, Target.of(CRD, definition), "condition=Established").ending is EndReason.MET
    while not plane.admin.kinds.served(WIDGET.plural):
        time.sleep(0.05)
        plane.admin.kinds.refresh()
    return plane.create(named(WIDGET.api_version, WIDGET.name, "widget", "default", data={"state": "off"}))


def event_about(plane, lamp, reason):
    subject = {"kind": "ConfigMap", "name": objects.name(lamp), "namespace": "default"}
    name = f"{objects.name(lamp)}.{reason.lower()}"
    return plane.create(named("v1", "Event", name, "default", involvedObject=subject, reason=reason))


def events_about(lamp):
    return Target(EVENT, "default", fields=f"involvedObject.name={objects.name(lamp)}")


def lamp_after(cluster, *states, **metadata):
    """The lamp as it was before it went through these states."""
    lamp = new_lamp(cluster, **metadata)
    switch(cluster, lamp, *states)
    return lamp


@pytest.fixture(scope="module")
def past(plane, connect):
    """Some lamps are switched, etcd compacts, others are switched, and the API server is killed and started again."""
    admin, widget = plane.admin, new_widget(plane)
    compacted = {"pulsed": lamp_after(admin, "on", "off"), "blown": lamp_after(admin, "blown", "on")}
    event_about(plane, compacted["blown"], "Blown")
    plane.compact(objects.version(new_lamp(admin)))
    kept = {"pulsed": lamp_after(admin, "on", "off"), "blown": lamp_after(admin, "blown", "on")}
    kept["selected"] = lamp_after(admin, "blown", "on", labels={"room": "hall"})

    def user():
        return Cluster(connect, retry_seconds=300)

    permission = access.Permission(WIDGET, "", "default", "get")
    questions = {
        "exists": lambda: user().get(WIDGET, "default", "widget") is not None,
        "is listed": lambda: len(list(user().iter_objects(Target(WIDGET, "default")))) == 1,
        "is served": lambda: user().kinds.named("widgets") == WIDGET,
        "is permitted": lambda: not access.missing(user(), [permission]),
    }
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(len(questions) + 1) as pool:
        patch.setattr(ApiError, "pause", lambda self, failures: 0.03)  # To meet the server before it is ready.
        options = {"fail_on": [BLOWN], "since": objects.version(widget), "seconds": 600}
        spanning = pool.submit(wait, user().client, Target.of(WIDGET, widget), **options)
        plane.kill("kube-apiserver")
        answers = {name: pool.submit(question) for name, question in questions.items()}
        plane.start_api_server()
        switch(admin, widget, "on", "off")
    return SimpleNamespace(compacted=compacted, kept=kept, spanning=spanning.result(), answers=answers)


def since(plane, lamp, *args, **options):
    return wait(plane.admin.client, lamp, *args, since=objects.version(lamp), replays=True, **options)


def test_a_wait_outlasts_a_restart(past):
    assert past.spanning.ending is EndReason.MET, past.spanning.summary


def test_requests_outlast_a_restart(past):
    assert [name for name, answer in past.answers.items() if not answer.result()] == []


def test_states_from_before_a_restart_still_count(plane, past, caplog):
    caplog.set_level(logging.INFO)
    assert since(plane, past.kept["pulsed"]).ending is EndReason.MET
    assert since(plane, past.kept["blown"], fail_on=[BLOWN]).ending is EndReason.FAILED
    assert caplog.text.count("too old resource version") == 2


def test_a_selection_cannot_tell_whether_it_failed_before_a_restart(plane, past):
    hall, version = Target(CONFIG_MAP, "default", labels="room=hall"), objects.version(past.kept["selected"])
    assert wait(plane.admin.client, hall, since=version).ending is EndReason.MET
    assert wait(plane.admin.client, hall, since=version, fail_on=[BLOWN]).ending is EndReason.UNKNOWN


def test_a_compacted_state_makes_a_timeout_inconclusive(plane, past):
    error = since(plane, past.compacted["pulsed"], ON, 0.5).error()
    assert isinstance(error, Inconclusive)
    assert "Cannot tell" in str(error)
    assert "dropped part of its history" in str(error)


def test_a_wait_does_not_pass_if_its_failure_may_have_been_compacted_away(plane, past):
    outcome = since(plane, past.compacted["blown"], fail_on=[BLOWN])
    assert outcome.ending is EndReason.UNKNOWN
    assert "failed in the meantime" in outcome.summary


def test_a_wait_that_needs_only_the_present_outlasts_compaction(plane, past):
    assert since(plane, past.compacted["blown"]).ending is EndReason.MET


@pytest.mark.parametrize(
    ("subject", "minutes_ago", "ending"),
    [("pulsed", 40, EndReason.MET), ("blown", 40, EndReason.FAILED), ("pulsed", 70, EndReason.UNKNOWN)],
)
def test_a_guard_on_events_needs_no_history_while_the_events_last(plane, past, subject, minutes_ago, ending):
    """As when the triggerer restarts, late in a Katib Experiment."""
    lamp = past.compacted[subject]
    guarding = {"fail_on": ["jsonpath={.reason}=Blown"], "is_guard": True, "began": time.time() - 60 * minutes_ago}
    guard = planned(events_about(lamp), conditions.never, since=objects.version(lamp), **guarding)
    (outcome,) = waits.block_on([guard, planned(lamp, "create")], plane.admin.client.connect)
    assert outcome.ending is ending, outcome.summary


def test_a_patch_whose_reply_and_history_are_lost_is_not_sent_again(plane, past):
    admin = plane.admin
    lamp = new_lamp(admin, finalizers=["test.example/a"])

    def undo_and_forget():
        undo = Patch({"metadata": {"finalizers": ["test.example/a"]}}, "merge")
        plane.compact(objects.version(patching.patch(admin, lamp, undo, checkpoint())))
        proxy.faults["list"] = [None, 410]  # The server's own cache would still have it.

    with Proxy(admin.client.endpoint) as proxy:
        proxy.faults["PATCH"], proxy.meanwhile = ["lose"], undo_and_forget
        with pytest.raises(Inconclusive, match=r"Cannot tell whether .* was patched"):
            patching.patch(Cluster(proxy.connect), lamp, APPEND, checkpoint())
    assert proxy.requests["PATCH"] == 1


def test_an_expired_token_is_replaced_by_the_one_that_its_file_has_now(plane, account, tmp_path):
    file, lamp = tmp_path / "token", new_lamp(plane.admin)
    login = kubeconfig.open_cluster(plane.kubeconfig_for(file)).client.connect

    def login_just_before_the_renewal():
        endpoint = login()
        file.write_text(plane.token(account, lasts=3600))
        return endpoint

    file.write_text(plane.token(account, lasts=-300))
    with pytest.raises(ApiError, match="401") as refusal:
        Cluster(login, retry_seconds=1).client.json("GET", CONFIG_MAP.path("default"))
    assert "does not accept the credentials" in str(refusal.value.explained())
    user = Cluster(login_just_before_the_renewal)
    assert user.get(CONFIG_MAP, "default", objects.name(lamp)) == lamp
    file.write_text(plane.token(account, lasts=-300))
    assert wait(user.client, lamp, OFF).ending is EndReason.MET


@pytest.fixture
def webhook(plane):
    """Closed. It reviews the ConfigMaps that have its `labels`."""
    with Webhook(plane.pki) as server:
        server.labels = {"reviewer": str(server.server_port)}
        authority = base64.b64encode((plane.pki / "ca.crt").read_bytes()).decode()
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["configmaps"]}
        hook = {
            "name": "lamps.test.example",
            "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": authority},
            "rules": [rule],
            "objectSelector": {"matchLabels": server.labels},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        server.lamp = new_lamp(plane.admin, labels=server.labels)
        kind = "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"
        plane.create(named(*kind, f"lamps-{server.server_port}", webhooks=[hook]))
        with pytest.raises(ApiError, match="failed calling webhook"):  # noqa: PT012
            while True:  # Until the server has read the configuration.
                path = CONFIG_MAP.path("default", objects.name(server.lamp))
                plane.admin.client.request("DELETE", path, body={"dryRun": ["All"]}, retry_seconds=0.5)
        yield server


@pytest.mark.parametrize("write", ["create", "patch"])
def test_a_write_outlasts_a_webhook_that_is_briefly_unreachable(plane, webhook, write, caplog):
    caplog.set_level(logging.INFO)
    caplog.clear()
    writes = {
        "create": lambda: new_lamp(plane.admin, labels=webhook.labels),
        "patch": lambda: switch(plane.admin, webhook.lamp, "on"),
    }
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(writes[write])
        while caplog.text.count("failed calling webhook") < 2 and not writing.done():
            time.sleep(0.02)
        webhook.open()
    assert writing.result() == plane.admin.get(CONFIG_MAP, "default", objects.name(writing.result()))
    assert "connection refused" in caplog.text


def test_a_webhook_that_stays_unreachable_fails_the_check_by_name(plane, webhook):
    with pytest.raises(ApiError) as refusal:
        new_lamp(Cluster(plane.admin.client.connect, retry_seconds=2), labels=webhook.labels)
    assert isinstance(refusal.value.explained(), CheckFailed)
    assert "lamps.test.example" in str(refusal.value.explained())


def test_a_denial_fails_at_once_even_just_after_a_hiccup(plane, webhook):
    webhook.open()
    with Proxy(plane.admin.client.endpoint) as proxy:
        proxy.faults["dry run"] = [503]
        with pytest.raises(ApiError) as refusal:
            switch(Cluster(proxy.connect), webhook.lamp, "forbidden")
    assert isinstance(refusal.value.explained(), CheckFailed)
    assert "that state is forbidden" in str(refusal.value.explained())
    assert webhook.denials == 1
