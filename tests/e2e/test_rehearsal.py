"""`nightrig rehearse-upgrade`, as a user runs it."""

import json
import signal

import psutil
import pytest

from nightrig.errors import SetupError
from nightrig.sandbox import Sandbox
from nightrig.sandbox.addons import registry
from tests.support import clusters, rehearsals

CAUSE = 'cannot update resource "jobs/status"'
KINDS = "crds,clusterroles,clusterrolebindings,namespaces"


@pytest.fixture
def rehearse(nightrig, tmp_path):
    """Start a rehearsal, and require afterwards that it has left nothing, in the home or running."""
    home = tmp_path / "home"
    yield lambda *words, **env: nightrig.start("rehearse-upgrade", *words, env={"NIGHTRIG_HOME": str(home), **env})
    assert list(home.glob("*")) == []
    assert [each for each in psutil.process_iter(["cmdline"]) if str(home) in str(each.info["cmdline"])] == []


@pytest.fixture
def own_sandbox(require, tmp_path):
    try:
        Sandbox(tmp_path).check_machine()
    except SetupError as error:
        require(False, str(error))


def data(tmp_path):
    return json.loads((tmp_path / "out/upgrade/rehearsal.json").read_text())


def outcomes(found):
    return {each["check"]: each["outcome"] for each in found["checks"] if each["outcome"] != "same"}


def not_passed(found):
    return {each["id"]: each["status"] for each in found["stages"] if each["status"] != "passed"}


def test_an_operator_that_is_there_is_not_upgraded(sandbox, rehearse):
    def operator():
        found = clusters.get(sandbox, "-nmpi-operator", "deployment/mpi-operator", "crd/mpijobs.kubeflow.org")["items"]
        return [(each["metadata"]["generation"], each["metadata"].get("labels")) for each in found]

    before = operator()
    result = rehearse("mpi-operator", "v0.8.2", "v0.8.2", "--kubeconfig", sandbox.kubeconfig).finish()
    assert result.code == 2
    assert "never upgrades an operator that it did not install" in result.output
    assert operator() == before


@pytest.mark.soak
def test_the_upgrade_to_v0_8_2_breaks_m11(own_sandbox, rehearse, tmp_path):
    known = tmp_path / "known.yaml"
    known.write_text("[{scenario: mpijob_lifecycle, check: M11, reason: ours, until: 2099-01-01}]")
    settings = {"NIGHTRIG_KNOWN_FAILURES": str(known), "NIGHTRIG_STORAGE": str(tmp_path / "storage")}
    result = rehearse("mpi-operator", "v0.6.0", "v0.8.2", **settings).finish()
    found = data(tmp_path)
    assert (result.code, found["regressions"], not_passed(found)) == (1, ["M11"], {})
    closing = result.output.partition("mpi-operator v0.6.0 to v0.8.2: regression in M11")[2]
    assert CAUSE in closing
    assert "Neither version's roles grant update on jobs.batch/status" in closing
    assert "jobs/status" in (tmp_path / "out/upgrade/report.html").read_text()
    assert found["crds"]
    assert [each for each in found["measurements"] if None not in (each["before"], each["after"])]
    assert not (tmp_path / "storage").exists()


@pytest.mark.soak
@pytest.mark.parametrize(
    ("addon", "version", "expected"),
    [
        ("mpi-operator", "v0.8.2", {"M11": "fails_on_both"}),
        ("katib", "v0.19.0", {}),
        ("appwrapper", "v1.2.3", {}),
        ("kueue", "v0.17.8", {}),
        ("trainer", "v2.0.0", {}),
    ],
)
def test_a_version_against_itself_is_green_and_restarts_the_controller(
    own_sandbox, rehearse, tmp_path, addon, version, expected
):
    result = rehearse(addon, version, version).finish()
    found = data(tmp_path)
    assert (result.code, outcomes(found), found["crds"], found["roles"]) == (0, expected, [], [])
    pods = {each["summary"] for each in found["stages"] if each["id"] in ("install", "upgrade", "rollback")}
    assert len(pods) == 3


@pytest.mark.soak
def test_a_checkouts_faults_are_not_masked_and_do_not_outlast_the_rollback(own_sandbox, rehearse, tmp_path):
    """The new version drops a role that the old one had, and a field that the work uses."""

    def with_the_permission(found):
        found.extend(registry.find("mpi-operator").extra_objects("v0.8.2"))

    def without_a_field(found):
        (version,) = rehearsals.named(found, "CustomResourceDefinition", "mpijobs.kubeflow.org")["spec"]["versions"]
        spec = version["schema"]["openAPIV3Schema"]["properties"]["spec"]
        del spec["properties"]["runPolicy"]["properties"]["ttlSecondsAfterFinished"]

    old = rehearsals.mpi_checkout(tmp_path / "old clone", with_the_permission)
    result = rehearse("mpi-operator", old, rehearsals.mpi_checkout(tmp_path / "new", without_a_field)).finish()
    found = data(tmp_path)
    assert (result.code, found["regressions"]) == (1, ["M11", "objects_usable"])
    assert not_passed(found) == {"objects_usable": "failed"}
    assert "The old version's roles grant update on jobs.batch/status" in result.output
    assert "field removed: spec.runPolicy.ttlSecondsAfterFinished" in result.output


@pytest.mark.soak
def test_ctrl_c_leaves_a_report_and_nothing_else(own_sandbox, rehearse, tmp_path):
    running = rehearse("mpi-operator", "v0.8.2", "v0.8.2")
    running.read_until("M1 ")
    running.process.send_signal(signal.SIGINT)
    assert running.finish().code == 130
    assert (data(tmp_path)["verdict"], not_passed(data(tmp_path))["scenario_from"]) == ("interrupted", "interrupted")


@pytest.mark.soak
def test_the_next_rehearsal_deletes_a_killed_ones_sandbox(own_sandbox, rehearse, tmp_path):
    for number, code in ((signal.SIGKILL, -signal.SIGKILL), (signal.SIGTERM, 130)):
        running = rehearse("mpi-operator", "v0.8.2", "v0.8.2")
        running.read_until("starting Kubernetes: done")
        running.process.send_signal(number)
        assert running.finish().code == code
        assert len(list(tmp_path.glob("home/*/sandbox"))) == (number == signal.SIGKILL)


@pytest.mark.soak
def test_on_a_throwaway_cluster_a_version_that_never_leads_fails_and_all_is_removed(bare, rehearse, tmp_path):
    def without_leases(found):
        role = rehearsals.named(found, "ClusterRole")
        role["rules"] = [each for each in role["rules"] if "leases" not in each["resources"]]

    rehearsals.load_public_images(bare, tmp_path / "images.tar")
    new = rehearsals.mpi_checkout(tmp_path / "new", without_leases)
    before = bare.kubectl("get", KINDS, "-oname")
    words = ("mpi-operator", "v0.8.2", new, "--kubeconfig", bare.kubeconfig)
    result = rehearse(*words, NIGHTRIG_SANDBOX_TIMEOUT="60").finish()
    found = data(tmp_path)
    assert (result.code, found["regressions"]) == (1, ["upgrade"])
    assert {"rollback", "new_work"}.isdisjoint(not_passed(found))
    assert "No new pod holds a Lease" in result.output
    assert "name the same images" in result.output
    assert "The old version's roles grant get on leases.coordination.k8s.io" in result.output
    assert bare.kubectl("get", KINDS, "-oname") == before
