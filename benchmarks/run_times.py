"""How long `nightrig run` takes, cluster start included, beside the time to start and stop that cluster alone.

.venv/bin/python benchmarks/run_times.py            # with warm caches
.venv/bin/python benchmarks/run_times.py --cold     # the first run too, with an empty cache
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CASES = {
    ("mpijob_lifecycle",): ("mpi-operator",),
    ("mpijob_lifecycle", "katib_e2e", "mcad_mnist"): ("mpi-operator", "katib", "appwrapper"),
}


def seconds(folder: str, *commands: list[str]) -> float:
    began = time.monotonic()
    for words in commands:
        program = Path(sys.executable).with_name("nightrig")
        done = subprocess.run([program, *words], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
    return time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cold", action="store_true")
    cold = parser.parse_args().cold
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NIGHTRIG_HOME"] = f"{folder}/home"
        if cold:
            os.environ["NIGHTRIG_CACHE"] = f"{folder}/cache"
        try:
            for scenarios, addons in CASES.items():
                print(f"{' '.join(scenarios)} (load average {os.getloadavg()[0]:.1f}, {os.cpu_count()} cores)")
                run, up = ["run", *scenarios], ["sandbox", "up", *(f"--with={each}" for each in addons)]
                first = seconds(folder, run) if cold else seconds(folder, up, ["sandbox", "down"])
                if cold:
                    print(f"  first run: {first:.0f} s")
                baseline, warm = seconds(folder, up, ["sandbox", "down"]), seconds(folder, run)
                print(f"  warm: {warm:.0f} s, {warm / baseline:.1f} times the {baseline:.0f} s of the cluster alone")
        finally:
            seconds(folder, ["sandbox", "down", "--purge"])


if __name__ == "__main__":
    main()
