"""Made-up runs, stored the way the verdict task stores real ones."""

import datetime
import json

from nightrig import storage
from nightrig.kube.evidence import Controller
from nightrig.reports import history, judging, store
from nightrig.reports.record import Platform, Record, Status, Step

TITLES = {"W1": "It starts", "W2": "It scales"}


def ago(days):
    return datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=days)


def platform(kubernetes="v1.33.1", image="operator:1", crd="example.com/v1"):
    return Platform(
        server="https://cluster.invalid",
        kubernetes=kubernetes,
        kinds={"Web.example.com": crd},
        controllers=[Controller(name="web-operator", images=[image])],
    )


def made_up(dag_id, when, statuses, *, titles=TITLES, run_id="", summary="", causes=(), manifests=None, **fields):
    """`statuses` are by check; the others have passed."""
    moment = when.timestamp()
    steps = [
        Step(
            task_id=check.lower(),
            check=check,
            status=Status(statuses.get(check, "passed")),
            started=moment,
            ended=moment,
        )
        for check in titles
    ]
    for step in steps:
        step.manifests = manifests or {}
        if step.status.is_problem:
            step.summary, step.causes = summary or "Only 1 of 3 replicas is ready.", list(causes)
    checks = judging.checks_from(titles, steps)
    return Record(
        dag_id=dag_id,
        run_id=run_id or f"scheduled__{when.isoformat()}",
        started=moment,
        ended=moment,
        verdict=judging.verdict_from(checks, steps),
        checks=checks,
        steps=steps,
        **{"platform": platform(), **fields},
    )


def keep(dag_id, when, statuses=None, *, run_after=None, texts=None, **fields):
    record = made_up(dag_id, when, statuses or {}, **fields)
    record.manifests = texts or {}
    store.save(record, store.folder(dag_id, record.run_id, run_after or when))
    return record


def keep_format_1(dag_id, when, checks):
    """Store an entry of the history as 940686a did. `checks` has the statuses by "ID title [subject]"."""
    run_id, failed = f"scheduled__{when.isoformat()}", [name for name in checks if checks[name] == "failed"]
    entry = {
        "format": 1,
        "run_id": run_id,
        "tally": f"{len(failed)} failed",
        "cause": {"check": failed[0], "summary": "It ended.", "likely": ""} if failed else None,
        "checks": checks,
        "conditions": {"server": "", "kubernetes": "", "images": {}, "kinds": {}, "params": {}, "manifests": {}},
    }
    folder = store.folder(dag_id, run_id, when).rpartition("/")[2]
    name = f"{history.stamp_of(when.timestamp())}_{'failed' if failed else 'passed'}_{folder}.json"
    storage.write(storage.url("history", dag_id, name), json.dumps(entry).encode())
