import runpy
import sys
from types import SimpleNamespace

from nightrig import paths


def test_a_gpu_on_which_cuda_cannot_start_is_not_counted(monkeypatch):
    cuda = SimpleNamespace(device_count=lambda: 1, is_available=lambda: False)  # As with a driver that is too old.
    torch = SimpleNamespace(__version__="2.7.1", version=SimpleNamespace(cuda="12.8"), cuda=cuda, device=str)
    monkeypatch.setitem(sys.modules, "torch", torch)
    probe, found = runpy.run_path(str(paths.include() / "workloads/gpu/probe.py"))["probe"], {}
    monkeypatch.setitem(probe.__globals__, "report", dict.update)  # It would write to /dev.
    probe({"work": "multiply", "gpus": 1, "size": 4}, found)
    assert found["torch_gpus"] == 0
