"""The real Prometheus and promtool, and a history that has every kind of metric."""

import asyncio

from nightrig.measurements import Measurement
from nightrig.sandbox.packages import debian
from tests.support.folders import CHECKOUT
from tests.support.service.records import ago, keep

INCLUDED = CHECKOUT / "include/prometheus"
ODD_NAME = 'say "ü" \\ {x}'


def program(name):
    """From Debian, since conda-forge's build has no promtool. Later releases have that in a package of its own."""
    found = _unpacked("prometheus") / name
    return found if found.exists() else _unpacked(name) / name


def _unpacked(package):
    return asyncio.run(debian.Packages(package, "20 MB, a few seconds", (package,)).ensure()) / "usr/bin"


def fill_history():
    """`tick` is green and has slowed down, and `secret_plans` is red."""
    for days, seconds in enumerate([21.5, 20.5, 10.5, 10.5, 10.5]):
        keep("tick", ago(days), measurements=[Measurement(name=ODD_NAME, value=seconds, unit="s")])
    keep("secret_plans", ago(0.5), {"W2": "failed"})
