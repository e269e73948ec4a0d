"""How much longer `mpijob_lifecycle` takes on a cluster with many unrelated kinds, far away.

.venv/bin/python benchmarks/distant_cluster.py [--kinds 300] [--latency-ms 50] [--rounds 3]

Both sides go through the same proxy, which counts the requests. On the distant side it holds each of them back.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from nightrig.sandbox import Sandbox, parse_addon

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.support import production


def measure(sandbox: Sandbox, folder: Path, latency: float) -> float:
    with production.DistantServer(sandbox.kubeconfig, folder, latency) as server:
        words = [
            Path(sys.executable).with_name("nightrig"),
            "run",
            "mpijob_lifecycle",
            "--kubeconfig",
            server.kubeconfig,
        ]
        began = time.monotonic()
        done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
        seconds = time.monotonic() - began
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    most = max(server.unrelated_lists.values(), default=0)
    print(f"  {seconds:5.1f} s, {server.requests.total():5,} requests; lists of one unrelated kind: at most {most}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kinds", type=int, default=300)
    parser.add_argument("--latency-ms", type=float, default=50)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["NIGHTRIG_HOME"] = str(folder / "home")
        sandbox = Sandbox()
        try:
            sandbox.up([parse_addon("mpi-operator")])
            print(f"Bare (load average {os.getloadavg()[0]:.1f}, {os.cpu_count()} cores)")
            bare = statistics.median(measure(sandbox, folder, 0) for _ in range(args.rounds))
            with production.unrelated_kinds(sandbox, args.kinds):
                print(f"With {args.kinds} unrelated kinds and {args.latency_ms:g} ms of latency")
                distant = statistics.median(
                    measure(sandbox, folder, args.latency_ms / 1000) for _ in range(args.rounds)
                )
            print(f"Medians: {distant:.1f} s against {bare:.1f} s, {distant / bare:.2f} times as long")
        finally:
            sandbox.down(purge=True)


if __name__ == "__main__":
    main()
