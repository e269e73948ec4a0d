"""The job summary under GitHub Actions, read by a real Markdown parser."""

import re

import pytest
from markdown_it import MarkdownIt

from nightrig.kube.evidence import Controller
from nightrig.reports import job_summary
from nightrig.reports.record import Check, Platform, Record, Status, Step

AWKWARD = "`` a | b \\| <img src=x> ![c](d) **e** @f #1\n````\n# g\r\n</details>\x1b[31m\ud800"
OUR_TAGS = {"h2", "h3", "table", "thead", "tbody", "tr", "th", "td", "code", "pre", "p"}


def record(dag_id="nightly", failures=0, text="It broke."):
    subjects = [f"{text}{n}" for n in range(failures)]
    checks = [Check(id="M1", title="It works", subject=each, status=Status.FAILED) for each in subjects]
    failure = {"task_id": "t", "check": "M1", "status": Status.FAILED, "summary": text, "causes": [f"Why: {text}"]}
    return Record(
        dag_id=dag_id,
        run_id="run",
        started=0,
        ended=5,
        verdict=Status.FAILED if failures else Status.PASSED,
        checks=[*checks, Check(id="M2", title="So does this", status=Status.PASSED)],
        steps=[Step(subject=each, **failure) for each in subjects],
        platform=Platform(kubernetes="v1.34.3", controllers=[Controller(name="operator", images=[text])]),
    )


@pytest.fixture
def summary(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    return tmp_path / "summary.md"


def page(file):
    return MarkdownIt("commonmark").enable("table").render(file.read_text())


def test_it_adds_each_verdict_and_each_failure_with_its_cause(summary):
    summary.write_text("An earlier line")
    job_summary.append([record("green"), record("red", failures=1)])
    text = " ".join(re.sub("<[^>]+>", "", page(summary)).split())
    assert text.startswith("An earlier line nightrig")
    assert "green ✅ passed 1 passed" in text
    assert "red ❌ failed 1 passed, 1 failed" in text
    assert text.endswith("red M1 It works [It broke.0] It broke. Likely cause: Why: It broke.")


def test_users_text_stays_text(summary):
    job_summary.append([record(AWKWARD, failures=2, text=AWKWARD)])
    html = page(summary)
    assert set(re.findall(r"<(\w+)", html)) <= OUR_TAGS
    assert (html.count("<td>"), html.count("<h3>"), html.count("<pre>")) == (5, 2, 2)
    assert "@f" not in re.sub(r"(?s)<code.*?</code>", "", html)
    assert "\x1b" not in html


@pytest.mark.parametrize("already", [0, 2**20 - 30_000])
def test_it_keeps_under_githubs_limit_and_still_shows_every_scenario(summary, already):
    summary.write_text("x" * already)
    job_summary.append([record("noisy", failures=300, text="é" * 5000), record("quiet", failures=1)])
    assert summary.stat().st_size <= 2**20
    assert "<code>quiet</code> <code>M1 It works" in page(summary)
    assert page(summary).endswith("<p>There is no room here for the rest. The reports have it all.</p>\n")


def test_a_full_summary_is_left_as_it_is(summary, capsys):
    summary.write_text("x" * 2**20)
    job_summary.append([record()])
    assert summary.stat().st_size == 2**20
    assert "no job summary was written" in capsys.readouterr().err


@pytest.mark.slow
def test_both_commands_write_it_and_keep_their_exit_code_if_they_cannot(nightrig, tmp_path):
    (tmp_path / "fine.py").write_text(
        "from nightrig import VerifyOperator, scenario\n"
        "@scenario(checks={'C1': 'It adds'}, cluster=False)\n"
        "def fine():\n    VerifyOperator(task_id='add', check='C1', verify=lambda: 1 + 1 == 2)\n"
        "fine()\n"
    )
    summary = tmp_path / "summary.md"
    unwritable = nightrig.start("run", "fine.py", env={"GITHUB_STEP_SUMMARY": str(tmp_path)})
    refused = nightrig(
        "katib", "--experiment-path", "absent.yaml", "--namespace", "a", env={"GITHUB_STEP_SUMMARY": str(summary)}
    )
    result = unwritable.finish()
    assert (result.code, refused.code) == (0, 2)
    assert "no job summary was written" in result.output
    assert "absent.yaml" in summary.read_text()
