"""Environments of conda-forge packages."""

import contextlib
import sys
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from nightrig.sandbox import progress, tasks
from nightrig.sandbox.packages import cache

_INSTALLER = (sys.executable, "-m", f"{__package__}.conda_installer")
_COMPILE = ("-I", "-m", "compileall", "-qq", "-j0", "-x", "/(tests?|testing)/")
_PIP_INSTALL = ("-I", "-m", "pip", "install", "--no-deps", "--no-cache-dir", "--no-user", "--only-binary=:all:")


@dataclass(frozen=True)
class Environment:
    name: str
    cost: str  # The download's size and time, to announce.
    packages: tuple[str, ...]
    wheels: tuple[str, ...] = ()  # Added by the environment's own pip, without their dependencies.
    cache_seen_at: PurePosixPath = cache.IN_CONTAINERS

    @property
    def path(self) -> Path:
        return cache.entry(f"environments/{self.name}", [self.packages, self.wheels])

    @property
    def mounted(self) -> PurePosixPath:
        """Where its programs find it when they run. Paths inside its files are written for this place."""
        return cache.seen_from(self.cache_seen_at, self.path)

    async def ensure(self) -> Path:
        return await cache.ensure(self.path, self._install)

    async def _install(self, draft: Path) -> None:
        fix = "Check the network and the free disk space, then try again: finished downloads are kept."
        with progress.step(f"installing {self.name}", self.cost):
            with tasks.explain_failure(f"could not install {self.name}: ", fix):
                await tasks.run(*_INSTALLER, cache.root() / "conda", draft, str(self.mounted), *self.packages)
                if self.wheels:
                    await tasks.run(draft / "bin/python", *_PIP_INSTALL, *self.wheels)
            # Pods see the environment read-only, so without this bytecode each would compile its imports.
            for library in draft.glob("lib/python3.??/site-packages"):
                with contextlib.suppress(tasks.CommandFailed):  # Packages hold samples that are not meant to compile.
                    await tasks.run(draft / "bin/python", *_COMPILE, "-s", draft, "-p", str(self.mounted), library)
