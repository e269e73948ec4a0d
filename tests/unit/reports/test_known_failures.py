import datetime

import pytest

from nightrig.errors import SetupError
from nightrig.reports import judging, known_failures, known_failures_file
from nightrig.reports.record import KnownFailure, Status, Step

TODAY = datetime.date(2027, 1, 31)
GOOD = "- scenario: web\n  check: A\n  reason: Bug 12\n  until: 2027-01-31\n"
ANCESTORS = {"A": set(), "B": {"A"}, "C": set(), "D": {"C"}}


def entry(**fields):
    return KnownFailure(**{"scenario": "web", "check": "A", "reason": "Bug 12", "until": TODAY} | fields)


def judge(statuses, *entries, upstream_failed="BD"):
    steps = [Step(task_id=name, check=name, subject="x", status=statuses.get(name, "passed")) for name in ANCESTORS]
    steps = known_failures.mark(steps, entries, TODAY)
    steps = known_failures.mark_blocked(steps, {(name, -1) for name in upstream_failed}, ANCESTORS)
    checks = judging.checks_from(dict.fromkeys(ANCESTORS, ""), steps)
    return judging.verdict_from(checks, steps), checks


@pytest.mark.parametrize(
    ("statuses", "fields", "verdict"),
    [
        ({"A": "failed", "B": "not_run"}, {}, "passed"),
        ({"A": "failed"}, {"subject": "x", "check": "a"}, "passed"),
        ({"A": "failed"}, {"subject": "y"}, "failed"),
        ({"A": "error"}, {}, "error"),
        ({"A": "failed", "C": "failed"}, {}, "failed"),
        ({"A": "failed", "D": "not_run"}, {}, "error"),
    ],
)
def test_only_the_known_failure_and_what_depends_on_it_are_excused(statuses, fields, verdict):
    assert judge(statuses, entry(**fields))[0] == verdict


def test_a_check_that_was_skipped_is_not_blocked():
    assert judge({"A": "failed", "B": "not_run"}, entry(), upstream_failed="")[0] is Status.ERROR


def test_an_expired_entry_is_red_and_says_so():
    verdict, checks = judge({"A": "failed"}, entry(until="2027-01-30"))
    assert (verdict, "expired on 2027-01-30: Bug 12" in checks[0].summary) == (Status.FAILED, True)


def test_a_bare_name_covers_every_profile():
    entries = [entry(scenario=name) for name in ("web", "web__prod", "web__test", "we")]
    assert known_failures.for_dag(entries, "web__prod") == entries[:2]
    assert known_failures.for_dag(entries, "web") == entries[:1]


def test_an_entry_that_is_not_needed_or_matches_nothing_is_pointed_out():
    entries = [entry(), entry(check="Z"), entry(check="C", subject="y"), entry(check="C")]
    passes, no_check, no_subject = known_failures.warnings(entries, judge({"C": "failed"})[1])
    assert ("A passes again" in passes, "'Z'" in no_check, "C [y]" in no_subject) == (True, True, True)


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTRIG_KNOWN_FAILURES", str(tmp_path / "known.yaml"))
    return tmp_path / "known.yaml"


def test_a_file_is_read_as_people_save_it(file):
    file.write_text((GOOD + "  subject: 8\n").replace("\n", "\r\n"), encoding="utf-8-sig")
    assert known_failures_file.read() == [entry(subject="8")]
    file.write_text("# None today.\n")
    assert known_failures_file.read() == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (None, "known.yaml: cannot read it"),
        ("scenario: web", "known.yaml:1: not a list"),
        ("- A", "known.yaml:1: not an entry"),
        (GOOD.replace("reason", "reson"), "known.yaml:3: there is no key 'reson'. Did you mean 'reason'"),
        (GOOD.replace("Bug 12", ""), "has no reason"),
        (GOOD.replace("2027-01-31", "next week"), "known.yaml:4: until is 'next week'"),
        (GOOD.replace(": A", ": [A, B]"), "known.yaml:2: check must be one text"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(file, text, said):
    if text:
        file.write_text(text)
    with pytest.raises(SetupError, match=said):
        known_failures_file.read()
