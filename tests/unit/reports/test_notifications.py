import pytest

from nightrig.errors import SetupError
from nightrig.reports import notifications
from tests.support.service import smtp
from tests.support.service.records import ago, keep, platform

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("storage_folder")]

RED = {"W2": "failed"}


def send(record):
    from nightrig.operators import links  # Only now is Airflow's home the tests' own.

    notifications.send(record, links.report_url(record.dag_id, record.run_id), {})


@pytest.fixture
def mailbox(monkeypatch):
    with smtp.serving() as mailbox:
        for name, value in mailbox.settings.items():
            monkeypatch.setenv(name, value)
        yield mailbox


def test_each_failure_and_each_recovery_is_sent_once(mailbox):
    both, blocked, partial = RED | {"W1": "error"}, {"W1": "error", "W2": "not_run"}, {"W1": "not_selected"}
    for number, statuses in enumerate([{}, RED, RED, both, blocked, both, {"W1": "interrupted"}, RED, partial, {}, {}]):
        send(keep("web", ago(20 - number), statuses, run_id=str(number)))
    send(keep("web", ago(0), RED, run_id="9", run_after=ago(11), is_uncounted=True))
    assert [subject for subject, _ in mailbox.about("web")] == [
        "web is red",
        "web has a new failure: W1",
        "web: W1 passes again, but the scenario is still red",
        "web is green again",
    ]


def test_what_an_earlier_release_has_sent_is_not_repeated(mailbox, storage_folder):
    keep("web", ago(3), RED)
    (storage_folder / "history/web/notified-0").write_text("red")
    send(keep("web", ago(2), RED | {"W1": "failed"}))
    assert [subject for subject, _ in mailbox.about("web")] == ["web has a new failure: W1"]


def test_a_notification_has_the_cause_and_the_change_as_text(mailbox):
    keep("web", ago(2))
    red = keep("web", ago(1), RED, summary="<b>{{ 7*7 }}", platform=platform(image="operator:2"), run_id="a+b")
    send(red)
    ((_, body),) = mailbox.about("web")
    assert "W2 It scales: &lt;b&gt;{{ 7*7 }}" in body
    assert "operator:1 -&gt; operator:2" in body
    assert "/nightrig/report?dag_id=web&amp;run_id=a%2Bb" in body


def test_a_notification_that_could_not_be_sent_goes_with_the_next_run(mailbox):
    mailbox.is_full = True
    with pytest.raises(SetupError, match="not sent: SmtpNotifier raised"):
        send(keep("web", ago(2), RED))
    mailbox.is_full = False
    send(keep("web", ago(1), RED))
    assert [subject for subject, _ in mailbox.about("web")] == ["web is red"]


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ('{"classpath": "hunter2', "not valid JSON"),
        ('["hunter2"]', "does not describe a notifier"),
        ('{"classpath": "no.such.Notifier", "kwargs": {"token": "hunter2"}}', "install its provider"),
        ('{"classpath": "pathlib.Path"}', "is not a notifier"),
        (f'{{"classpath": "{smtp.NOTIFIER["classpath"]}", "kwargs": {{"too": "hunter2"}}}}', "refuses its kwargs"),
    ],
)
def test_a_bad_setting_is_explained_and_not_quoted(setting, said, monkeypatch):
    monkeypatch.setenv("NIGHTRIG_NOTIFY", setting)
    with pytest.raises(SetupError, match=said) as refusal:
        notifications.notifiers()
    assert "hunter2" not in str(refusal.value)
