import json

import pytest

from nightrig.rehearsal import judging, report, summary
from nightrig.rehearsal.crds import CrdChange
from nightrig.rehearsal.model import Rehearsal, Stage, Version
from nightrig.rehearsal.roles import RoleChange
from tests.support.rehearsals import run


def rehearsal(before="passed", after="passed", stage="passed", **fields):
    runs = run({"start": 2}, A=before), run({"start": 3}, A=after)
    defaults = {"checks": judging.compare_checks(*runs), "measurements": judging.compare_measurements(*runs)}
    return Rehearsal(
        addon="lamps",
        scenario="lamps",
        before=Version(version="v1.0.0"),
        after=Version(version="v2.0.0"),
        started=0,
        stages=[Stage(id="rollback", title="It rolls back", status=stage, summary="<b>what it saw</b>")],
        **defaults | fields,
    )


@pytest.mark.parametrize(
    ("given", "verdict", "headline"),
    [
        ({}, "passed", "no regression"),
        ({"before": "failed", "after": "failed"}, "passed", "no regression"),
        ({"after": "failed"}, "failed", "regression in A"),
        ({"stage": "failed"}, "failed", "regression in the stage rollback"),
        ({"after": "failed", "stage": "error"}, "failed", "regression in A"),
        ({"stage": "error"}, "error", "could not be judged"),
        ({"stage": "not_run"}, "error", "could not be judged"),
        ({"after": "error"}, "error", "could not be judged"),
        ({"checks": []}, "error", "could not be judged"),
        ({"after": "failed", "is_interrupted": True}, "interrupted", "interrupted"),
    ],
)
def test_the_verdict_is_the_same_in_the_summary_the_page_and_the_json(given, verdict, headline, tmp_path):
    found = rehearsal(**given)
    report.export(found, tmp_path)
    data = json.loads((tmp_path / "rehearsal.json").read_text())
    assert (data["format"], data["verdict"]) == (1, verdict)
    assert summary.closing(found).splitlines()[0] == f"lamps v1.0.0 to v2.0.0: {headline}"
    page = (tmp_path / "report.html").read_text()
    assert f"<b>{headline}</b>" in page
    assert "<b>what" not in page


def test_the_summary_quotes_the_cause_and_stays_short():
    found = rehearsal(
        after="failed",
        roles=[RoleChange(holder="Group a", resource=f"r{n}", lost=["get"], gained=["list"]) for n in range(50)],
        crds=[CrdChange(crd="lamps", version="v1", change="field added", field=f"f{n}") for n in range(50)],
    )
    text = summary.closing(found)
    assert "REGRESSED  A Title of A: passed -> failed\n    A is failed\n    Likely cause: the cause of A" in text
    for part in ("Group a loses get and gains list on r0", "and 42 more", "lamps v1: 50 fields added", "2 s -> 3 s"):
        assert part in text
    assert len(text.splitlines()) < 30
