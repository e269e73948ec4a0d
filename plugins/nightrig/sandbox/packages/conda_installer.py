"""Solve and install one environment. It is a program of its own so that an interruption can end it at once."""

import asyncio
import os
import sys
from pathlib import Path

import rattler

CHANNEL = "conda-forge"

# The name, version and build of what the solver may assume. The base image's C library may be older than the machine's.
_SYSTEM = (("__unix", "0", "0"), ("__linux", "5.4", "0"), ("__glibc", "2.28", "0"), ("__archspec", "1", "x86_64"))


async def install(downloads: Path, target: Path, final_prefix: str, packages: list[str]) -> None:
    system = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString(build))
        for name, version, build in _SYSTEM
    ]
    gateway = rattler.Gateway(cache_dir=downloads / "index")
    records = await rattler.solve([CHANNEL], packages, gateway=gateway, virtual_packages=system)
    await rattler.install(
        records,
        target,
        cache_dir=downloads / "packages",
        alternative_target_prefix=final_prefix,
        execute_link_scripts=False,
        show_progress=False,
    )


def main(downloads: str, target: str, final_prefix: str, *packages: str) -> None:
    try:
        asyncio.run(install(Path(downloads), Path(target), final_prefix, list(packages)))
    except Exception as error:  # rattler's errors have no common base.
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down.


if __name__ == "__main__":
    main(*sys.argv[1:])
