"""The tools. Each plays the trials as its users would write them, and tells when each wait ended."""

import datetime
import functools
import json
import os
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from nightrig.sandbox import tasks
from nightrig.sandbox.packages import golang
from nightrig.sandbox.packages.conda import Environment
from waiting.stage import Place

OURS, KUBECTL, CHAINSAW = "nightrig ConditionSensor", "kubectl wait", "Chainsaw assert"

_HERE = Path(__file__).resolve().parent
_TIMEOUT = "10m"
# The one in its go.mod. It implements an inner interface of package testing, which the sandbox's Go has changed.
_CHAINSAWS_GO = Environment("go", "60 MB, about 10 s", ("go-nocgo=1.23",))

Ends = dict[str, float]


class Programs(NamedTuple):
    kubectl: Path
    chainsaw: Path


class Waiter(NamedTuple):
    name: str
    run: Callable[[Programs, Place, list[str]], Awaitable[Ends]]
    period: float = 0  # At which it polls; 0 if it watches.


async def install_chainsaw() -> Path:
    # `build` joins a module and a package in it, and Chainsaw's program is its module's root. No source is wanted.
    source = golang.Source("github.com/kyverno", "v0.2.12", folder=await _CHAINSAWS_GO.ensure())
    with mock.patch.object(golang, "GO", _CHAINSAWS_GO):
        return await golang.build(source, {"chainsaw": "chainsaw"}, "Chainsaw; about 8 minutes of CPU") / "chainsaw"


async def _nightrig(programs: Programs, place: Place, names: list[str]) -> Ends:
    words = [
        _HERE / "scenario.py",
        "--kubeconfig",
        place.kubeconfig,
        "--conf",
        json.dumps({"namespace": place.namespace}),
    ]
    await _run(programs, place, Path(sys.executable).with_name("nightrig"), "run", *words, TRIALS=" ".join(names))
    steps = json.loads((place.folder / "out/trials/record.json").read_text())["steps"]
    return {each["task_id"]: each["ended"] for each in steps}


async def _poke(interval: float, programs: Programs, place: Place, names: list[str]) -> Ends:
    await _run(programs, place, sys.executable, "-P", _HERE / "poking.py", place.namespace, str(interval), *names)
    return json.loads((place.folder / "ends.json").read_text())


async def _kubectl(programs: Programs, place: Place, names: list[str]) -> Ends:
    kubectl = functools.partial(_run, programs, place, programs.kubectl, f"--namespace={place.namespace}")
    ends = {}
    for name in names:
        await kubectl("create", "configmap", name, "--from-literal=state=dark")
        await kubectl("wait", f"configmap/{name}", "--for=jsonpath={.data.state}=lit", f"--timeout={_TIMEOUT}")
        ends[name] = time.time()
    return ends


async def _chainsaw(operation: str, programs: Programs, place: Place, names: list[str]) -> Ends:
    def step(name: str) -> dict[str, Any]:
        kind = {"apiVersion": "v1", "kind": "ConfigMap"}
        dark, lit = ({**kind, "metadata": {"name": name}, "data": {"state": each}} for each in ("dark", "lit"))
        waits = {
            "assert": {"resource": lit},
            "wait": {**kind, "name": name, "for": {"jsonPath": {"path": "{.data.state}", "value": "lit"}}},
        }
        return {
            "name": name,
            "try": [{"create": {"resource": dark}}, {operation: {**waits[operation], "timeout": _TIMEOUT}}],
        }

    test = {"apiVersion": "chainsaw.kyverno.io/v1alpha1", "kind": "Test", "metadata": {"name": "trials"}}
    (place.folder / "chainsaw-test.yaml").write_text(json.dumps({**test, "spec": {"steps": list(map(step, names))}}))
    options = [f"--namespace={place.namespace}", "--skip-delete", "--report-format=JSON", "--apply-timeout=1m"]
    await _run(programs, place, programs.chainsaw, "test", *options)
    (report,) = json.loads((place.folder / "chainsaw-report.json").read_text())["tests"]
    return {
        each["name"]: datetime.datetime.fromisoformat(each["operations"][-1]["endTime"]).timestamp()
        for each in report["steps"]
        if each["name"] in names
    }


async def _run(programs: Programs, place: Place, *command: str | Path, **more: str) -> None:
    settings = {
        "KUBECONFIG": str(place.kubeconfig),
        "KUBECACHEDIR": str(place.folder / "kubectl"),
        "AIRFLOW_HOME": str(place.folder / "airflow"),
        "NIGHTRIG_STORAGE": str(place.folder / "storage"),
        "PATH": os.pathsep.join([str(programs.kubectl.parent), os.environ["PATH"]]),
    }
    await tasks.run(*command, cwd=place.folder, env=settings | more)


ALL = (
    Waiter(OURS, _nightrig),
    Waiter("PythonSensor, 60 s (default)", functools.partial(_poke, 60), period=60),
    Waiter("PythonSensor, 1 s", functools.partial(_poke, 1), period=1),
    Waiter(KUBECTL, _kubectl),
    Waiter(CHAINSAW, functools.partial(_chainsaw, "assert"), period=0.05),
    Waiter("Chainsaw wait", functools.partial(_chainsaw, "wait")),
)
