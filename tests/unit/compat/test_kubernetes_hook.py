"""If this fails after an upgrade of the Kubernetes provider, change nightrig/compat/kubernetes_hook.py to match."""

import json

from kubernetes.client import Configuration

from nightrig.compat import kubernetes_hook

SERVER = "https://127.0.0.1:1"
KUBECONFIG = {
    "current-context": "test",
    "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    "clusters": [{"name": "test", "cluster": {"server": SERVER}}],
    "users": [{"name": "test", "user": {"token": "made-up"}}],
}


def test_the_hook_reads_the_given_extras_and_leaves_the_default_configuration_alone(monkeypatch, tmp_path):
    monkeypatch.setattr("kubernetes.config.kube_config.KUBE_CONFIG_DEFAULT_LOCATION", str(tmp_path / "absent"))
    loaded = kubernetes_hook.load_configuration("undefined", {"kube_config": json.dumps(KUBECONFIG)}, Configuration())
    assert loaded.host == SERVER
    assert Configuration.get_default_copy().host != SERVER
