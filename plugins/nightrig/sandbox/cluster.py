"""The sandbox as its users see it."""

import asyncio
import sys
import tempfile
from collections.abc import Coroutine, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from nightrig import disk
from nightrig.errors import SetupError
from nightrig.sandbox import machine, progress, startup, tasks
from nightrig.sandbox.addons import building, installing, registry
from nightrig.sandbox.addons.registry import AddonRequest
from nightrig.sandbox.api import Api
from nightrig.sandbox.images import base, loading, stock_python
from nightrig.sandbox.images.store import Store
from nightrig.sandbox.layout import TRIAL_PREFIX, Layout
from nightrig.sandbox.node import process, programs
from nightrig.settings import Settings


class Sandbox:
    """One local cluster, known by its state folder. Any number of processes may hold an object for the same one.

    Every method blocks, may be called from any thread, and explains a failure in a `SetupError`.
    """

    def __init__(self, state: Path | None = None) -> None:
        self._layout = Layout((state or Settings().home / "sandbox").resolve())
        self._runner = tasks.Runner()

    @property
    def kubeconfig(self) -> Path:
        return self._layout.kubeconfig

    @property
    def running(self) -> bool:
        return self._layout.ready.exists() and process.is_alive(self._layout)

    @property
    def addons(self) -> dict[str, str]:
        """The version of each installed add-on."""
        found = {name: installing.installed(self._layout, name) for name in registry.ADDONS if self.running}
        return {name: present.version for name, present in found.items() if present}

    def check_machine(self) -> None:
        """Raise, with the cause and the cure, if the sandbox cannot start here."""
        machine.check(self._layout.root)

    def prepare(self, addons: Iterable[AddonRequest] = ()) -> None:
        """Download and build what the cluster and these add-ons need, and start nothing."""
        requests = registry.one_each(addons)
        self.check_machine()
        self._runner.run(tasks.together(_prepare_node(), *map(_prepare_addon, requests)))

    def up(self, addons: Iterable[AddonRequest] = ()) -> None:
        """Start the cluster if it is not running, install add-ons, and leave it running until `down`."""
        self._claim_folder()
        self._runner.run(self._up(registry.one_each(addons), borrower=None))

    @contextmanager
    def borrowed(self, addons: Iterable[AddonRequest] = ()) -> Iterator["Sandbox"]:
        """Like `up`, but a cluster that a borrower started stops when its last borrower leaves.

        Leaving also cancels whatever other threads are still doing through this object.
        """
        requests = registry.one_each(addons)
        self._claim_folder()
        with disk.open_lock(self._layout.locks / "borrowers") as borrower:
            try:
                self._runner.run(self._up(requests, borrower))
                yield self
            finally:
                self._runner.cancel_all()
                self._runner.run(self._give_back(borrower))

    def install(self, addons: Iterable[AddonRequest]) -> None:
        """Install add-ons side by side. One that is there is left as it is, unless another version is named."""
        requests = registry.one_each(addons)
        self._require_running()
        self._runner.run(self._install(requests))

    def down(self, *, purge: bool = False) -> None:
        """Stop the cluster. With `purge`, also delete its state folder, loaded images included."""
        self._runner.cancel_all()
        if self._layout.locks.is_dir():
            self._runner.run(self._down(purge=purge))

    def load(self, source: str | Path) -> list[str]:
        """Bring in an image, by its name in a registry or from a saved archive, and return the names it is held under.

        It stays until the state is purged, and wins over an equivalent of ours with the same name.
        """
        self._claim_folder()
        with tempfile.TemporaryDirectory(dir=self._layout.root, prefix="loading-") as scratch:
            archive = self._runner.run(loading.fetch(str(source), Path(scratch)))
            # Only a running containerd can import. A second object, so that leaving cancels no other thread's work.
            with Sandbox(self._layout.root).borrowed():
                return self._runner.run(Store(self._layout).add_users(archive.file, archive.names))

    def kubectl(self, *args: str, stdin: str | None = None) -> str:
        """Run kubectl as the administrator and return its output."""
        self._require_running()
        return asyncio.run(Api(self._layout).kubectl(*args, stdin=stdin))

    def kubectl_command(self) -> list[str]:
        """The words that start such a kubectl, for callers that run it themselves."""
        self._require_running()
        return Api(self._layout).kubectl_command()

    def source(self, addon_name: str) -> Path:
        """The source tree of an installed add-on, with its manifests and examples."""
        present = installing.installed(self._layout, registry.find(addon_name).name)
        if not (present and self.running):
            raise SetupError(f"{addon_name} is not installed. Run: nightrig sandbox up --with {addon_name}")
        return Path(present.source)

    async def _up(self, requests: list[AddonRequest], borrower: IO[bytes] | None) -> None:
        async with tasks.locked(self._layout.locks / "lifecycle"):
            if not self.running:
                # Builds come first: a misspelt version or an interruption then leaves nothing running.
                await tasks.together(_prepare_node(), *map(_prepare_addon, requests))
                await self._start()
                self._layout.borrowed.touch()
            if borrower:
                disk.try_lock(borrower, shared=True)  # Always granted: the exclusive lock is only taken under this one.
            else:
                self._layout.borrowed.unlink(missing_ok=True)
        await self._install(requests)

    async def _start(self) -> None:
        process.end(self._layout)  # Whatever a crash has left.
        try:
            with progress.step("starting Kubernetes"):
                await process.launch(self._layout)
                await self._while_alive(startup.settle(self._layout))
            self._layout.ready.touch()
        except BaseException:
            process.end(self._layout)
            raise

    async def _install(self, requests: list[AddonRequest]) -> None:
        await self._while_alive(installing.install_all(self._layout, requests))

    async def _while_alive(self, step: Coroutine[Any, Any, object]) -> None:
        """Fail at once if the node dies, where `step` would wait for it until its patience ran out."""

        async def watched() -> None:
            await step
            ended.set()

        ended = asyncio.Event()
        await tasks.together(watched(), process.watch(self._layout, until=ended))

    async def _give_back(self, borrower: IO[bytes]) -> None:
        async with tasks.locked(self._layout.locks / "lifecycle"):
            if disk.try_lock(borrower) and self._layout.borrowed.exists():
                process.end(self._layout)
            borrower.close()

    async def _down(self, *, purge: bool) -> None:
        async with tasks.locked(self._layout.locks / "lifecycle"):
            process.end(self._layout)
            if purge:
                await tasks.run(sys.executable, "-m", f"{__package__}.node.chores", "delete", self._layout.root)

    def _claim_folder(self) -> None:
        """Make sure that the machine will do, and that the folder which we will fill and may purge is ours."""
        tasks.patience()  # A bad setting should show now, not after the downloads.
        if not self.running:
            self.check_machine()
        root = self._layout.root
        try:
            root.mkdir(parents=True, exist_ok=True)
            is_used = any(not each.name.startswith(TRIAL_PREFIX) for each in root.iterdir())
            if is_used and not self._layout.locks.is_dir():
                raise SetupError(f"{root} holds files that are not a sandbox's. Move them, or set NIGHTRIG_HOME.")
            self._layout.locks.mkdir(exist_ok=True)
            root.chmod(0o700)
        except OSError as error:
            raise SetupError(f"cannot use {root}: {error.strerror}. Set NIGHTRIG_HOME to a folder of yours.") from error

    def _require_running(self) -> None:
        if not self.running:
            raise SetupError("the sandbox is not running. Start it with: nightrig sandbox up")


async def _prepare_node() -> None:
    await tasks.together(programs.ensure(), base.layer(), stock_python.environment().ensure())


async def _prepare_addon(request: AddonRequest) -> None:
    await building.prepare(registry.find(request.name), await building.source_of(request))
