"""Many waits in one `airflow triggerer`, with its default settings."""

import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from nightrig.kube import kubeconfig
from nightrig.kube.client import Client
from nightrig.kube.kinds import NAMESPACE, Kind
from nightrig.sandbox import Sandbox

_MAPS = Kind("v1", "ConfigMap", "configmaps")
_HOLD_SECONDS = 60
_PATIENCE_SECONDS = 900
_WATCHES = re.compile(
    r'^apiserver_longrunning_requests\{.*resource="configmaps",scope="resource".*"WATCH".*\} (\d+)', re.M
)


def measure(sandbox: Sandbox, folder: Path, count: int) -> bool:
    _configure_airflow(folder / "airflow", sandbox.kubeconfig)
    from waiting import deferring  # Airflow reads its settings as it is imported.

    client = kubeconfig.open_cluster(sandbox.kubeconfig).client
    names = [f"held-{number}" for number in range(count)]
    with _namespace(client) as namespace, _triggerer(folder, deferring.prepare(folder / "airflow")) as triggerer:
        dark = ({"metadata": {"name": name}, "data": {"state": "dark"}} for name in names)
        made = [_MAPS.complete(client.json("POST", _MAPS.path(namespace), body=each)) for each in dark]
        _until(deferring.triggerer_is_up, "the triggerer")
        others = _watches(client)
        print("One triggerer: memory (PSS of its processes) and CPU, over a minute")
        idle = _observe(triggerer, "idle")
        for first, last in ((0, 1), (1, count)):
            deferring.defer(_MAPS, made[first:last])
            _until(lambda last=last: _watches(client) >= others + last, f"{last} watches")
            _observe(triggerer, f"holding {last}", idle)
        held = count - len(deferring.resumed())
        lit = {}
        for name in names:
            lit[name], change = time.time(), {"data": {"state": "lit"}}
            client.request(
                "PATCH", _MAPS.path(namespace, name), body=change, content_type="application/merge-patch+json"
            )
        with contextlib.suppress(TimeoutError):
            _until(lambda: len(deferring.resumed()) == count, "the waits to end")
    met = {name: each for name, each in deferring.resumed().items() if each.was_met}
    print(
        f"  {held} of {count} were still held. After writes over {lit[names[-1]] - lit[names[0]]:.1f} s, {len(met)} fired as met."
    )
    if delays := [each.scheduled - lit[name] for name, each in met.items()]:
        print(
            f"  From a write until its task was scheduled: median {statistics.median(delays):.1f} s, worst {max(delays):.1f} s"
        )
    return held == len(met) == count


def _configure_airflow(home: Path, cluster: Path) -> None:
    for name in [each for each in os.environ if each.startswith("AIRFLOW")]:  # They may name a real database.
        del os.environ[name]
    os.environ.update(
        AIRFLOW_HOME=str(home),
        AIRFLOW__CORE__LOAD_EXAMPLES="False",
        AIRFLOW_CONN_NIGHTRIG=json.dumps({"conn_type": "kubernetes", "extra": {"kube_config_path": str(cluster)}}),
    )


@contextlib.contextmanager
def _namespace(client: Client) -> Iterator[str]:
    name = f"waits-{uuid.uuid4().hex[:8]}"
    client.request("POST", NAMESPACE.path(), body={"metadata": {"name": name}})
    try:
        yield name
    finally:
        client.request("DELETE", NAMESPACE.path(name=name))


@contextlib.contextmanager
def _triggerer(folder: Path, airflow: Path) -> Iterator[psutil.Process]:
    with (folder / "triggerer.log").open("wb") as log:
        process = psutil.Popen([airflow, "triggerer", "--skip-serve-logs"], stdout=log, stderr=subprocess.STDOUT)
    try:
        yield process
    except TimeoutError as error:
        sys.exit(f"{error} The triggerer's log ends:\n{(folder / 'triggerer.log').read_text()[-3000:]}")
    finally:
        for each in (*process.children(recursive=True), process):
            each.kill()
        process.wait()


def _observe(triggerer: psutil.Process, state: str, idle: float = 0) -> float:
    """Returns the memory, in MB."""
    family = [triggerer, *triggerer.children(recursive=True)]
    before = sum(sum(each.cpu_times()[:2]) for each in family)
    time.sleep(_HOLD_SECONDS)
    share = (sum(sum(each.cpu_times()[:2]) for each in family) - before) / _HOLD_SECONDS
    memory = sum(each.memory_full_info().pss for each in family) / 1e6
    print(f"  {state:<14}{memory:5.0f} MB, {memory / (idle or memory):.2f}x idle; {share:.1%} of a core", flush=True)
    return memory


def _watches(client: Client) -> int:
    """Of single ConfigMaps, as the API server counts them."""
    return sum(map(int, _WATCHES.findall(client.request("GET", "/metrics", accept="text/plain").decode())))


def _until(probe: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not probe():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(3)
