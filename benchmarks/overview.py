"""How long the overview takes to open with 10,000 stored runs, from a real API server behind its login:

.venv/bin/python -m benchmarks.overview

Each shape of history is opened for the first time, so the server has none of it in memory. The baseline reads every
entry of the history, which is the least that an overview without the names' help would have to do.
"""

import functools
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from nightrig import storage
from nightrig.measurements import Measurement
from nightrig.reports import check_history, history, store
from nightrig.reports.entry import Entry
from nightrig.service.control import free_port
from tests.support.service import plain, records
from tests.support.service.rest import Airflow, answers, eventually

_RUNS = 10_000
_CHECKS = {f"C{number}": f"Check number {number} holds" for number in range(30)}
_MEASUREMENTS, _NODES = 20, 500
_SHAPES = {  # Scenarios, days between two runs of each, and for how many runs each has been red.
    "5 scenarios, nightly": (5, 1.0, 3),
    "5 scenarios, hourly": (5, 1 / 24, 3),
    "25 scenarios, nightly": (25, 1.0, 3),
    "5 scenarios, each red for 1,999 runs": (5, 1.0, 1999),
    f"5 scenarios, one with 4 measurements on each of {_NODES} nodes": (5, 1.0, 3),
    "1 scenario, red for 9,999 runs in format 1": (1, 1.0, 9999),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as home, plain.Processes(Path(home)) as processes:
        os.environ.update(AIRFLOW_HOME=home, NIGHTRIG_STORAGE=f"{home}/storage", AIRFLOW__CORE__LOAD_EXAMPLES="False")
        airflow = _serve(Path(home), processes)

        def open_page() -> None:
            airflow.http.get("/nightrig/").raise_for_status()

        print(f"No runs, the server's first page: {_seconds(open_page):.3f} s")
        for number, (shape, (scenarios, days, red_runs)) in enumerate(_SHAPES.items()):
            storage.remove(storage.url())
            for each in range(scenarios):
                fill = functools.partial(_fill, nodes=_NODES if "nodes" in shape and not each else 0)
                fill = _fill_format_1 if "format 1" in shape else fill
                fill(f"scenario_{number}_{each}", _RUNS // scenarios, days, red_runs)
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


def _fill(dag_id: str, runs: int, days: float, red_runs: int, nodes: int) -> None:
    """It is red now, with a flaky check and a slowdown. Only the history is written: the overview reads no report."""
    noise = random.Random(dag_id)
    names = [(f"time {number}", f"node-{node}") for number in range(4) for node in range(nodes)]
    names = names or [(f"time {number}", "") for number in range(_MEASUREMENTS)]
    green, red = (records.made_up("", records.ago(0), each, titles=_CHECKS) for each in ({}, {"C7": "failed"}))
    for back in range(runs):
        when = records.ago(back * days)
        run = {"dag_id": dag_id, "run_id": when.isoformat(), "ended": when.timestamp()}
        run["measurements"] = [
            Measurement(
                name=name,
                subject=subject,
                value=round(noise.lognormvariate(3, 0.1) * (2 if back < 5 and name == "time 0" else 1), 2),
                unit="s",
            )
            for name, subject in (names if back < 100 else names[:_MEASUREMENTS])  # To fill the storage sooner.
        ]
        record = (red if back < red_runs or back % 9 == 0 else green).model_copy(update=run)
        files = history.entry_file(record, store.folder(dag_id, record.run_id, when).rpartition("/")[2])
        for address, content in files.items():  # The storage would sync each one, which takes minutes in all.
            Path(address).parent.mkdir(parents=True, exist_ok=True)
            Path(address).write_bytes(content)
    check_history.save_checkpoint(history.verdicts_of(dag_id)[:-49])  # The oldest that the verdict task leaves.


def _fill_format_1(dag_id: str, runs: int, days: float, red_runs: int) -> None:
    """As just after an upgrade: there is no checkpoint, so every red run's entry must be read."""
    for back in range(runs):
        checks = {f"{check} {title}": "passed" for check, title in _CHECKS.items()}
        checks[f"C7 {_CHECKS['C7']}"] = "failed" if back < red_runs else "passed"
        records.keep_format_1(dag_id, records.ago(back * days), checks)


def _read_everything() -> None:
    read = [Entry.parse(storage.read(each.address)) for name in history.dag_ids() for each in history.verdicts_of(name)]
    assert len(read) == _RUNS


def _seconds(work: Callable[[], None]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


if __name__ == "__main__":
    main()
