"""Many waits in one `airflow triggerer`, with its default settings."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
import urllib.parse
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from unittest import mock

import psutil

from nightrig.kube.api import kubeconfig
from nightrig.kube.api.client import Client
from nightrig.kube.api.kinds import NAMESPACE, Kind
from nightrig.sandbox import Sandbox
from waiting import processes

_MAPS = Kind("v1", "ConfigMap", "configmaps")
_HOLD_SECONDS = 60
_PATIENCE_SECONDS = 900
_SINGLES = 20
_SECONDS_APART = 1.05  # Over twenty, they meet the triggerer's loop of one second at every point.


@mock.patch.dict(os.environ)  # Put back afterwards, for the other tools.
def measure(sandbox: Sandbox, folder: Path, count: int) -> bool:
    _configure_airflow(folder / "airflow", sandbox.kubeconfig)
    with mock.patch.dict(os.environ, AIRFLOW__LOGGING__LOGGING_LEVEL="ERROR"):  # Ours, not the triggerer's.
        from waiting import deferring  # Airflow reads its settings as it is imported.

    client = kubeconfig.open_cluster(sandbox.kubeconfig).client
    names = [f"held-{number}" for number in range(count)]
    with _namespace(client) as namespace, _triggerer(folder, deferring.prepare(folder / "airflow")) as triggerer:
        dark = ({"metadata": {"name": name}, "data": {"state": "dark"}} for name in names)
        made = [_MAPS.complete(client.json("POST", _MAPS.path(namespace), body=each)) for each in dark]
        _until(deferring.triggerer_is_up, "the triggerer")
        print("One triggerer, over a minute")
        idle = _observe(triggerer, "idle")
        for first, last in ((0, 1), (1, count)):  # The first wait imports what all share.
            deferring.defer(_MAPS, made[first:last])
            _until(lambda last=last: _connections(triggerer, client) >= last, f"{last} watches")
            _observe(triggerer, f"holding {last}", idle)
        held = count - len(deferring.resumed())
        singly = _light(client, namespace, names[:_SINGLES], _SECONDS_APART)
        together = _light(client, namespace, names[_SINGLES:], 0)
        with contextlib.suppress(TimeoutError):
            _until(lambda: len(deferring.resumed()) == count, "the waits to end")
    met = {name: each.scheduled for name, each in deferring.resumed().items() if each.was_met}
    print(f"  {held} of {count} were still held. Once written to, {len(met)} ended as met.")
    for manner, lit in (("one at a time", singly), ("all at once", together)):
        if delays := [met[name] - written for name, written in lit.items() if name in met]:
            found = f"median {statistics.median(delays):.1f} s, worst {max(delays):.1f} s"
            print(f"  From a write until its task was scheduled, {len(lit)} {manner}: {found}")
    return held == len(met) == count


def _light(client: Client, namespace: str, names: Sequence[str], apart: float) -> dict[str, float]:
    """Returns when each was written."""
    lit, change = {}, {"data": {"state": "lit"}}
    for name in names:
        lit[name] = time.time()
        client.request("PATCH", _MAPS.path(namespace, name), body=change, content_type="application/merge-patch+json")
        time.sleep(max(0, lit[name] + apart - time.time()))
    return lit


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
        for each in processes.family([process]):
            each.kill()
        process.wait()


def _observe(triggerer: psutil.Process, state: str, idle: float = 0) -> float:
    """Returns the memory, in MB."""
    meter = processes.Meter([triggerer])
    time.sleep(_HOLD_SECONDS)
    memory, share = meter.read()
    print(f"  {state:<14}{memory:5.0f} MB, {memory / (idle or memory):.2f}x idle; {share:.1%} of a core", flush=True)
    return memory


def _connections(triggerer: psutil.Process, client: Client) -> int:
    """To the API server. A wait has one."""
    port = urllib.parse.urlsplit(client.endpoint.server).port
    found = (each for process in processes.family([triggerer]) for each in process.net_connections("tcp"))
    return sum(each.status == psutil.CONN_ESTABLISHED and each.raddr.port == port for each in found)


def _until(probe: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not probe():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(3)
