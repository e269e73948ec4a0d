import pytest

from nightrig.cli import main


def test_it_writes_two_files_and_never_overwrites(tmp_path, capsys):
    name = str(tmp_path / "checks/my-check")
    assert main(["new", name]) == 0
    assert "def my_check()" in (tmp_path / "checks/my-check.py").read_text()
    (tmp_path / "checks/my-check.py").unlink()
    assert main(["new", name]) == 2
    assert "my-check.yaml exists already" in capsys.readouterr().err
    assert not (tmp_path / "checks/my-check.py").exists()


@pytest.mark.parametrize("name", ["", "..", "1st", "a b", "a__b", "class", "json", "scenario", "katib_e2e", "x" * 300])
def test_a_name_that_would_not_work_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert main(["new", name]) == 2
    assert not list(tmp_path.iterdir())
