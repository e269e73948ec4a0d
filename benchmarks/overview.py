"""How long the overview takes to open with 10,000 stored runs, from a real API server behind its login:

.venv/bin/python -m benchmarks.overview

Each shape of history is opened for the first time, so the server has none of it in memory. The baseline reads every
entry of the history, which is the least that an overview without the names' help would have to do.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from nightrig import storage
from nightrig.reports import history, store
from nightrig.service.control import free_port
from tests.support.service import plain, records
from tests.support.service.rest import Airflow, answers, eventually

_RUNS = 10_000
_CHECKS = {f"C{number}": f"Check number {number} holds" for number in range(30)}
_SHAPES = {  # Scenarios, and days between two runs of each.
    "5 scenarios, nightly": (5, 1.0),
    "5 scenarios, hourly": (5, 1 / 24),
    "25 scenarios, nightly": (25, 1.0),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as home, plain.Processes(Path(home)) as processes:
        os.environ.update(AIRFLOW_HOME=home, NIGHTRIG_STORAGE=f"{home}/storage", AIRFLOW__CORE__LOAD_EXAMPLES="False")
        airflow = _serve(Path(home), processes)

        def open_page() -> None:
            airflow.http.get("/nightrig/").raise_for_status()

        print(f"No runs, the server's first page: {_seconds(open_page):.3f} s")
        for number, (shape, (scenarios, days)) in enumerate(_SHAPES.items()):
            storage.remove(storage.url())
            _fill([f"scenario_{number}_{each}" for each in range(scenarios)], days)
            first, again = _seconds(open_page), statistics.median(_seconds(open_page) for _ in range(5))
            baseline = _seconds(_read_everything)
            print(f"{shape}: first {first:.3f} s, again {again:.3f} s", end="; ")
            print(f"reading every entry {baseline:.2f} s, {baseline / first:.1f}x the first", flush=True)


def _serve(home: Path, processes: plain.Processes) -> Airflow:
    program, port = Path(sys.executable).with_name("airflow"), free_port()
    plain.run(program, "db", "migrate")
    processes.start("api-server", [program, "api-server", "--apps=core", "--host=127.0.0.1", f"--port={port}"])
    eventually(lambda: answers(f"http://127.0.0.1:{port}/api/v2/version"), "the API server")
    passwords = json.loads((home / "simple_auth_manager_passwords.json.generated").read_text())
    return Airflow(f"http://127.0.0.1:{port}", passwords["admin"])


def _fill(dag_ids: list[str], days: float) -> None:
    """Each is red now, with a flaky check. Only the history's entries are written: the overview reads no report."""
    green, red = (records.made_up("", records.ago(0), each, titles=_CHECKS) for each in ({}, {"C7": "failed"}))
    for dag_id in dag_ids:
        for back in range(_RUNS // len(dag_ids)):
            when = records.ago(back * days)
            run = {"dag_id": dag_id, "run_id": when.isoformat(), "ended": when.timestamp()}
            record = (red if back < 3 or back % 9 == 0 else green).model_copy(update=run)
            folder = store.folder(dag_id, record.run_id, when).rpartition("/")[2]
            storage.write_all(history.entry_file(record, folder))


def _read_everything() -> None:
    read = [
        history.Entry.model_validate(json.loads(storage.read(each.address)))
        for name in history.dag_ids()
        for each in history.verdicts_of(name)
    ]
    assert len(read) == _RUNS


def _seconds(work: Callable[[], None]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


if __name__ == "__main__":
    main()
