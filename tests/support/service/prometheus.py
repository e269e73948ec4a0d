"""The real Prometheus and promtool, and a history that has every kind of metric."""

import asyncio

from nightrig.measurements import Measurement
from nightrig.reports import store
from nightrig.sandbox.packages import debian
from tests.support.folders import CHECKOUT
from tests.support.service.records import ago, keep, made_up

INCLUDED = CHECKOUT / "include/prometheus"
ODD_NAME = 'say "ü" \\ {x}'


def program(name):
    """From Debian, since conda-forge's build has no promtool. Later releases have that in a package of its own."""
    found = _unpacked("prometheus") / name
    return found if found.exists() else _unpacked(name) / name


def _unpacked(package):
    return asyncio.run(debian.Packages(package, "20 MB, a few seconds", (package,)).ensure()) / "usr/bin"


def fill_history():
    """`tick` is green and has slowed down, `secret_plans` is red, and `nodes` has an unchecked subject."""
    for days, seconds in enumerate([21.5, 20.5, 10.5, 10.5, 10.5]):
        keep("tick", ago(days), measurements=[Measurement(name=ODD_NAME, value=seconds, unit="s")])
    keep("secret_plans", ago(0.5), {"W2": "failed"})
    unchecked = made_up("nodes", ago(0), {"W2": "not_applicable"})
    unchecked.checks[1].subject = unchecked.steps[1].subject = "cordoned"
    store.save(unchecked, store.folder("nodes", unchecked.run_id, ago(0)))
