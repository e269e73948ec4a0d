"""The real scenario, with the reply to its resume patch lost."""

import json

import pytest
import yaml

from nightrig import paths
from nightrig.kube import manifests, objects
from nightrig.kube.api import kubeconfig
from tests.support.proxy import Proxy

pytestmark = pytest.mark.soak

NAME = "long-running-resume"


def test_an_experiment_is_resumed_once_though_the_reply_is_lost(sandbox, nightrig, tmp_path):
    bundled = [each.body for each in manifests.load(paths.include() / "manifests/katib_e2e")]
    (submitted,) = [each for each in bundled if objects.name(each) == NAME]
    (tmp_path / "experiment.yaml").write_text(yaml.safe_dump(submitted))
    with Proxy(kubeconfig.open_cluster(sandbox.kubeconfig).client.endpoint) as proxy:
        proxy.faults["PATCH"] = ["lose"]
        file = proxy.write_kubeconfig(tmp_path / "kubeconfig", {"token": "any"})
        conf = json.dumps({"experiments": "experiment.yaml"})
        result = nightrig("run", "katib_e2e", "--conf", conf, "--kubeconfig", file)

    assert result.code == 0
    assert [result.statuses("katib_e2e")[f"{check} {NAME}"] for check in ("K4", "K5", "K6")] == ["passed"] * 3
    assert proxy.requests["PATCH"] == 1
    (ended,) = [each for each in result.record("katib_e2e").evidence.objects if each["kind"] == "Experiment"]
    assert ended["spec"]["maxTrialCount"] == ended["status"]["trials"] == submitted["spec"]["maxTrialCount"] + 1
