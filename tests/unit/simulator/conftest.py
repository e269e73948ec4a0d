from dataclasses import dataclass

import pytest

from nightrig.cli import main


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def own_storage(tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTRIG_STORAGE", str(tmp_path / "storage"))
    return tmp_path / "storage"


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run `nightrig` in this process, in the test's folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, expect=0):
        capsys.readouterr()
        finished = Finished(main([str(argument) for argument in arguments]), *capsys.readouterr())
        assert finished.status == expect, finished.err
        return finished

    return run


@pytest.fixture
def trace(cli, tmp_path):
    """A folder with a small nodes.csv and pods.csv, whose pods do not all fit."""
    cli("traces", "synthesize", "trace", "--nodes", 12, "--pods", 90)
    return tmp_path / "trace"
