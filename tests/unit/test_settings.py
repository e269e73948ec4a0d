import pytest

from nightrig.errors import SetupError
from nightrig.settings import Settings

pytestmark = pytest.mark.usefixtures("storage_folder")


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
