"""The memory of `nightrig run`, and the size of what it leaves, amid floods, against the same run with no flood.

.venv/bin/python -m benchmarks.bounded_memory

It uses the sandbox. Memory is the peak resident size of the run's largest process, which is the one with Airflow.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from nightrig.sandbox import Sandbox
from tests.support import floods


def measure(sandbox: Sandbox, flood: floods.Flood) -> list[float]:
    """In MB: the memory, the report, the record and the largest XCom."""
    with tempfile.TemporaryDirectory() as folder, floods.amid(sandbox, flood) as (words, environment):
        environment = {**os.environ, **environment, "NIGHTRIG_STORAGE": f"{folder}/storage"}
        with Path(folder, "output").open("w") as output:
            command = [Path(sys.executable).with_name("nightrig"), *words]
            run = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
            _, status, usage = os.wait4(run.pid, 0)
        run.returncode = os.waitstatus_to_exitcode(status)
        if run.returncode != 1:  # Its checks are meant to fail.
            sys.exit(Path(folder, "output").read_text()[-3000:])
        files = [Path(folder, "out/flooded", name).stat().st_size for name in ("report.html", "record.json")]
        return [each / 1e6 for each in (usage.ru_maxrss * 1024, *files, int(Path(folder, "largest-xcom").read_text()))]


def main() -> None:
    baseline = 0.0
    print(f"{'':<28}{'memory':>18}{'report':>10}{'record':>10}{'XCom':>10}")
    with Sandbox().borrowed() as sandbox:
        for name, flood in {"no flood": floods.Flood(), **floods.FLOODS}.items():
            memory, *sizes = measure(sandbox, flood)
            baseline = baseline or memory
            shown = "".join(f"{each:7.2f} MB" for each in sizes)
            print(f"{name:<28}{memory:8.0f} MB, {memory / baseline:.2f}x{shown}", flush=True)
    print(f"Load average {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
