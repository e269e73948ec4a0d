"""`run --kubeconfig FILE --with ADDON`. A bare sandbox that holds the images stands in for kind."""

import asyncio
import dataclasses
import json
import os
import shlex
import shutil

import pytest

from nightrig.errors import SetupError
from nightrig.sandbox import AddonRequest, Sandbox, parse_addon, throwaway
from nightrig.sandbox.addons import installing, readiness, registry
from nightrig.sandbox.images import archive, base
from nightrig.sandbox.node import programs
from tests.support import clusters

pytestmark = pytest.mark.cluster

KINDS = "namespaces,crds,clusterroles,clusterrolebindings,validatingwebhookconfigurations,deployments,serviceaccounts"
PUBLIC_NAMES = {
    "mpioperator/mpi-operator:v0.8.2": "mpioperator/mpi-operator:0.8.2",
    "localhost/nightrig/postgres:14": "postgres:14.5-alpine",
    "localhost/nightrig/suggestion-optuna:1": "ghcr.io/kubeflow/katib/suggestion-hyperopt:v0.19.0",
    "localhost/nightrig/earlystopping-medianstop:1": "ghcr.io/kubeflow/katib/earlystopping-medianstop:v0.19.0",
}


@pytest.fixture
def only_kubectl(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/kubectl").symlink_to(programs.kubectl())
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    cluster = Sandbox(tmp_path_factory.mktemp("bare") / "sandbox")
    try:
        cluster.check_machine()
    except SetupError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))
    try:
        cluster.prepare(map(AddonRequest, registry.DEFAULT_ADDONS))
        cluster.up()
        yield cluster
    finally:
        cluster.down(purge=True)


def load_images(cluster, name, file, names=PUBLIC_NAMES):
    """Load the add-on's images, and return its source."""

    async def write():
        addon, source = registry.find(name), await installing.find_source(AddonRequest(name))
        build, _ = await installing.prepare(addon, source)
        images = addon.images(build)
        renamed = [dataclasses.replace(each, names=tuple(names.get(n, n) for n in each.names)) for each in images]
        archive.write(file, renamed, await base.layer())
        return source.folder

    source = asyncio.run(write())
    cluster.load(file)
    return source


def refusal(cluster, *addons):
    with pytest.raises(SetupError) as error:
        throwaway.install(cluster.kubeconfig, "", list(map(parse_addon, addons)))
    return str(error.value)


def installed_by_us(cluster):
    return cluster.kubectl("get", KINDS, "--all-namespaces", "-l", "nightrig.io/addon", "-oname").split()


def run_removal_command(cluster, message):
    cluster.kubectl(*shlex.split(message.splitlines()[-1])[1:])
    assert installed_by_us(cluster) == []


@pytest.mark.parametrize("name", registry.DEFAULT_ADDONS)
def test_an_operator_that_is_there_is_not_overwritten(sandbox, only_kubectl, name):
    message = refusal(sandbox, name)
    assert f"already has {name}, or parts of it: CustomResourceDefinition/" in message
    assert "drop --with" in message
    assert installed_by_us(sandbox) == []


def test_without_kubectl_the_error_says_to_install_it(sandbox, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    assert "Install kubectl" in refusal(sandbox, "appwrapper")


@pytest.mark.soak
def test_any_trace_of_one_operator_keeps_all_from_being_installed(bare, only_kubectl):
    names = {"kind": "AppWrapper", "plural": "appwrappers"}
    version = {"name": "v1beta1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    legacy = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "appwrappers.mcad.ibm.com"},
        "spec": {"group": "mcad.ibm.com", "scope": "Namespaced", "names": names, "versions": [version]},
    }
    clusters.create(bare, legacy)
    bare.kubectl("wait", "--for=condition=Established", "crd/appwrappers.mcad.ibm.com")
    bare.kubectl("create", "clusterrole", "katib-controller", "--verb=get", "--resource=pods")
    bare.kubectl("create", "deployment", "theirs", "--image=localhost/mirror/mpi-operator:1", "--replicas=0")
    assert "the kind AppWrapper.mcad.ibm.com" in refusal(bare, "appwrapper")
    assert "ClusterRole/katib-controller" in refusal(bare, "katib")
    bare.kubectl("delete", "crd/appwrappers.mcad.ibm.com", "clusterrole/katib-controller")
    assert "Deployment/theirs in default" in refusal(bare, "katib", "mpi-operator")
    bare.kubectl("delete", "deployment/theirs")
    assert installed_by_us(bare) == []


@pytest.mark.soak
def test_a_user_who_may_not_install_it_changes_nothing(bare, tmp_path):
    bare.kubectl("create", "serviceaccount", "reader")
    bare.kubectl("create", "clusterrole", "reader", "--verb=get,list", "--resource=*.*")
    bare.kubectl("create", "clusterrolebinding", "reader", "--clusterrole=reader", "--serviceaccount=default:reader")
    user = {"token": bare.kubectl("create", "token", "reader").strip()}
    with pytest.raises(SetupError, match="takes a cluster's administrator"):
        throwaway.install(clusters.kubeconfig_with(bare, tmp_path / "config", user), "", [AddonRequest("mpi-operator")])
    assert installed_by_us(bare) == []


@pytest.mark.soak
def test_a_checkout_is_tested_as_it_is_and_a_half_finished_install_goes_on(bare, nightrig, tmp_path, monkeypatch):
    checkout = shutil.copytree(load_images(bare, "mpi-operator", tmp_path / "public.tar"), tmp_path / "my clone")
    manifest = checkout / "deploy/v2beta1/mpi-operator.yaml"
    manifest.write_text(manifest.read_text().replace("mpioperator/mpi-operator:0.8.2", "localhost/mine:pr"))
    monkeypatch.setattr(readiness, "_MAX_PULL_SECONDS", 0)
    message = refusal(bare, f"mpi-operator={checkout}")
    assert "cannot pull localhost/mine:pr" in message
    assert "half installed" in message

    load_images(bare, "mpi-operator", tmp_path / "mine.tar", {"mpioperator/mpi-operator:v0.8.2": "localhost/mine:pr"})
    result = nightrig("run", "mpijob_lifecycle", "--kubeconfig", bare.kubeconfig, "--with", f"mpi-operator={checkout}")
    record = result.record("mpijob_lifecycle")
    assert (result.code, [step.check for step in record.problems]) == (1, ["M11"])
    assert record.platform.controllers[0].images == ["localhost/mine:pr"]

    (checkout / "cmd/mpi-operator/addition.go").write_text("package main\n")
    message = refusal(bare, f"mpi-operator={checkout}")
    assert "nightrig installed them, as checkout-" in message
    run_removal_command(bare, message)


@pytest.mark.soak
def test_a_mac_with_only_kubectl_installs_all_three_and_runs_green(bare, nightrig, tmp_path, request):
    """The Mac is simulated. The download from the Go proxy is real."""
    for name in registry.DEFAULT_ADDONS:
        load_images(bare, name, tmp_path / f"{name}.tar")
    request.getfixturevalue("only_kubectl")
    (tmp_path / "mac").mkdir()
    (tmp_path / "mac/sitecustomize.py").write_text(
        "import platform\nplatform.system = lambda: 'Darwin'\nplatform.machine = lambda: 'arm64'\n"
    )
    mac = {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(tmp_path / "mac"), os.environ.get("PYTHONPATH")])),
        "NIGHTRIG_CACHE": str(tmp_path / "cache"),
    }
    assert "this is macOS" in nightrig("sandbox", "up", env=mac).output
    flags = ["--kubeconfig", bare.kubeconfig, *(f"--with={name}" for name in registry.DEFAULT_ADDONS)]

    result = nightrig("run", "mpijob_lifecycle", "katib_e2e", "mcad_mnist", *flags, env=mac)

    assert result.code == 0
    assert "ClusterRole/mpi-operator-job-status grants it" in result.output
    assert "localhost/" not in json.dumps(clusters.get(bare, "deployments,configmaps", "--all-namespaces"))
    assert not (tmp_path / "cache/sandbox/environments").exists()

    # A second time, what is there stays as it is, even if it has been broken since.
    bare.kubectl("delete", "clusterrolebinding/mpi-operator-job-status")
    before = installed_by_us(bare)
    throwaway.install(bare.kubeconfig, "", list(map(AddonRequest, registry.DEFAULT_ADDONS)))
    other = nightrig("run", "mpijob_lifecycle", "--kubeconfig", bare.kubeconfig, "--with=mpi-operator@v0.6.0", env=mac)
    assert other.code == 2
    assert "nightrig installed them, as v0.8.2" in other.output
    assert installed_by_us(bare) == before


@pytest.mark.soak
def test_trainer_brings_jobset_unless_the_cluster_has_one(bare, request, tmp_path, capfd):
    for name in ("jobset", "trainer"):
        load_images(bare, name, tmp_path / f"{name}.tar")
    request.getfixturevalue("only_kubectl")
    throwaway.install(bare.kubeconfig, "", [AddonRequest("trainer")])
    controllers = {f"deployment.apps/{name}-controller-manager" for name in ("jobset", "kubeflow-trainer")}
    assert controllers <= set(installed_by_us(bare))

    bare.kubectl("annotate", "crd/jobsets.jobset.x-k8s.io", "nightrig.io/addon-version-")  # Now it is the site's own.
    assert "already has jobset" in refusal(bare, "jobset")
    throwaway.install(bare.kubeconfig, "", [AddonRequest("trainer")])
    assert "trainer v2.0.0 is there from an earlier run" in capfd.readouterr().err
