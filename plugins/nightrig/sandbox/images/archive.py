"""Describe an image as data, and write images in the format of `docker save`."""

import hashlib
import io
import json
import tarfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath, PurePosixPath

_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Link:
    target: str | PurePath


@dataclass(frozen=True)
class Folder:
    mode: int = 0o755
    owner: int = 0


# A file's content is given as text, or as a file of this machine. A script or a program is made executable.
Files = Mapping[str, str | Path | Link | Folder]


@dataclass(frozen=True)
class Image:
    names: tuple[str, ...]
    files: Files = field(default_factory=dict)
    programs: PurePosixPath | None = None  # A folder to put first on PATH.
    variables: Mapping[str, str] = field(default_factory=dict)
    entrypoint: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    user: str = ""
    workdir: str = "/"


def search_path(programs: PurePosixPath | None) -> str:
    return f"{programs}:{_SYSTEM_PATH}" if programs else _SYSTEM_PATH


def layer(files: Files) -> bytes:
    """Return a tar archive. The same files give the same bytes, so that containerd recognizes a layer that it has."""
    parents = {str(parent): Folder() for name in files for parent in PurePosixPath(name).parents[:-1]}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in sorted({**parents, **files}.items()):
            member = tarfile.TarInfo(name.lstrip("/"))
            if isinstance(content, Link):
                member.type, member.linkname, member.mode = tarfile.SYMTYPE, str(content.target), 0o777
                tar.addfile(member)
            elif isinstance(content, Folder):
                member.type, member.mode = tarfile.DIRTYPE, content.mode
                member.uid = member.gid = content.owner
                tar.addfile(member)
            else:
                data = content.encode() if isinstance(content, str) else content.read_bytes()
                _add(tar, member.name, data, 0o755 if data.startswith((b"#!", b"\x7fELF")) else 0o644)
    return buffer.getvalue()


def write(file: Path, images: Iterable[Image], base_layer: bytes) -> None:
    """Write an archive of these images, each on top of `base_layer`."""
    blobs: dict[str, bytes] = {}

    def store(data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        blobs[digest] = data
        return digest

    base = store(base_layer)
    manifest = []
    for image in images:
        layers = [base, store(layer(image.files))] if image.files else [base]
        config = store(json.dumps(_config(image, layers)).encode())
        manifest.append({"Config": config, "Layers": layers, "RepoTags": image.names})
    with tarfile.open(file, "w") as tar:
        for name, data in {**blobs, "manifest.json": json.dumps(manifest).encode()}.items():
            _add(tar, name, data, 0o644)


def _config(image: Image, layers: list[str]) -> dict[str, object]:
    variables = {"PATH": search_path(image.programs), **image.variables}
    return {
        "os": "linux",
        "architecture": "amd64",
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in layers]},
        "config": {
            "Env": [f"{name}={value}" for name, value in variables.items()],
            "Entrypoint": image.entrypoint,
            "Cmd": image.command,
            "User": image.user,
            "WorkingDir": image.workdir,
        },
    }


def _add(tar: tarfile.TarFile, name: str, data: bytes, mode: int) -> None:
    member = tarfile.TarInfo(name)
    member.size, member.mode = len(data), mode
    tar.addfile(member, io.BytesIO(data))
