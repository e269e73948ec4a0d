"""Reading the user's MPIJob files."""

import pytest
import yaml

from nightrig.errors import SetupError
from nightrig.platforms.mpi import manifests
from nightrig.runtime import functions

SETTINGS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"a": "1"}}


def job(name="train", workers=2, **spec):
    template = {"template": {"spec": {"containers": [{"name": "main", "image": "busybox"}]}}}
    roles = {"Launcher": template, "Worker": {"replicas": workers, **template}}
    metadata = {"name": name, "namespace": "team"}
    body = {"apiVersion": "kubeflow.org/v2beta1", "kind": "MPIJob", "metadata": metadata}
    return {**body, "spec": {"mpiReplicaSpecs": roles, **spec}}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTRIG_FOLDERS", str(tmp_path / "jobs"))
    (tmp_path / "jobs").mkdir()
    return tmp_path / "jobs"


@pytest.fixture
def plan(folder):
    def write_and_read(files):
        for name, bodies in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(yaml.safe_dump_all(bodies), encoding="utf-8-sig", newline="\r\n")
        return manifests.real_jobs({"jobs": str(folder)})[1:]

    return write_and_read


def test_a_job_is_renamed_only_if_its_name_is_taken(plan):
    files = {"a/pi.yaml": [job("pi")], "b/pi-intel.yaml": [job("pi")], "c.yml": [job("pi-2"), job()], ".d/e.yaml": [1]}
    assert [each["name"] for each in plan(files)] == ["pi-3", "pi-intel", "pi-2", "train"]


def test_what_would_keep_a_job_from_running_here_is_dropped_and_the_rest_is_kept(plan):
    policy = {"suspend": True, "ttlSecondsAfterFinished": 0, "backoffLimit": 3}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team"}}
    exported = {**job(runPolicy=policy), "status": {"conditions": []}}
    (planned,) = plan({"a.yaml": [namespace, exported, SETTINGS], "b.yaml": [SETTINGS]})
    assert planned["manifest"] == [SETTINGS, {**job(runPolicy={"backoffLimit": 3}), "metadata": {"name": "train"}}]


def test_a_secret_stays_out_of_xcom_and_still_reaches_the_cluster(plan, folder):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"key": "open sesame"}}
    (carried,) = functions.to_xcom(plan({"a.yaml": [job(), secret]}), manifests.real_jobs)
    assert "open sesame" not in str(carried)
    assert manifests.with_secrets(carried["manifest"], {"jobs": str(folder)})[0] == secret


@pytest.mark.parametrize(
    ("bodies", "complaint"),
    [
        ([SETTINGS], "holds no MPIJob"),
        ([{**job(), "apiVersion": "kubeflow.org/v1"}], r"a.yaml:1: MPIJob/train is kubeflow.org/v1, .* Write it as"),
        ([{**job(), "spec": None}], "a.yaml:1: .* has no launcher"),
        ([job(mpiReplicaSpecs={"Launcher": {"replicas": 2}})], "Set Launcher.replicas to 1"),
        ([job(mpiReplicaSpecs={"Launcher": {"restartPolicy": "Always"}})], "Set it to Never or OnFailure"),
        ([job(runPolicy={"cleanPodPolicy": "all"})], "Set it to None, Running or All"),
        ([job(workers=0)], "no valid Worker.replicas"),
        ([job(workers="2")], "no valid Worker.replicas"),
        ([job("x" * 54, workers=11)], "makes no host name"),
        ([job("my.job")], "makes no host name"),
        ([job(runPolicy={"managedBy": "kueue.x-k8s.io/multikueue"})], "would ignore it"),
        ([job(), {**SETTINGS, "data": {}}], r"b.yaml:1: ConfigMap/settings differs from its namesake at .*a.yaml:"),
        ([job(f"job-{n}") for n in range(101)], "over 100 MPIJobs"),
    ],
)
def test_what_cannot_run_is_refused_with_its_place(plan, bodies, complaint):
    with pytest.raises(SetupError, match=complaint):
        plan({"a.yaml": bodies, "b.yaml": [SETTINGS]})


def test_a_link_does_not_lead_out_of_the_allowed_folders(plan, folder):
    (folder.parent / "private.yaml").write_text(yaml.safe_dump(job()))
    (folder / "link.yaml").symlink_to(folder.parent / "private.yaml")
    with pytest.raises(SetupError, match="outside the folders"):
        plan({})
