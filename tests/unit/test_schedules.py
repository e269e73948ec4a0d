import pytest

from nightrig import schedules
from nightrig.errors import SetupError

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
