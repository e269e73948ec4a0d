"""However much a cluster has to say, evidence, XCom and the report stay bounded, and keep what matters."""

import json
import random

import pytest

from nightrig.kube import diagnosis, evidence
from nightrig.kube.api import kubeconfig
from nightrig.kube.evidence import Collector, Controller, Event, Evidence, Log
from nightrig.kube.waits.spec import Observation
from nightrig.reports import run_page
from nightrig.reports.record import Step
from tests.support import clusters, floods
from tests.support.service import records

MIB = 2**20


def size(model):
    return len(json.dumps(model.model_dump(mode="json")))


def test_a_snapshot_is_bounded_and_has_the_end_of_the_log_and_the_rare_event(sandbox):
    cluster = kubeconfig.open_cluster(sandbox.kubeconfig)
    keys = {f"key{number}": "\x01" * 50 for number in range(4000)}
    bulky = [{f"key{each}": "x" * 3900 for each in range(15)}] * 20
    with clusters.new_namespace(sandbox) as namespace:
        made = [floods.loud_pod(floods.Flood(log_bytes=5 * MIB, line_bytes=0))] + [
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"a{number:02}"}, "data": data}
            for number, data in enumerate([keys, *bulky])
        ]
        clusters.create(sandbox, *(each | {"metadata": each["metadata"] | {"namespace": namespace}} for each in made))
        floods.post_events(cluster.client, namespace, 850)
        sandbox.kubectl("-n", namespace, "wait", "pod/loud", "--for=jsonpath={.status.phase}=Failed", "--timeout=300s")
        gathered = evidence.gather(cluster, namespace, cluster.list_all(namespace))
    assert size(gathered) < 1.6 * MIB
    (log,) = gathered.logs
    assert log.text.endswith(floods.LAST_WORDS)
    assert 16 * 1024 < len(log.text) <= 32 * 1024 + 1
    assert len(gathered.events) == 400
    assert any(floods.NEEDLE in cause for cause in diagnosis.likely_causes(gathered, namespace))
    assert [len(each["data"]) for each in gathered.objects if each["metadata"]["name"] == "a00"] == [50]
    assert [each.split()[4] for each in gathered.omissions] == ["objects", "events"]


def snapshot(number):
    """Of things that no other has, in characters that JSON spells with six."""
    name = f"n{number}"
    logs = [Log(pod=f"{name}-{each}", container="c", text="\x01" * 20_000 + " end") for each in range(6)]
    fields = {"time": number, "type": "Warning", "reason": "r", "subject": name, "subject_uid": name, "count": 1}
    return Evidence(
        objects=[{"kind": "Thing", "metadata": {"name": name, "uid": name}, "data": "é" * 30_000}],
        events=[Event(message=f"{each} {'é' * 900}", **fields) for each in range(12)],
        logs=logs,
        controllers=[Controller(name=name, logs=logs[:2])],
        omissions=[f"Something of {name}."],
    )


def test_a_runs_evidence_is_bounded_and_that_of_the_first_failure_stays_in_any_order():
    numbers = random.Random(1).sample(range(24), 24)
    collection = Collector()
    for number in numbers:
        collection.add([snapshot(number)], number, of_trouble=number >= 20)
    kept = collection.evidence()
    assert 7 * MIB < size(kept) <= 8 * MIB
    assert [each["metadata"]["name"] for each in kept.objects[:5]] == ["n20", "n21", "n22", "n23", "n0"]
    assert sum(each.subject == "n20" for each in kept.events) == 12
    assert len(kept.logs) == 24 * 6
    assert all(each.text.endswith("\x01 end") or each.text.endswith("… end") for each in kept.logs)
    assert "more evidence than a record holds" in kept.omissions[0]


def test_the_latest_sight_of_a_thing_wins_in_any_order():
    collection = Collector()
    for taken in (2, 3, 1):
        collection.add([Evidence(logs=[Log(pod="p", container="c", text=str(taken))])], taken, of_trouble=taken == 1)
    assert collection.evidence() == Evidence(logs=[Log(pod="p", container="c", text="3")])


def test_a_step_is_bounded_and_keeps_both_ends_of_its_texts():
    text = f"start {'x' * MIB} end"
    seen = [Observation(time=number, subject="Pod/a", text=text) for number in range(1000)]
    step = Step(task_id="t", summary=text, expected=text, last_seen=text, causes=[text] * 100, timeline=seen)
    assert size(step) < 150_000
    stored = Step.model_validate_json(step.model_dump_json())
    assert (stored.summary[:5], stored.summary[-3:], stored.timeline[-1].time) == ("start", "end", 999)


def test_a_long_timeline_shows_what_led_to_the_first_failure():
    run = records.made_up("web", records.ago(0), {"W2": "failed"})
    run.steps[0].timeline = [
        Observation(time=run.ended + number, subject="Pod/a", text=f"state {number}.") for number in range(-2000, 2000)
    ]
    page = run_page.render(run)
    assert [f"state {number}." in page for number in (-1600, -1, 5)] == [False, True, False]
    assert "1500 of 4001 rows" in page


@pytest.mark.soak
@pytest.mark.parametrize("name", floods.FLOODS)
def test_a_run_amid_a_flood_has_a_bounded_report_that_explains_it(sandbox, nightrig, name):
    flood = floods.FLOODS[name]
    with floods.amid(sandbox, flood) as (words, environment):
        result = nightrig(*words, env=environment)
    assert result.code == 1
    failed = ["log", "unseen", *(f"v{number}" for number in range(flood.failures))]
    assert result.statuses("flooded") == {"F seen": "passed"} | {f"F {each}": "failed" for each in failed}
    record = result.record("flooded")
    (dump,) = [each for each in record.problems if each.subject == "log"]
    assert dump.summary.endswith(floods.LAST_WORDS)
    assert any(floods.NEEDLE in cause for cause in dump.causes)
    assert [each.text[-len(floods.LAST_WORDS) :] for each in record.evidence.logs] == [floods.LAST_WORDS]
    assert f"{floods.LAST_WORDS}</pre>" in result.file("flooded", "report.html")
    limit = 4 * MIB if flood.failures else MIB
    sizes = {name: len(result.file("flooded", name)) for name in ("report.html", "record.json", "junit.xml")}
    assert max(sizes.values()) < limit, sizes
    assert int((nightrig.folder / "largest-xcom").read_text()) < 1.2 * MIB
