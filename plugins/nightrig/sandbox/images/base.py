"""The layer under every image of ours: a C library, bash and busybox."""

import os
from pathlib import Path

from nightrig.sandbox import tasks
from nightrig.sandbox.images import archive
from nightrig.sandbox.images.archive import Folder, Link
from nightrig.sandbox.packages import cache, debian

USERS = "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n"

# Not busybox-static: its sh, env and timeout run its own commands in preference to those on PATH.
_PACKAGES = debian.Packages(
    "base-image",
    "7 MB, about 10 s",
    ("libc6", "libgcc-s1", "libcrypt1", "libtinfo6", "bash", "busybox", "netbase"),
)
# The official busybox image has commands that Debian's build lacks. The common ones come from these.
_EXTRAS = debian.Packages(
    "base-image-extras", "5 MB, about 5 s", ("busybox-static", "coreutils", "util-linux", "netcat-traditional")
)
_EXTRA_COMMANDS = ("base32", "cksum", "comm", "flock", "nc.traditional", "nice", "nohup", "printenv", "split", "sum")
_STATIC_BUSYBOX = "/usr/lib/busybox-static/busybox"
_SCRIPTS = Path(__file__).parent / "commands"

_LEFT_OUT = {"doc", "gconv", "lintian", "locale", "man"}
_ADDED: dict[str, str | Link | Folder] = {
    "/etc/passwd": USERS,
    "/etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    "/home": Folder(),
    "/root": Folder(0o700),
    "/run": Folder(),
    "/tmp": Folder(0o1777),
    "/usr/bin/pkill": Link("pgrep"),
    "/var/run": Link("/run"),
    "/var/tmp": Folder(0o1777),
}


async def layer() -> bytes:
    tree, extras = await _PACKAGES.ensure(), await _EXTRAS.ensure()
    added = {**_ADDED, **{f"/usr/bin/{each.stem}": each.read_text() for each in sorted(_SCRIPTS.glob("*.sh"))}}

    async def build(draft: Path) -> None:
        files: archive.Files = {
            **await _command_links(extras, _STATIC_BUSYBOX),
            **await _command_links(tree, "busybox"),
            **_files_of(tree),
            **{f"/usr/bin/{each.name}": each for each in extras.glob("usr/bin/*") if each.name in _EXTRA_COMMANDS},
            _STATIC_BUSYBOX: extras / "usr/bin/busybox",
            **added,
        }
        (draft / "layer.tar").write_bytes(archive.layer(files))

    recipe = [tree.name, extras.name, _EXTRA_COMMANDS, repr(added)]
    folder = await cache.ensure(cache.entry("layers/base", recipe), build)
    return (folder / "layer.tar").read_bytes()


async def _command_links(tree: Path, target: str) -> dict[str, Link]:
    """Return a link to `target` for each command of the tree's busybox."""
    commands = await tasks.run(tree / "usr/bin/busybox", "--list")
    return {f"/usr/bin/{command}": Link(target) for command in commands.split()}


def _files_of(tree: Path) -> dict[str, Path | Link]:
    files: dict[str, Path | Link] = {}
    for parent, folders, names in os.walk(tree):
        folders[:] = [name for name in folders if name not in _LEFT_OUT]
        for path in (Path(parent, name) for name in (*folders, *names)):
            if path.is_symlink() or path.is_file():
                files[f"/{path.relative_to(tree)}"] = Link(path.readlink()) if path.is_symlink() else path
    return files
