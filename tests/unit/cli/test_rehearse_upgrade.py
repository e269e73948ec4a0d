import socket

import pytest

from nightrig import cli, platforms
from nightrig.platforms import in_flight


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("mpi v0.6.0 v0.8.2", "Did you mean mpi-operator?"),
        ("jobset v0.8.0 v0.8.0", "jobset has no scenario to rehearse with"),
        ("mpi-operator latest v0.8.2", "'latest' is neither a release of mpi-operator nor a folder"),
        ("mpi-operator v0.6.0 ./missing", "'./missing' is neither"),
        ("mpi-operator v0.6.0 .", "there is no go.mod in that folder"),
        ("mpi-operator v0.6.0 v0.8.2 --out file/out", "Cannot write to file/out"),
        ("mpi-operator v0.6.0 v0.8.2 --context a", "Add --kubeconfig"),
        ("mpi-operator v0.6.0 v0.8.2 --kubeconfig missing", "missing"),
        ("mpi-operator 9.9.9 v0.8.2", "could not get github.com/kubeflow/mpi-operator v9.9.9"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    monkeypatch.setenv("NIGHTRIG_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("NIGHTRIG_CACHE", str(tmp_path / "cache"))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("GOPROXY", f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert cli.main(["rehearse-upgrade", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "home").exists()


def test_every_operator_with_a_scenario_declares_work_that_waits_at_the_gate():
    declared = in_flight.declared()
    assert set(declared) == {each.addon for each in platforms.specs() if each.addon and each.scenario}
    for _, work in declared.values():
        found = work.manifests("name", lambda kind: None)
        assert {work.job_kind, *work.changes} <= {each["kind"] for each in found}
        assert "'mountPath': '/gate'" in str(found)
        assert in_flight.GATE[1] in str(found)
