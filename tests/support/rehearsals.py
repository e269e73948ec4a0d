"""Made-up runs, and checkouts of mpi-operator that take seconds to build."""

import asyncio
import dataclasses

import yaml

from nightrig.measurements import Measurement
from nightrig.reports import judging
from nightrig.reports.record import Record, Status, Step
from nightrig.sandbox import AddonRequest
from nightrig.sandbox.addons import installing, registry
from nightrig.sandbox.images import archive, base
from nightrig.sandbox.packages import cache

_MANIFEST = "deploy/v2beta1/mpi-operator.yaml"
_WRAPPER = """package main

import ("os"; "syscall")

func main() { panic(syscall.Exec("%s", os.Args, os.Environ())) }
"""


def run(seconds=None, /, **statuses):
    """A record with these checks' statuses, and these measurements."""
    steps = [
        Step(task_id=name, check=name, status=Status(status), summary=f"{name} is {status}")
        for name, status in statuses.items()
    ]
    for step in (each for each in steps if each.status is Status.FAILED):
        step.causes = [f"the cause of {step.check}"]
    checks = judging.checks_from({name: f"Title of {name}" for name in statuses}, steps)
    return Record(
        dag_id="lamps",
        run_id="run",
        started=0,
        ended=1,
        verdict=judging.verdict_from(checks, steps),
        checks=checks,
        steps=steps,
        measurements=[Measurement(name=name, value=value, unit="s") for name, value in (seconds or {}).items()],
    )


async def _release():
    source = await installing.find_source(AddonRequest("mpi-operator"))
    return source, await installing.build(registry.find("mpi-operator"), source)


def load_public_images(cluster, file):
    """Give a bare sandbox the stand-ins for mpi-operator v0.8.2's images, under their public names."""
    operator, workload = registry.find("mpi-operator").images(asyncio.run(_release())[1])
    operator = dataclasses.replace(operator, names=("mpioperator/mpi-operator:0.8.2",))
    archive.write(file, [operator, workload], asyncio.run(base.layer()))
    cluster.load(file)


def mpi_checkout(folder, edit):
    """Write a checkout whose program starts the cached v0.8.2. `edit` changes the list of that release's objects."""
    source, build = asyncio.run(_release())
    found = list(filter(None, yaml.safe_load_all((source.folder / _MANIFEST).read_text())))
    edit(found)
    files = {
        "go.mod": f"module {source.module}\n\ngo 1.22\n",
        "cmd/mpi-operator/main.go": _WRAPPER % cache.seen_from(cache.IN_CONTAINERS, build.folder / "mpi-operator"),
        _MANIFEST: yaml.safe_dump_all(found),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def named(found, kind, name="mpi-operator"):
    return next(each for each in found if (each["kind"], each["metadata"]["name"]) == (kind, name))
