"""The layer under every image of ours: a C library, bash and busybox."""

import os
from pathlib import Path

from nightrig.sandbox import tasks
from nightrig.sandbox.images import archive
from nightrig.sandbox.images.archive import Folder, Link
from nightrig.sandbox.packages import cache, debian

USERS = "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n"

_PACKAGES = debian.Packages(
    "base-image",
    "7 MB, about 10 s",
    ("libc6", "libgcc-s1", "libcrypt1", "libtinfo6", "bash", "busybox-static", "netbase"),
)
_LEFT_OUT = {"doc", "gconv", "lintian", "locale", "man"}
_ADDED: dict[str, str | Link | Folder] = {
    "/etc/passwd": USERS,
    "/etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    "/home": Folder(),
    "/root": Folder(0o700),
    "/run": Folder(),
    "/tmp": Folder(0o1777),
    "/usr/bin/sh": Link("bash"),  # busybox's shell would run its own commands in preference to those on PATH.
    "/var/run": Link("/run"),
    "/var/tmp": Folder(0o1777),
}


async def layer() -> bytes:
    tree = await _PACKAGES.ensure()

    async def build(draft: Path) -> None:
        commands = await tasks.run(tree / "usr/bin/busybox", "--list")
        links = {f"/usr/bin/{command}": Link("busybox") for command in commands.split()}
        (draft / "layer.tar").write_bytes(archive.layer({**links, **_files_of(tree), **_ADDED}))

    folder = await cache.ensure(cache.entry("layers/base", [tree.name, repr(_ADDED)]), build)
    return (folder / "layer.tar").read_bytes()


def _files_of(tree: Path) -> dict[str, Path | Link]:
    files: dict[str, Path | Link] = {}
    for parent, folders, names in os.walk(tree):
        folders[:] = [name for name in folders if name not in _LEFT_OUT]
        for path in (Path(parent, name) for name in (*folders, *names)):
            if path.is_symlink() or path.is_file():
                files[f"/{path.relative_to(tree)}"] = Link(path.readlink()) if path.is_symlink() else path
    return files
