"""The running node's image store, and the import of users' images."""

import asyncio
import gzip
import json
import re
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube.objects import split_image
from nightrig.sandbox import progress, tasks
from nightrig.sandbox.images import archive, base
from nightrig.sandbox.layout import Layout
from nightrig.sandbox.node import programs
from nightrig.sandbox.packages import conda

_LOADED_LABEL = "loaded_by_user"
CRANE = conda.Environment("crane", "5 MB, about 5 s", ("crane=0.21.6",))
_LOOKS_LIKE_A_FILE = re.compile(r"^[./~]|\.(tar|tgz|tar\.gz)$")
_HOW_TO_SAVE = "Make one with: docker save --output image.tar NAME:TAG"


class ImageStore:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    async def is_open(self) -> bool:
        try:
            return self._socket().exists()
        except OSError:  # The node is still starting.
            return False

    async def import_stand_ins(self, images: Iterable[archive.Image]) -> None:
        """Import our images, except under the names of images that the user has loaded."""
        loaded = (await self._ctr("list", "--quiet", f"labels.{_LOADED_LABEL}==true")).split()
        wanted = [
            replace(image, names=names)
            for image in images
            if (names := tuple(name for name in image.names if full_name(name) not in loaded))
        ]
        if wanted:
            with tempfile.NamedTemporaryFile(dir=self._layout.boot, suffix=".tar") as file:
                archive.write(Path(file.name), wanted, await base.layer())
                await self._ctr("import", file.name)

    async def import_archive(self, file: Path, names: list[str]) -> list[str]:
        """Import a user's archive, and return its images' full names."""
        fix = "Check that the image is for linux/amd64 and that the archive is whole."
        with tasks.explain_failure(f"containerd could not import {', '.join(names)}: ", fix):
            await self._ctr("import", file)
        imported = (await self._ctr("list", "--quiet")).split()
        for name in names:
            if name in imported and name != full_name(name):  # An OCI archive's name is kept as written.
                await self._ctr("tag", "--force", name, full_name(name))
            await self._ctr("label", full_name(name), f"{_LOADED_LABEL}=true")
        return [full_name(name) for name in names]

    def _socket(self) -> Path:
        # Through /proc, the node's files are in reach without entering its namespaces.
        return Path("/proc", self._layout.init_pid.read_text(), "root/run/containerd/containerd.sock")

    async def _ctr(self, *arguments: str | Path) -> str:
        # The socket is there before containerd answers on it, on a busy machine by more than ctr's own 10 s.
        options = (f"--address={self._socket()}", f"--connect-timeout={tasks.timeout()}s", "--namespace=k8s.io")
        return await tasks.run(programs.ctr(), *options, "images", *arguments)


def full_name(name: str) -> str:
    """Return an image's name as the kubelet completes it: `busybox` is `docker.io/library/busybox:latest`."""
    repository, version = split_image(name)
    return repository + (version or ":latest")


async def fetch(source: str, scratch: Path) -> tuple[Path, list[str]]:
    """Return an archive that containerd can import, pulled or decompressed if need be, and its images' names."""
    given, file = Path(source).expanduser(), scratch / "image.tar"
    if not given.is_file():
        await _pull(source, file)
        return file, _names_in(file)
    try:
        file = await asyncio.to_thread(_decompressed, given, file)
        names = _names_in(file)
    except (OSError, EOFError, zlib.error, tarfile.TarError, ValueError, LookupError, TypeError) as error:
        raise SetupError(f"{source} is not an image archive ({error}). {_HOW_TO_SAVE}") from error
    if not names:
        raise SetupError(f"{source} does not name its image, so no pod could ask for it. {_HOW_TO_SAVE}")
    return file, names


async def _pull(name: str, file: Path) -> None:
    if not name or _LOOKS_LIKE_A_FILE.search(name):
        raise SetupError(
            f"there is no file {name!r}. Give a saved archive, or an image's name such as python:3.12-slim."
        )
    if "@" in name:
        raise SetupError(f"{name} is pinned by digest, which does not survive loading. Load it, and name it, by a tag.")
    crane = await CRANE.ensure() / "bin/crane"
    with progress.step(f"pulling {name}", "as large as the image"):
        try:
            await tasks.run(crane, "pull", "--platform=linux/amd64", "--", name, file)
        except tasks.CommandFailed as error:
            raise SetupError(
                f"could not pull {name}: {error.output.splitlines()[-1].removeprefix('Error: ')}\n"
                "Check the name and the network. For a private registry, log in as for Docker (~/.docker/config.json)."
            ) from error


def _decompressed(given: Path, file: Path) -> Path:
    """Return `given` or, if that is gzipped, `file` with its content."""
    with given.open("rb") as start:
        if start.read(2) != b"\x1f\x8b":
            return given.resolve()
    with gzip.open(given) as packed, file.open("wb") as plain:
        shutil.copyfileobj(packed, plain)
    return file


def _names_in(file: Path) -> list[str]:
    with tarfile.open(file, "r:") as tar:
        members = {member.name.removeprefix("./"): member for member in tar}

        def read(name: str) -> Any:
            content = tar.extractfile(members[name])
            return json.load(content) if content else None

        if "index.json" in members:  # An OCI layout, which containerd prefers where an archive is both.
            annotations = [manifest.get("annotations", {}) for manifest in read("index.json")["manifests"]]
            names = [
                each.get("io.containerd.image.name") or each.get("org.opencontainers.image.ref.name")
                for each in annotations
            ]
            return [name for name in names if name and re.search("[/:]", name)]  # The standard allows a bare tag.
        if "manifest.json" in members:
            return [name for image in read("manifest.json") for name in image.get("RepoTags") or []]
    raise ValueError("it has neither manifest.json nor index.json")
