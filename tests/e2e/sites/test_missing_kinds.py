"""What `doctor` says of a cluster that lacks operators, or has another one under the same name."""

import pytest

from tests.support import production
from tests.support.faults.control_plane import ControlPlane

pytestmark = pytest.mark.slow

SCENARIO = """
from nightrig import ApplyOperator, ConditionSensor, scenario

@scenario(checks={"T1": "It works"}, needs=["Gadget.example.com"])
def own():
    for kind in ("Gadget", "Widget", "Sprocket"):
        body = {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "a"}}
        ApplyOperator(task_id=kind, check="T1", manifest=body)
    ConditionSensor(task_id="wait", check="T1", resource="flange/a", until="create")

own()
"""


def test_doctor_lists_every_missing_kind_once_and_knows_training_operators_mpijob(nightrig, tmp_path):
    (tmp_path / "own.py").write_text(SCENARIO)
    plane = ControlPlane(tmp_path)
    try:
        plane.start()
        plane.create(production.definition("MPIJob", "kubeflow.org", version="v1"))
        production.until(lambda: plane.admin.kinds.refresh() or plane.admin.kinds.served("MPIJob"), "the new kind")
        result = nightrig("doctor", "own.py", "katib_e2e", "mpijob_lifecycle", "--kubeconfig", tmp_path / "admin")
    finally:
        plane.kill()

    assert result.code == 2
    for kind in ("Gadget", "Widget", "Sprocket", "flange", "Experiment", "Suggestion", "Trial"):
        assert result.output.count(f"does not serve {kind}") == 1
    assert "belongs to Kubeflow's training-operator and not to mpi-operator" in result.output
    assert "Change the apiVersion" not in result.output
