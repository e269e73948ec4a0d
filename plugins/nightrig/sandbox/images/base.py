"""The images that every sandbox holds, and the layer under all of ours: a C library, bash and busybox."""

import functools
import os
import sys
from collections.abc import Collection
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nightrig.sandbox import tasks
from nightrig.sandbox.images import archive, pytorch
from nightrig.sandbox.images.archive import Files, Folder, Image, Link
from nightrig.sandbox.node import programs
from nightrig.sandbox.packages import cache, conda, debian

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

PAUSE_NAME = "registry.k8s.io/pause:3.10"

# The users and folders of the official busybox image that people rely on.
_BUSYBOX_FILES: Files = {
    "/etc/passwd": f"{USERS}daemon:x:1:1::/usr/sbin:/bin/false\nwww-data:x:33:33::/var/www:/bin/false\n",
    "/etc/group": "root:x:0:\ndaemon:x:1:\nwww-data:x:33:\nusers:x:100:\nnobody:x:65534:\nnogroup:x:65534:\n",
    "/var/www": Folder(),
}

# What a parallel search's workers run. A test sees that this covers what they need.
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_PYTHON_PACKAGES = (
    *("scikit-learn", "numpy", "scipy", "cloudpickle", "fsspec", "joblib"),
    *("scikit-optimize", "pandas", "pyarrow", "s3fs"),
)


async def layer() -> bytes:
    """Return the base layer as a tar archive."""
    tree, extras = await _PACKAGES.ensure(), await _EXTRAS.ensure()
    added = {**_ADDED, **{f"/usr/bin/{each.stem}": each.read_text() for each in sorted(_SCRIPTS.glob("*.sh"))}}

    async def build(draft: Path) -> None:
        files: Files = {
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


def stock_images() -> list[Image]:
    """Return the pause, busybox and Python images, and PyTorch's if its packages have been downloaded."""
    return [
        Image(
            (PAUSE_NAME,),
            files={"/pause": programs.RUNTIME.path / "usr/bin/catatonit"},
            entrypoint=("/pause", "-P"),
            user="65535:65535",
        ),
        Image(
            tuple(f"busybox:{tag}" for tag in ("1.37", "1.36", "latest", "stable")),
            files=_BUSYBOX_FILES,
            command=("sh",),
        ),
        python_image(),
        *([pytorch.runtime_image()] if pytorch.ENVIRONMENT.path.is_dir() else []),
    ]


async def download(names: Collection[str]) -> list[Image]:
    """Return those of the named images that are too large to download for every sandbox."""
    if pytorch.RUNTIME_NAME not in names:
        return []
    await pytorch.ENVIRONMENT.ensure()
    return [pytorch.runtime_image()]


@functools.cache
def python_environment() -> conda.Environment:
    """Return the Python image's packages. Pods cannot download, so it has them at this Python's versions."""
    pins = sorted(f"{name}=={version}" for name, version in _installed_with_dependencies().items())
    base = (f"python={_PYTHON}", "pip", "libstdcxx")  # Wheels expect the system to have the last.
    return conda.Environment("python", "170 MB, about 1 minute", base, tuple(pins))


def python_image() -> Image:
    """Return a stand-in for the stock Python image."""
    folder = python_environment().mounted / "bin"
    links = {f"/usr/local/bin/{name}": Link(folder / name) for name in ("python", "python3", "pip", "pip3")}
    return Image((f"python:{_PYTHON}-slim",), files=links, programs=folder, command=("python3",))


def _installed_with_dependencies() -> dict[str, str]:
    found: dict[str, str] = {}
    pending = list(_PYTHON_PACKAGES)
    while pending:
        name = canonicalize_name(pending.pop())
        package = None if name in found else next(iter(metadata.distributions(name=name)), None)
        if package:
            found[name] = package.version
            requirements = map(Requirement, package.requires or [])
            pending += [each.name for each in requirements if not each.marker or each.marker.evaluate({"extra": ""})]
    return found
