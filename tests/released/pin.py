"""Pin a release: record its surface, and have it write the files that later versions must open.

On the released commit, run `.venv/bin/python -m tests.released.pin tests/released/COMMIT` and commit the new folder.
Never edit such a folder, or the files in inputs/ from which it was made.
"""

import datetime
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from nightrig.kube.waits import conditions
from nightrig.kube.waits.progress import Progress
from nightrig.kube.waits.spec import Wait
from nightrig.profiles import reading
from nightrig.reports import store
from nightrig.reports.record import Record
from nightrig.search import ParallelSearch
from nightrig.service import configuration
from nightrig.service.layout import Launch, Layout
from nightrig.triggers.wait import WaitTrigger
from tests.released import api_server, samples, surface

INPUTS = Path(__file__).resolve().with_name("inputs")


def pin_waits(folder):
    """Serialize each sample's wait as its sensor would defer it, and record the outcome."""
    cases, dags = [], surface.bundled_dags()
    for (dag_id, task_id), (args, objects) in samples.WAITS.items():
        task = dags[dag_id].get_task(task_id)
        for obj in objects:
            is_guard = obj["kind"] == "Event" and bool(task.also_watch)
            kind = {"api_version": obj["apiVersion"], "name": obj["kind"], "plural": f"{obj['kind'].lower()}s"}
            wait = Wait(
                target={"kind": kind, "namespace": "team", "name": "sample"},
                until=[conditions.never] if is_guard else task.until,
                fail_on=task.fail_on,
                args=args,
                is_guard=is_guard,
                since="7",
                began=1000,
                deadline=1300,
            )
            progress = Progress(wait)
            progress.listed([obj], "8", now=1100)
            outcome = progress.outcome
            trigger = WaitTrigger("nightrig", [wait.model_dump_json()]).serialize()
            case = {"task": f"{dag_id}/{task_id}", "trigger": trigger, "object": obj}
            cases.append(case | {"ending": outcome and outcome.ending, "event": outcome and outcome.model_dump_json()})
    text = "".join(f"{json.dumps(each)}\n" for each in cases)
    for task in (task for dag in dags.values() for task in dag.tasks if hasattr(task, "until")):
        for each in filter(callable, (*task.until, *task.fail_on)):
            assert f"{each.__module__}:{each.__name__}" in text, f"Add a sample for {task.task_id} to samples.WAITS."
    (folder / "waits.jsonl").write_text(text)


def pin_storage(folder, scratch):
    """Run the sweep's DAG, and store two nights of a scenario: a green one, then a red one."""
    program = Path(sys.executable).with_name("nightrig")
    sweep = shutil.copytree(INPUTS, scratch / "inputs") / "sweep.yaml"
    subprocess.run(
        [program, "run", "simulator_sweep", "--conf", json.dumps({"sweep": str(sweep)})], cwd=scratch, check=True
    )
    for night, (verdict, image) in enumerate([("passed", "operator:1"), ("failed", "operator:2")]):
        record = Record.model_validate(samples.record(night, verdict, image))
        began = datetime.datetime.fromtimestamp(record.started, datetime.UTC)
        store.save(record, store.folder(record.dag_id, record.run_id, began))
    (folder / "history.json").write_bytes(subprocess.check_output([program, "history", "--json", "--nights", "1"]))
    never_read = shutil.ignore_patterns("*.html", "*.xml", "*.parquet")
    shutil.copytree(scratch / "storage", folder / "storage", ignore=never_read)


def pin_search(folder, scratch):
    """Submit a search, and run its worker here from the ConfigMap that the driver made."""
    from sklearn.datasets import load_iris
    from sklearn.model_selection import GridSearchCV
    from sklearn.tree import DecisionTreeClassifier

    volume, kubeconfig, code = scratch / "volume", scratch / "kubeconfig", scratch / "nightrig_pod"
    volume.mkdir()
    code.mkdir()
    local = GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3]}, cv=2)
    with api_server.serving(kubeconfig) as posted:
        options = {"task_name": "search", "workers": 1, "storage": volume, "volumes": {volume: "shared"}}
        ParallelSearch(local, kubeconfig=kubeconfig, **options).fit(*load_iris(return_X_y=True))
    for name, text in next(each for each in posted if each["kind"] == "ConfigMap")["data"].items():
        (code / name).write_text(text)
    worker = [sys.executable, "-m", "nightrig_pod.worker", code / "settings.json"]
    subprocess.run(worker, cwd=scratch, env={"JOB_COMPLETION_INDEX": "0", "NODE_NAME": "node-1"}, check=True)
    shutil.copytree(volume / "search", folder / "search")


def pin_profiles(folder):
    read = {each.name: each.settings.model_dump(exclude_unset=True) for each in reading.read(INPUTS / "profiles.yaml")}
    (folder / "profiles.json").write_text(json.dumps(read, indent=1))


def pin_service(folder):
    layout = Layout(folder / "service")
    layout.remember(
        Launch(8080, 5433, "/postgres", "/kubeconfig", "team", "/dags", False, {"NIGHTRIG_WAITS": "worker"})
    )
    placeholders = {name: f"the-{name}" for name in vars(layout.secrets())}  # Commit nothing that looks like a key.
    file = layout.root / "secrets.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | placeholders, indent=1))
    lasting = ("FERNET_KEY", "SECRET_KEY", "SQL_ALCHEMY_CONN", "PORT", "DAGS_FOLDER", "NIGHTRIG", "DEPLOYMENT", "WAITS")
    environment = configuration.environment(layout)
    names = [name for name in environment if name.startswith(("AIRFLOW_", "NIGHTRIG_")) and name.endswith(lasting)]
    (folder / "service.json").write_text(json.dumps({name: environment[name] for name in names}, indent=1))


def main(folder):
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        os.environ.update(NIGHTRIG_HOME=name, NIGHTRIG_STORAGE=f"{name}/storage", AIRFLOW_HOME=f"{name}/airflow")
        (folder / "surface.txt").write_text("".join(f"{line}\n" for line in surface.lines()))
        pin_waits(folder)
        pin_storage(folder, scratch)
        pin_search(folder, scratch)
        pin_profiles(folder)
        pin_service(folder)
    for file in folder.rglob("*.json"):
        file.write_text(file.read_text().replace(str(scratch), "/pinned"))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
