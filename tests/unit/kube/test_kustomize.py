"""A folder with a kustomization, wherever a folder of manifests is taken."""

import os
import shutil

import pytest

from nightrig import paths
from nightrig.errors import SetupError
from nightrig.kube import manifests, objects
from nightrig.kube.manifests import kustomize
from nightrig.platforms.katib.manifests import experiments
from nightrig.platforms.mpi.manifests import real_jobs
from tests.support import kubectl

BASE = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {size: small, rate: '1e-5'}\n"
PATCH = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {size: large}\n"
OVERLAY = """\
namePrefix: night-
commonLabels: {team: ml}  # Deprecated, so there is a warning beside the output.
resources: [../base]
patches: [{path: patch.yaml}]
configMapGenerator: [{name: script, files: [run.sh]}]
"""
PASSWORD = "must-not-show"


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """The only folder on PATH."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return tmp_path / "bin"


@pytest.fixture
def real_kubectl(sandbox, programs):
    (programs / "kubectl").symlink_to(sandbox.kubectl_command()[0])


def script(file, text):
    file.write_text(f"#!/bin/sh\nPATH={os.defpath}\n{text}\n")
    file.chmod(0o755)


def overlay(root, text=OVERLAY, name="kustomization.yaml"):
    files = {"base/kustomization.yaml": "resources: [web.yaml]\n", "base/web.yaml": BASE}
    files |= {f"my overlay/{name}": text, "my overlay/patch.yaml": PATCH, "my overlay/run.sh": "true\n"}
    for path, content in files.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(content)
    return root / "my overlay"


@pytest.mark.usefixtures("real_kubectl")
@pytest.mark.parametrize("name", kustomize.FILE_NAMES)
def test_a_kustomization_gives_the_objects_that_kubectl_would_apply(sandbox, tmp_path, name):
    folder = overlay(tmp_path, name=name)
    loaded = {each.body["metadata"]["name"]: each.body for each in manifests.load(folder.name, [tmp_path])}
    assert loaded["night-web"]["data"] == {"size": "large", "rate": "1e-5"}
    assert loaded == kubectl.read(sandbox, folder, "--kustomize")


def test_kustomize_builds_it_where_there_is_no_kubectl(sandbox, tmp_path, programs):
    script(programs / "kustomize", f'[ "$1" = build ] && exec {sandbox.kubectl_command()[0]} kustomize "$2"')
    assert "night-web" in [each.body["metadata"]["name"] for each in manifests.load(overlay(tmp_path))]


@pytest.mark.usefixtures("real_kubectl")
def test_the_experiments_param_takes_a_kustomization(tmp_path, monkeypatch):
    first = min((paths.include() / "manifests/katib_e2e").iterdir())
    shutil.copy(first, tmp_path / "experiment.yaml")
    (tmp_path / "kustomization.yaml").write_text("namePrefix: night-\nresources: [experiment.yaml]\n")
    monkeypatch.setenv("NIGHTRIG_FOLDERS", str(tmp_path))
    planned = experiments({"experiments": ".", "trial_pod_annotations": {}, "resume_all": False}, "x")
    assert {each["name"] for each in planned} == {f"night-{objects.name(each.body)}" for each in manifests.load(first)}


@pytest.mark.usefixtures("real_kubectl")
@pytest.mark.parametrize("given", ["jobs", "jobs/night"])
def test_the_jobs_param_takes_a_kustomization_or_a_folder_that_has_one(tmp_path, monkeypatch, given):
    folder = tmp_path / "jobs/night"
    folder.mkdir(parents=True)
    shutil.copy(paths.include() / "manifests/mpijob_lifecycle/pi.yaml", folder)
    (folder / "patch.yaml").write_text("- {op: replace, path: /spec/mpiReplicaSpecs/Worker/replicas, value: 5}")
    (folder / "kustomization.yaml").write_text(
        "namePrefix: night-\nresources: [pi.yaml]\npatches: [{path: patch.yaml, target: {kind: MPIJob}}]\n"
    )
    monkeypatch.setenv("NIGHTRIG_FOLDERS", str(tmp_path))
    _, planned = real_jobs({"jobs": given})
    assert planned["name"] == "night-pi"
    assert planned["manifest"][-1]["spec"]["mpiReplicaSpecs"]["Worker"]["replicas"] == 5


@pytest.mark.usefixtures("real_kubectl")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("resources: [absent.yaml]\ncommonLabels: {a: b}", "absent.yaml.* no such file"),
        ("resourcs: []", 'unknown field "resourcs"'),
        (f"secretGenerator: [{{name: a, literals: [b={PASSWORD}, {PASSWORD}]}}]", "literal sources"),
        ("secretGenerator: [{name: a, envs: [secret.env]}]", "env source files"),
        (f"resources: [../base]\npatches: [{{patch: 'password: {PASSWORD}'}}]", "[Pp]atch"),
        ("resources: [nameless.yaml]", "nameless.yaml"),
    ],
    ids=["absent-file", "typo", "literal", "env-file", "patch", "nameless-secret"],
)
def test_one_that_does_not_build_is_refused_with_the_reason_and_no_secret(tmp_path, text, message):
    folder = overlay(tmp_path, text)
    (folder / "secret.env").write_bytes(b"\xff" + PASSWORD.encode())
    (folder / "nameless.yaml").write_text(f"apiVersion: v1\nkind: Secret\nstringData: {{a: {PASSWORD}}}\n")
    with pytest.raises(SetupError, match=f"does not build: .*{message}.* run: kubectl kustomize '") as refusal:
        manifests.load(folder)
    assert PASSWORD not in str(refusal.value)


@pytest.mark.usefixtures("programs")
def test_without_a_tool_it_is_refused_with_the_command_that_renders_it(tmp_path):
    with pytest.raises(SetupError, match=f"kubectl kustomize '{tmp_path}/my overlay' > rendered.yaml"):
        manifests.load(overlay(tmp_path))


def test_the_kustomization_file_itself_is_refused_in_favour_of_its_folder(tmp_path):
    with pytest.raises(SetupError, match="Give its folder"):
        manifests.load(overlay(tmp_path) / "kustomization.yaml")


def test_a_build_that_hangs_is_ended_with_what_it_started(tmp_path, programs, monkeypatch):
    monkeypatch.setattr(kustomize, "TIMEOUT_SECONDS", 1)
    script(programs / "kubectl", "sleep 3600 & wait")  # The child holds the output open for as long as it lives.
    with pytest.raises(SetupError, match="not built within 1 s"):
        manifests.load(overlay(tmp_path))


def test_a_build_that_never_stops_writing_is_ended(tmp_path, programs):
    script(programs / "kubectl", "yes '# more'")
    with pytest.raises(SetupError, match="renders over 16 MiB"):
        manifests.load(overlay(tmp_path))
