"""What any running sandbox offers to pods."""

import json

import pytest

pytestmark = pytest.mark.cluster


def test_a_pod_that_is_not_root_has_dns_a_writable_volume_and_no_way_out(kubectl, run_pod):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": claim}
    kubectl("create", "-f-", stdin=json.dumps(claim))
    script = "id -u >/data/user; cat /data/user; nslookup kubernetes.default.svc.cluster.local; ip route"
    log = run_pod(
        {
            "image": "busybox:latest",  # With this tag, Kubernetes would pull.
            "command": ["sh", "-c", script],
            "volumeMounts": [{"name": "v", "mountPath": "/data"}],
        },
        securityContext={"runAsUser": 1234},
        volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}],
    )
    assert log.startswith("1234\n")
    assert "Address: 10.96.0.1" in log
    assert "default via" not in log


def test_a_pod_over_its_memory_limit_is_killed(sandbox, run_pod, require):
    has_cgroups = json.loads((sandbox.kubeconfig.parent / "boot/cgroups.json").read_text())
    require(has_cgroups, "no cgroup is delegated to this user")
    hungry = ["dd", "if=/dev/zero", "of=/dev/null", "bs=200M", "count=1"]
    run_pod({"image": "busybox", "command": hungry, "resources": {"limits": {"memory": "32Mi"}}}, ends="OOMKilled")
