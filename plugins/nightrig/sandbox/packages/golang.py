"""Go programs, and the manifests that ship with them, from a released module or a checkout."""

import asyncio
import hashlib
import json
import os
import posixpath
import re
import shutil
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from nightrig import disk
from nightrig.errors import SetupError
from nightrig.sandbox import progress, tasks
from nightrig.sandbox.packages import cache
from nightrig.sandbox.packages.conda import Environment

GO = Environment("go", "60 MB, about 10 s", ("go-nocgo=1.26.3",))

# Debug information and inlining cost build time, and do nothing for a controller that mostly waits.
_BUILD_FLAGS = ("-trimpath", "-ldflags=-s -w", "-gcflags=all=-l -dwarf=false")


@dataclass(frozen=True)
class Source:
    module: str
    version: str  # A release, or `checkout-` and a digest of its content.
    folder: Path
    is_checkout: bool = False


def release(module: str, version: str) -> Source:
    return Source(module, version, cache.entry(f"sources/{_short(module)}-{version}", module))


def checkout(module: str, folder: Path) -> Source:
    content = hashlib.sha256()
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        for file in (Path(parent, name) for name in sorted(files)):
            if file.is_file():
                content.update(os.fsencode(file.relative_to(folder)) + hashlib.sha256(file.read_bytes()).digest())
    return Source(module, f"checkout-{content.hexdigest()[:12]}", folder, is_checkout=True)


async def build(source: Source, programs: Mapping[str, str], cost: str) -> Path:
    """Return a folder with a static program for each name and package in `programs`. Also fill `source.folder`."""
    folder = cache.entry(f"programs/{_short(source.module)}-{source.version}", [source.module, programs])
    if folder.is_dir() and source.folder.is_dir():
        return folder
    await GO.ensure()
    async with _workspace(source) as workspace:

        async def compile_all(draft: Path) -> None:
            for name, package in programs.items():  # This fetches the modules, while another add-on compiles.
                await _compile(source, package, draft / name, workspace, dry_run=True)
            # One build uses every core, and the first add-on can start while the others wait.
            async with tasks.locked(cache.root() / "locks/compiler"):
                with progress.step(f"building {_short(source.module)} {source.version}", cost):
                    for name, package in programs.items():
                        await _compile(source, package, draft / name, workspace)

        await cache.ensure(source.folder, lambda draft: _download(source, draft, workspace))
        return await cache.ensure(folder, compile_all)


@asynccontextmanager
async def _workspace(source: Source) -> AsyncIterator[Path]:
    """Yield a folder for Go's large caches. They stay after a failure, so that the next try resumes."""
    if source.is_checkout:  # It will be edited and built again.
        yield cache.root() / "go-checkouts"
        return
    folder = cache.root() / "go-releases"
    async with tasks.locked(cache.root() / "locks/go-releases", shared=True) as lock:
        yield folder
        if disk.try_lock(lock):  # The last build to finish cleans up.
            await cache.discard(folder)


async def _download(source: Source, draft: Path, workspace: Path) -> None:
    try:
        answer = await _go(workspace, "mod", "download", "-json", f"{source.module}@{source.version}")
    except tasks.CommandFailed as error:
        reason = json.loads(error.output).get("Error") if error.output.startswith("{") else error.output
        raise SetupError(
            f"could not get {_short(source.module)} {source.version}: {reason}\n"
            "Check that this release exists and that the network works, or build a checkout with NAME=PATH."
        ) from error
    await asyncio.to_thread(
        shutil.copytree, json.loads(answer)["Dir"], draft, copy_function=shutil.copyfile, dirs_exist_ok=True
    )


async def _compile(source: Source, package: str, program: Path, workspace: Path, *, dry_run: bool = False) -> None:
    flags = (*_BUILD_FLAGS, "-n") if dry_run else _BUILD_FLAGS
    try:
        if source.is_checkout:
            await _go(workspace, "build", *flags, "-o", str(program), f"./{package}", cwd=source.folder)
            return
        # `go install` names a program after its folder, and several of Katib's are called v1beta1.
        output = program.with_name("installed")
        import_path = posixpath.normpath(f"{source.module}/{package}")  # The package `.` is the module itself.
        await _go(workspace, "install", *flags, f"{import_path}@{source.version}", output=output)
        if not dry_run:
            (built,) = output.iterdir()
            built.rename(program)
            output.rmdir()
    except tasks.CommandFailed as error:
        errors = "\n".join(line for line in error.output.splitlines() if not line.startswith("go: downloading"))
        fix = "Fix the checkout" if source.is_checkout else "Check the network, or choose another version,"
        raise SetupError(f"could not build {program.name} {source.version}:\n{errors}\n{fix} and try again.") from error


async def _go(workspace: Path, *arguments: str, cwd: Path | None = None, output: Path | None = None) -> str:
    (workspace / "tmp").mkdir(parents=True, exist_ok=True)
    settings = {
        "GOROOT": str(GO.path / "go"),
        "GOPATH": str(workspace),
        "GOMODCACHE": str(workspace / "modules"),
        "GOCACHE": str(workspace / "objects"),
        "GOTMPDIR": str(workspace / "tmp"),
        "GOBIN": str(output or workspace / "bin"),
        "GOFLAGS": "-modcacherw -buildvcs=false",  # Without the first, its owner cannot delete the cache.
        "GOOS": "linux",
        "GOARCH": "amd64",
        "CGO_ENABLED": "0",
        "GOGC": "400",
    }
    if cwd is None:  # For a release that does not exist, Go would go on to ask git, which may prompt or hang.
        settings |= {"GOVCS": os.environ.get("GOVCS", "*:off"), "GOWORK": "off"}
    return await tasks.run(GO.path / "go/bin/go", *arguments, cwd=cwd or workspace, env=settings)


def _short(module: str) -> str:
    """Return the project's name. From its second major version on, a module's path ends in that version."""
    return re.sub(r"/v\d+$", "", module).rpartition("/")[2]
