"""The order in which `nightrig run` installs add-ons and starts scenarios."""

import contextlib
import queue
from types import SimpleNamespace

import pytest

from nightrig.cli import run


@pytest.mark.parametrize(
    ("kinds", "installations"),
    [
        (["MPIJob.kubeflow.org", "Experiment.kubeflow.org"], [["katib"], ["mpi-operator"]]),
        (["MPIJob.kubeflow.org", "LocalQueue.kueue.x-k8s.io"], [["kueue", "mpi-operator"]]),
    ],
)
def test_scenarios_share_one_installation_only_if_it_may_restart_kueue(monkeypatch, tmp_path, kinds, installations):
    installed, started = [], queue.SimpleQueue()
    sandbox = SimpleNamespace(
        kubeconfig=tmp_path / "kubeconfig",
        running=True,
        borrowed=lambda later: contextlib.nullcontext(),
        install=lambda addons, images: installed.append(sorted(each.name for each in addons)),
    )
    monkeypatch.setattr(run, "Sandbox", lambda: sandbox)
    children = [SimpleNamespace(plans=[SimpleNamespace(dag_id="own", kinds=[k])], start=started.put) for k in kinds]
    with run._sandbox([], children):
        for _ in children:
            assert started.get(timeout=30)["kube_config_path"] == str(sandbox.kubeconfig)
    assert sorted(installed) == installations
