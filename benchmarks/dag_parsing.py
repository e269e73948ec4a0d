"""How long each DAG file takes to parse, beside an empty DAG:

.venv/bin/python -m benchmarks.dag_parsing

"New process" is the time of `python FILE`, which is how Airflow's documentation says to measure it. "Forked" is what a
DAG processor that has Airflow imported spends on the file: it forks, loads the file and serialises its DAGs. Times
are CPU seconds, each the least of several rounds.
"""

import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from nightrig import paths

_ROUNDS = 3
_EMPTY = "from airflow.sdk import DAG\n\nempty = DAG('empty', schedule='@daily')\n"


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(AIRFLOW_HOME=home, AIRFLOW__LOGGING__LOGGING_LEVEL="ERROR")
        Path(home, "empty.py").write_text(_EMPTY)
        files = [Path(home, "empty.py"), *sorted(paths.dags().glob("*.py"))]
        _table("New process", files, _run)
        _load(files[0])  # From here on this process has what a DAG processor has.
        _table("Forked", files, _load)


def _table(title: str, files: Sequence[Path], parse: Callable[[Path], None]) -> None:
    rounds = [[_seconds(parse, file) for file in files] for _ in range(_ROUNDS)]
    least = [min(times) for times in zip(*rounds, strict=True)]
    print(title)
    for file, seconds in zip(files, least, strict=True):
        print(f"  {file.stem:18} {seconds:6.3f} s  {seconds / least[0]:5.2f}x", flush=True)


def _seconds(parse: Callable[[Path], None], file: Path) -> float:
    if (child := os.fork()) == 0:
        code = 1
        try:
            parse(file)
            code = 0
        finally:
            os._exit(code)
    _, status, usage = os.wait4(child, 0)
    if status:
        sys.exit(f"{file} does not parse.")
    return usage.ru_utime + usage.ru_stime


def _run(file: Path) -> None:
    os.execv(sys.executable, [sys.executable, "-W", "ignore", str(file)])


def _load(file: Path) -> None:
    from airflow.dag_processing.dagbag import DagBag
    from airflow.serialization.serialized_objects import DagSerialization

    (dag,) = DagBag(file).dags.values()
    DagSerialization.to_dict(dag)


if __name__ == "__main__":
    main()
