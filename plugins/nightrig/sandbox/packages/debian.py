"""Packages of this machine's distribution, unpacked into the cache: no root, no scripts, no services."""

import platform
import shutil
from dataclasses import dataclass
from pathlib import Path

from nightrig.sandbox import progress, tasks
from nightrig.sandbox.packages import cache


@dataclass(frozen=True)
class Packages:
    """Exactly these packages, without their dependencies, as one tree with a merged `/usr`."""

    name: str
    cost: str
    packages: tuple[str, ...]

    @property
    def path(self) -> Path:
        release = platform.freedesktop_os_release()  # The programs link against this release's C library.
        return cache.entry(f"debian/{self.name}", [release.get("ID"), release.get("VERSION_ID"), self.packages])

    async def ensure(self) -> Path:
        return await cache.ensure(self.path, self._unpack)

    async def _unpack(self, draft: Path) -> None:
        with progress.step(f"unpacking {self.name}", self.cost):
            downloads = draft / "downloads"
            downloads.mkdir()
            await _download(self.packages, downloads)
            for package in sorted(downloads.iterdir()):
                await tasks.run("dpkg-deb", "--extract", package, draft)
            shutil.rmtree(downloads)
            _merge_usr(draft)


async def _download(packages: tuple[str, ...], folder: Path) -> None:
    # Package lists of our own: the machine's may be absent or stale, and only root can refresh those.
    state = cache.root() / "apt"
    (state / "lists/partial").mkdir(parents=True, exist_ok=True)
    settings = state / "apt.conf"
    apt = ("apt-get", "--quiet=2", "--config-file", settings)
    async with tasks.locked(cache.root() / "locks/apt"):
        settings.write_text(
            f'Dir::State::Lists "{state}/lists";\nDir::Cache "{state}";\n'
            # Hooks maintain the machine's own package state, and we need no translations or app data.
            "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n"
            '#clear APT::Update::Post-Invoke-Success;\nAcquire::Languages "none";\n'
        )
        try:
            await tasks.run(*apt, "update")
            update_error = ""
        except tasks.CommandFailed as error:  # One broken third-party source need not stop us.
            update_error = f"{error.output}\n"
        fix = "Check the network and apt's sources (Ubuntu needs `universe`), then try again."
        with tasks.explain_failure(f"could not download {', '.join(packages)}:\n{update_error}", fix):
            await tasks.run(*apt, "download", *packages, cwd=folder)


def _merge_usr(tree: Path) -> None:
    """Link /bin to /usr/bin, and so on. Releases differ in which of the two a package ships."""
    for name in ("bin", "sbin", "lib", "lib64"):
        old, new = tree / name, tree / "usr" / name
        new.mkdir(parents=True, exist_ok=True)
        if old.is_symlink():
            continue
        if old.is_dir():
            shutil.copytree(old, new, symlinks=True, dirs_exist_ok=True)
            shutil.rmtree(old)
        old.symlink_to(f"usr/{name}")
