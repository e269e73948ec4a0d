"""Folders that are built once and then shared by every sandbox.

An entry's name holds a digest of its recipe, so a new version never changes files that a running cluster uses.
It gets that name only once it is complete, so an interrupted build is never mistaken for a finished one.
"""

import asyncio
import hashlib
import json
import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path, PurePosixPath

from nightrig import disk
from nightrig.sandbox import tasks
from nightrig.settings import Settings

# The cache is mounted, read-only, on the node and in every container. That keeps images tiny and quick to import.
ON_NODE = PurePosixPath("/run/nightrig/cache")
IN_CONTAINERS = PurePosixPath("/opt/nightrig")


def root() -> Path:
    return Settings().cache / "sandbox"


def seen_from(mount_point: PurePosixPath, path: Path) -> PurePosixPath:
    """Return where a file of the cache appears if the cache is mounted at `mount_point`."""
    return mount_point / path.relative_to(root())


def digest(recipe: object) -> str:
    return hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:12]


def entry(name: str, recipe: object) -> Path:
    """Return the entry's path, whether or not it exists yet."""
    return root() / f"{name}-{digest(recipe)}"


async def ensure(path: Path, build: Callable[[Path], Awaitable[None]]) -> Path:
    """Have `build` fill a new folder that becomes `path`, unless someone has done so or is doing so."""
    if path.is_dir():
        return path
    async with tasks.locked(root() / "locks" / path.name):
        if not path.is_dir():
            drafts = root() / "drafts" / path.name
            await discard(drafts)
            with disk.drafting(path, folder=drafts) as draft:
                draft.mkdir()
                await build(draft)
                path.parent.mkdir(exist_ok=True)
                for folder in (root(), path.parent, draft):
                    folder.chmod(0o755)  # Pods of any user read it, whatever our umask.
            await discard(drafts)
    return path


async def discard(folder: Path) -> None:
    """Delete a folder. It loses its name first, so that an interruption leaves no half of it in use."""
    discarded = folder.with_name(f"{folder.name}.discarded")
    await asyncio.to_thread(shutil.rmtree, discarded, ignore_errors=True)
    if folder.exists():
        folder.rename(discarded)
        await asyncio.to_thread(shutil.rmtree, discarded, ignore_errors=True)
