import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from nightrig import schedules, storage
from nightrig.cli import main
from nightrig.errors import SetupError
from nightrig.runtime import shared_storage
from nightrig.settings import Settings

pytestmark = pytest.mark.usefixtures("storage_folder")


@pytest.mark.parametrize(
    ("environment", "own", "expected"),
    [
        ({}, "0 2 * * *", ("0 2 * * *", "UTC")),
        ({"NIGHTRIG_TIMEZONE": "Asia/Tokyo"}, "0 2 * * *", ("0 2 * * *", "Asia/Tokyo")),
        ({"NIGHTRIG_SCHEDULE": "@weekly"}, "0 2 * * *", ("@weekly", "UTC")),
        ({"NIGHTRIG_SCHEDULE": "@weekly"}, None, (None, "UTC")),
        ({"NIGHTRIG_SCHEDULE": "off", "NIGHTRIG_SCHEDULE_MY_WEB": "5 4 * * *"}, None, ("5 4 * * *", "UTC")),
        ({"NIGHTRIG_SCHEDULE_MY_WEB": "off"}, "0 2 * * *", (None, "UTC")),
        ({"NIGHTRIG_SCHEDULE_MY_WEB": " CRON_TZ=Europe/Oslo  5 4 * * 1-5"}, None, ("5 4 * * 1-5", "Europe/Oslo")),
    ],
)
def test_the_most_specific_schedule_wins(environment, own, expected, monkeypatch):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    chosen = schedules.for_dag("my-web", own)
    assert (chosen.when, chosen.zone.key) == expected


@pytest.mark.parametrize(
    "text", ["nightly", "0 25 * * *", "0 2 * *", "* * * * * *", "0 0 31 2 *", "CRON_TZ=../x @daily"]
)
def test_a_bad_schedule_is_refused_by_its_settings_name(text, monkeypatch):
    monkeypatch.setenv("NIGHTRIG_SCHEDULE_WEB", text)
    with pytest.raises(SetupError, match="NIGHTRIG_SCHEDULE_WEB"):
        schedules.for_dag("web", None)


def test_a_bad_value_fails_only_its_own_setting():
    settings = Settings({"NIGHTRIG_WAITS": "never", "NIGHTRIG_TIMEZONE": "Asia/Tokyo"})
    assert settings.timezone.key == "Asia/Tokyo"
    with pytest.raises(SetupError, match="NIGHTRIG_WAITS is 'never'"):
        settings.validate("defer_waits")


@pytest.mark.parametrize(("given", "exported"), [("s", "{}/s"), ("file://s/", "{}/s"), ("s3://b/s", "s3://b/s")])
def test_exported_paths_are_absolute(given, exported, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    environ = {
        "NIGHTRIG_HOME": "h",
        "NIGHTRIG_STORAGE": given,
        "NIGHTRIG_PROFILES": "p",
        "NIGHTRIG_WAITS": "",
        "X": "y",
    }
    assert Settings(environ).export() == {
        "NIGHTRIG_HOME": f"{tmp_path}/h",
        "NIGHTRIG_STORAGE": exported.format(tmp_path),
        "NIGHTRIG_PROFILES": f"{tmp_path}/p",
    }


def test_by_default_evidence_is_kept_for_ever():
    assert Settings().retention is None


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


def test_tasks_that_start_together_agree_on_a_new_storage():
    with ThreadPoolExecutor(8) as pool:
        places = dict(zip("abcdefgh", pool.map(lambda _: shared_storage.current_location(), range(8)), strict=True))
    assert shared_storage.mismatch(places) == ""


def test_one_path_on_two_disks_is_not_shared(storage_folder):
    first = shared_storage.current_location()
    storage_folder.rename(storage_folder.with_name("the other machine's"))
    complaint = shared_storage.mismatch({"simulate": first, "merge": shared_storage.current_location()})
    assert f"do not share NIGHTRIG_STORAGE: task merge has {storage_folder} on {socket.gethostname()}" in complaint


def test_a_password_in_the_storages_address_is_never_shown(monkeypatch):
    monkeypatch.setenv("NIGHTRIG_STORAGE", "sftp://me:p@ss@files.invalid/nightrig")
    assert storage.shown() == shared_storage.current_location().address == "sftp://files.invalid/nightrig"
