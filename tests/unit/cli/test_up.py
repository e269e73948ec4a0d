import socket

import pytest

from nightrig.cli import main

pytestmark = pytest.mark.usefixtures("storage_folder")


@pytest.mark.parametrize(
    ("arguments", "environment", "said"),
    [
        (["--context", "a"], {}, "Add --kubeconfig"),
        (["--kubeconfig", "k", "--with", "katib"], {}, "sandbox only"),
        (["--kubeconfig", "absent.yaml"], {}, "absent.yaml"),
        (["--dags", "absent"], {}, "there is no folder absent"),
        (["--with", "katb"], {}, "Did you mean katib?"),
        (["--port", "70000"], {}, "Choose another with --port"),
        ([], {"NIGHTRIG_RETENTION_DAYS": "0"}, "Give whole days"),
        ([], {"NIGHTRIG_RETENTION_DAYS": "2w"}, "Give whole days"),
        ([], {"NIGHTRIG_SCHEDULE": "at two"}, "five cron fields"),
        ([], {"NIGHTRIG_WAITS": "never"}, "deferred or worker"),
        ([], {"NIGHTRIG_STORAGE": "/dev/null/storage"}, "Check NIGHTRIG_STORAGE"),
    ],
)
def test_up_refuses_bad_input_before_it_starts_anything(arguments, environment, said, monkeypatch, capsys, tmp_path):
    for name, value in {**environment, "NIGHTRIG_HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    assert main(["up", "--port", "0", *arguments]) == 2
    assert said in capsys.readouterr().err
    assert not (tmp_path / "service/launch.json").exists()


def test_up_names_a_port_that_is_taken(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["up", "--port", str(taken.getsockname()[1])]) == 2
    assert "Address already in use. Choose another with --port." in capsys.readouterr().err


def test_down_and_airflow_say_when_nothing_is_up(capsys):
    assert (main(["down"]), main(["airflow", "dags", "list"])) == (0, 2)
    assert tuple(capsys.readouterr()) == (
        "nightrig was not up.\n",
        "error: nightrig is not up. Start it with: nightrig up\n",
    )
