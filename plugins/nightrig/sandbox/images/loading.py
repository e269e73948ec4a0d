"""Get a user's image, from a registry or a saved archive, into a form that containerd imports."""

import asyncio
import gzip
import json
import re
import shutil
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nightrig.errors import SetupError
from nightrig.sandbox import progress, tasks
from nightrig.sandbox.packages import conda

CRANE = conda.Environment("crane", "5 MB, about 5 s", ("crane=0.21.6",))
_LOOKS_LIKE_A_FILE = re.compile(r"^[./~]|\.(tar|tgz|tar\.gz)$")
_HOW_TO_SAVE = "Make one with: docker save --output image.tar NAME:TAG"


@dataclass(frozen=True)
class Archive:
    file: Path
    names: list[str]


async def fetch(source: str, scratch: Path) -> Archive:
    given, file = Path(source).expanduser(), scratch / "image.tar"
    if not given.is_file():
        await _pull(source, file)
        return Archive(file, _names_in(file))
    try:
        if not await asyncio.to_thread(_decompress, given, file):
            file = given.resolve()
        names = _names_in(file)
    except (OSError, EOFError, zlib.error, tarfile.TarError, ValueError, LookupError, TypeError) as error:
        raise SetupError(f"{source} is not an image archive ({error}). {_HOW_TO_SAVE}") from error
    if not names:
        raise SetupError(f"{source} does not name its image, so no pod could ask for it. {_HOW_TO_SAVE}")
    return Archive(file, names)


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


def _decompress(given: Path, file: Path) -> bool:
    with given.open("rb") as start:
        if start.read(2) != b"\x1f\x8b":
            return False
    with gzip.open(given) as packed, file.open("wb") as plain:
        shutil.copyfileobj(packed, plain)
    return True


def _names_in(file: Path) -> list[str]:
    with tarfile.open(file, "r:") as tar:
        members = {member.name.removeprefix("./"): member for member in tar}

        def read(name: str) -> Any:
            content = tar.extractfile(members[name])
            return json.load(content) if content else None

        if "index.json" in members:  # An OCI layout, which containerd prefers where an archive is both.
            notes = [manifest.get("annotations", {}) for manifest in read("index.json")["manifests"]]
            names = [
                each.get("io.containerd.image.name") or each.get("org.opencontainers.image.ref.name") for each in notes
            ]
            return [name for name in names if name and re.search("[/:]", name)]  # The standard allows a bare tag.
        if "manifest.json" in members:
            return [name for image in read("manifest.json") for name in image.get("RepoTags") or []]
    raise ValueError("it has neither manifest.json nor index.json")
