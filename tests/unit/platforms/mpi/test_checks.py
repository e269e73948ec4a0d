"""The judgements that a healthy controller never provokes, on objects altered by hand."""

import pytest

from nightrig import paths
from nightrig.errors import CheckFailed
from nightrig.kube import manifests
from nightrig.platforms.mpi import checks

JOB = {
    "kind": "MPIJob",
    "metadata": {"name": "j", "uid": "1"},
    "spec": {"mpiReplicaSpecs": {"Worker": {"replicas": 2}}},
}
PI = "Rank 0 on host j-worker-0\nRank 1 on host j-worker-1.j.ns\npi is approximately 3.1410\n"
PI_JOB = manifests.load(paths.include() / "manifests/mpijob_lifecycle/pi.yaml")[0].body
PI_COMMAND = PI_JOB["spec"]["mpiReplicaSpecs"]["Launcher"]["template"]["spec"]["containers"][0]["command"]
SSH, CONFIG = {"name": "ssh", "secret": {"secretName": "j-ssh"}}, {"name": "c", "configMap": {"name": "j-config"}}


def part(title, owner="1", labels=None, **spec):
    kind, name = title.split("/")
    metadata = {"name": name, "labels": labels or {}, "ownerReferences": [{"uid": owner, "controller": True}]}
    return {"kind": kind, "metadata": metadata, "spec": spec}


def pod(name, role, *volumes, command=PI_COMMAND, **spec):
    containers = [{"name": role, "command": command, "volumeMounts": [{"name": each["name"]} for each in volumes]}]
    containers[0]["env"] = [{"name": "HOSTS", "value": "/etc/mpi/hostfile"}]
    spec = {"volumes": volumes, "containers": containers, "hostname": name, "subdomain": "j", **spec}
    return part(f"Pod/{name}", labels={"job": "j", "training.kubeflow.org/job-role": role}, **spec)


def config(hostfile):
    return part("ConfigMap/j-config") | {"data": {"hostfile": hostfile}}


def family(*replacements):
    parts = [
        *map(part, checks.gated_parts("j")),
        part("Service/j", clusterIP="None", selector={"job": "j"}),
        part("Secret/j-ssh") | {"data": {"ssh-privatekey": "", "ssh-publickey": ""}},
        config("j-worker-0.j.ns.svc slots=1\nj-worker-1.j.ns.svc slots=1\n"),
        pod("j-launcher-x", "launcher", SSH, CONFIG),
        *(pod(f"j-worker-{index}", "worker", SSH) for index in range(2)),
        *replacements,
    ]
    return list({(each["kind"], each["metadata"]["name"]): each for each in parts}.values())


@pytest.mark.parametrize(
    ("judge", "altered", "message"),
    [
        (checks.gated_job_owns_its_parts, part("Secret/j-ssh", owner="2"), "does not control Secret/j-ssh"),
        (checks.gated_job_owns_its_parts, part("Service/j", clusterIP="10.0.0.1"), "not headless"),
        (checks.gated_job_is_wired, part("Service/j", selector={"job": "other"}), "does not select"),
        (checks.gated_job_is_wired, pod("j-worker-0", "worker"), "no secret volume"),
        (checks.gated_job_is_wired, pod("j-launcher-x", "launcher", SSH), "no configMap volume"),
        (checks.gated_job_is_wired, pod("j-worker-0", "worker", SSH, subdomain="k"), "wrong hostname or subdomain"),
        (checks.gated_job_is_wired, config("j-worker-0.j.ns.svc slots=2"), "hostfile"),
        (checks.gated_job_is_wired, config("j-worker-0.j.ns.svc slots=1\nj-worker-1.k.ns.svc slots=1"), "hostfile"),
        (checks.gated_job_is_wired, config("j-worker-0.j.ns.svc slots=1\nj-worker-1.j.ns.svc slots=8"), "hostfile"),
        (checks.gated_job_is_wired, part("Secret/j-ssh"), "has no ssh-privatekey"),
    ],
)
def test_an_mpijob_with_a_wrong_part_fails(judge, altered, message):
    assert judge(JOB, family())
    with pytest.raises(CheckFailed, match=message):
        judge(JOB, family(altered))


def test_at_the_end_the_workers_must_be_gone_and_the_rest_there():
    rest = [each for each in family() if "worker" not in each["metadata"]["name"]]
    assert checks.lost_only_its_workers(JOB, rest)
    with pytest.raises(CheckFailed, match="still has Pod/j-worker-0"):
        checks.lost_only_its_workers(JOB, [*rest, part("Pod/j-worker-0")])
    with pytest.raises(CheckFailed, match="has lost Job/j-launcher"):
        checks.lost_only_its_workers(JOB, [each for each in rest if each["kind"] != "Job"])


def test_a_program_in_front_of_the_launchers_command_is_allowed():
    wrapped = pod("j-launcher-x", "launcher", command=["/vault/vault-env", *PI_COMMAND])
    assert checks.computed_pi(JOB, family(wrapped), {"j-launcher-x": PI})


@pytest.mark.parametrize(
    ("log", "message"),
    [(PI.replace("worker-1", "worker-0"), "both workers"), (PI.replace("3.14", "2.14"), "wrong"), ("", "both workers")],
)
def test_pi_must_be_right_and_from_both_workers(log, message):
    assert "3.1410" in checks.computed_pi(JOB, family(), {"j-launcher-x": PI}).summary
    with pytest.raises(CheckFailed, match=message):
        checks.computed_pi(JOB, family(), {"j-launcher-x": log})
