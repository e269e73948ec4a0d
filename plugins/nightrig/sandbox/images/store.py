"""The running node's image store."""

import dataclasses
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from nightrig.errors import SetupError
from nightrig.sandbox import tasks
from nightrig.sandbox.images import archive, base
from nightrig.sandbox.layout import Layout
from nightrig.sandbox.node import programs

_LOADED_LABEL = "loaded_by_user"


class Store:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    async def is_open(self) -> bool:
        try:
            return self._socket().exists()
        except OSError:  # The node has not got that far.
            return False

    async def add_ours(self, images: Iterable[archive.Image]) -> None:
        """Import our equivalents, except under the names of images that the user has loaded."""
        theirs = (await self._ctr("list", "--quiet", f"labels.{_LOADED_LABEL}==true")).split()
        wanted = [
            dataclasses.replace(image, names=names)
            for image in images
            if (names := tuple(name for name in image.names if full_name(name) not in theirs))
        ]
        if wanted:
            with tempfile.NamedTemporaryFile(dir=self._layout.boot, suffix=".tar") as file:
                archive.write(Path(file.name), wanted, await base.layer())
                await self._ctr("import", file.name)

    async def add_users(self, file: Path, names: list[str]) -> list[str]:
        try:
            await self._ctr("import", file)
        except tasks.CommandFailed as error:
            raise SetupError(
                f"containerd could not import {', '.join(names)}: {error.output}\n"
                "Check that the image is for linux/amd64 and that the archive is whole."
            ) from error
        held = (await self._ctr("list", "--quiet")).split()
        for name in names:
            if name in held and name != full_name(name):  # An OCI archive's name is kept as written.
                await self._ctr("tag", "--force", name, full_name(name))
            await self._ctr("label", full_name(name), f"{_LOADED_LABEL}=true")
        return [full_name(name) for name in names]

    def _socket(self) -> Path:
        # Through /proc, the node's files are in reach without entering its namespaces.
        return Path("/proc", self._layout.init_pid.read_text(), "root/run/containerd/containerd.sock")

    async def _ctr(self, *arguments: str | Path) -> str:
        # The socket is there before containerd answers on it, on a busy machine by more than ctr's own 10 s.
        options = (f"--address={self._socket()}", f"--connect-timeout={tasks.patience()}s", "--namespace=k8s.io")
        return await tasks.run(programs.ctr(), *options, "images", *arguments)


def full_name(name: str) -> str:
    """An image's name as the kubelet completes it: `busybox` is `docker.io/library/busybox:latest`."""
    name = re.sub(r"^index\.docker\.io/", "docker.io/", name)
    first, slash, _ = name.partition("/")
    if not (slash and re.search(r"[.:]|^localhost$", first)):
        name = f"docker.io/{name}"
    if name.startswith("docker.io/") and name.count("/") == 1:
        name = name.replace("/", "/library/")
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"
