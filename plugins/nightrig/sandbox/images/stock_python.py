"""An equivalent of the stock Python image that a parallel search's workers run in.

Pods here cannot download, so it already has what they would install: the versions of this very Python environment.
"""

import functools
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nightrig.sandbox.images.archive import Image, Link
from nightrig.sandbox.packages import conda
from nightrig.search import packing

_WANTED = (*packing.NUMERICAL, *packing.TOOLS, "scikit-optimize", "pandas", "pyarrow", "s3fs")


@functools.cache
def environment() -> conda.Environment:
    pins = sorted(f"{name}=={version}" for name, version in _installed_with_dependencies().items())
    base = (f"python={packing.PYTHON}", "pip", "libstdcxx")  # Wheels expect the system to have the last.
    return conda.Environment("python", "170 MB, about 1 minute", base, tuple(pins))


def image() -> Image:
    programs = environment().mounted / "bin"
    links = {f"/usr/local/bin/{name}": Link(programs / name) for name in ("python", "python3", "pip", "pip3")}
    return Image((packing.STOCK_IMAGE,), files=links, programs=programs, command=("python3",))


def _installed_with_dependencies() -> dict[str, str]:
    found: dict[str, str] = {}
    pending = list(_WANTED)
    while pending:
        name = canonicalize_name(pending.pop())
        package = None if name in found else next(iter(metadata.distributions(name=name)), None)
        if package:
            found[name] = package.version
            needs = map(Requirement, package.requires or [])
            pending += [each.name for each in needs if not each.marker or each.marker.evaluate({"extra": ""})]
    return found
