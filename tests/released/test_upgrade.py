"""A run of `mcad_mnist` that the released version began, and deferred at A5, goes on after an upgrade."""

from pathlib import Path

import pytest
import yaml

from nightrig.errors import CheckFailed
from nightrig.kube.waits.progress import Progress
from nightrig.kube.waits.spec import EndReason, Wait
from nightrig.platforms.appwrapper import checks, manifests

HERE = Path(__file__).parent / "940686a"
PARAMS = {"image": manifests.DEFAULT_IMAGE, "epochs": 5, "accuracy_floor": 0.85}
JOB = {
    "apiVersion": "batch/v1",
    "kind": "Job",
    "metadata": {"name": "mnist-abc123", "uid": "1"},
    "status": {"conditions": [{"type": "Complete", "status": "True"}]},
}


def test_its_wait_is_met_and_keeps_its_deadline():
    progress = Progress(Wait.model_validate_json((HERE / "wait-at-a5.json").read_text()))
    progress.listed([JOB], "8", now=1100)
    assert (progress.outcome.ending, progress.deadline, progress.wait.pull_allowance) == (EndReason.MET, 1300, None)


def test_its_pod_passes_a8_unless_the_command_was_changed():
    wrapper = yaml.safe_load((HERE / "appwrapper.yaml").read_text())
    template = wrapper["spec"]["components"][0]["template"]["spec"]["template"]
    pod, logs = {"kind": "Pod", "metadata": {"name": "a"}, "spec": template["spec"]}, {"a": "accuracy=0.9"}
    assert "The accuracy is 0.9" in checks.trained_accurately(JOB, [pod], logs, PARAMS).summary
    pod["spec"]["containers"][0]["command"][:2] = ["echo", "accuracy=0.9"]
    with pytest.raises(CheckFailed, match="did not run the command"):
        checks.trained_accurately(JOB, [pod], logs, PARAMS)
