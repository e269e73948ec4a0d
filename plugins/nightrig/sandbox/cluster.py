"""The `Sandbox` class: start, share and stop the local cluster."""

import asyncio
import json
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from nightrig import disk, yamlfile
from nightrig.errors import SetupError
from nightrig.kube.api.kinds import POD
from nightrig.kube.objects import Object
from nightrig.reports import known_failures_file
from nightrig.sandbox import machine, progress, tasks
from nightrig.sandbox.addons import installing, registry
from nightrig.sandbox.addons.registry import AddonRequest
from nightrig.sandbox.api import Kubectl, Probes
from nightrig.sandbox.images import base, store
from nightrig.sandbox.images.store import ImageStore
from nightrig.sandbox.layout import NODE_NAME, TRIAL_PREFIX, Layout
from nightrig.sandbox.node import process, programs
from nightrig.settings import Settings

_SYSTEM = "/api/v1/namespaces/kube-system"


class Sandbox:
    """One local cluster, identified by its state folder. Any number of processes may hold an object for the same one.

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
        return self._layout.ready.exists() and disk.is_locked(self._layout.alive_lock)

    @property
    def addons(self) -> dict[str, str]:
        """The version of each installed add-on."""
        found = {name: installing.installed(self._layout, name) for name in registry.ADDONS if self.running}
        return {name: present["version"] for name, present in found.items() if present}

    def check_machine(self) -> None:
        """Raise a SetupError, with the cause and the fix, if the sandbox cannot start here."""
        machine.check(self._layout.root)

    def prepare(self, addons: Iterable[AddonRequest] = ()) -> None:
        """Download and build what the cluster and these add-ons need, and start nothing."""
        requests = registry.merge_requests(addons)
        self.check_machine()
        self._runner.run(_prepare(requests))

    def up(self, addons: Iterable[AddonRequest] = ()) -> None:
        """Start the cluster if it is not running, install add-ons, and leave it running until `down`."""
        self._claim_folder()
        self._runner.run(self._up(registry.merge_requests(addons), borrower=None))

    @contextmanager
    def borrowed(
        self, addons: Iterable[AddonRequest] = (), *, later: Iterable[AddonRequest] = ()
    ) -> Iterator["Sandbox"]:
        """Like `up`, but a cluster that a borrower started stops when its last borrower leaves.

        Leaving also cancels whatever other threads are still doing through this object. The add-ons in `later` are
        built while the cluster starts, for an `install` to come.
        """
        requests = registry.merge_requests(addons)
        self._claim_folder()
        with disk.open_lock(self._layout.locks / "borrowers") as borrower:
            try:
                for request in later:
                    self._runner.start(_prepare_addon(request))  # `install` meets any error again, and reports it.
                self._runner.run(self._up(requests, borrower))
                yield self
            finally:
                self._runner.cancel_all()
                self._runner.run(self._release(borrower))

    def install(self, addons: Iterable[AddonRequest], *, images: Collection[str] = ()) -> None:
        """Install add-ons concurrently. One that is there is left as it is, unless another version is named.

        `images` names the stand-in images that are needed besides those of the add-ons.
        """
        requests = registry.merge_requests(addons)
        self._require_running()
        self._runner.run(self._install(requests, images))

    def down(self, *, purge: bool = False) -> None:
        """Stop the cluster. With `purge`, also delete its state folder, loaded images included."""
        self._runner.cancel_all()
        if self._layout.locks.is_dir():
            self._runner.run(self._down(purge=purge))

    def load(self, source: str | Path) -> list[str]:
        """Import an image, by its name in a registry or from a saved archive, and return its full names.

        It stays until the state is purged, and wins over a stand-in image with the same name.
        """
        self._claim_folder()
        with tempfile.TemporaryDirectory(dir=self._layout.root, prefix="loading-") as scratch:
            file, names = self._runner.run(store.fetch(str(source), Path(scratch)))
            # Only a running containerd can import. A second object, so that leaving cancels no other thread's work.
            with Sandbox(self._layout.root).borrowed():
                return self._runner.run(ImageStore(self._layout).import_archive(file, names))

    def kubectl(self, *args: str, stdin: str | None = None) -> str:
        """Run kubectl as the administrator and return its output."""
        self._require_running()
        return asyncio.run(Kubectl(self._layout).run(*args, stdin=stdin))

    def kubectl_command(self) -> list[str]:
        """Return the command that starts that kubectl, for callers that run it themselves."""
        self._require_running()
        return Kubectl(self._layout).command

    def source(self, addon_name: str) -> Path:
        """Return the source tree of an installed add-on, with its manifests and examples."""
        present = installing.installed(self._layout, registry.find(addon_name).name)
        if not (present and self.running):
            raise SetupError(f"{addon_name} is not installed. Run: nightrig sandbox up --with {addon_name}")
        return Path(present["source"])

    async def _up(self, requests: list[AddonRequest], borrower: IO[bytes] | None) -> None:
        async with tasks.locked(self._layout.locks / "lifecycle"):
            if not self.running:
                # Builds come first: a misspelt version or an interruption then leaves nothing running.
                await _prepare(requests)
                await self._start()
                self._layout.borrowed.touch()
            if borrower:
                disk.try_lock(borrower, shared=True)  # Always granted: the exclusive lock is only taken under this one.
            else:
                self._layout.borrowed.unlink(missing_ok=True)
        await self._install(requests)

    async def _start(self) -> None:
        process.kill(self._layout)  # Whatever a crash has left.
        try:
            with progress.step("starting Kubernetes"):
                await process.launch(self._layout)
                await process.run_while_alive(self._layout, _set_up_cluster(self._layout))
            self._layout.ready.touch()
        except BaseException:
            process.kill(self._layout)
            raise

    async def _install(self, requests: list[AddonRequest], images: Collection[str] = ()) -> None:
        await process.run_while_alive(self._layout, installing.install_all(self._layout, requests))
        if stand_ins := await base.download(images):
            await ImageStore(self._layout).import_stand_ins(stand_ins)
        entries = [each.model_dump(mode="json") for each in registry.known_failures(self.addons)]
        disk.write(known_failures_file.of_sandbox(self.kubeconfig), json.dumps(entries).encode())

    async def _release(self, borrower: IO[bytes]) -> None:
        async with tasks.locked(self._layout.locks / "lifecycle"):
            if disk.try_lock(borrower) and self._layout.borrowed.exists():
                process.kill(self._layout)
            borrower.close()

    async def _down(self, *, purge: bool) -> None:
        async with tasks.locked(self._layout.locks / "lifecycle"):
            process.kill(self._layout)
            if purge:
                await tasks.run(sys.executable, "-m", f"{__package__}.node", "delete", self._layout.root)

    def _claim_folder(self) -> None:
        """Check the machine, and that the state folder is empty or a sandbox's, since `down` may purge it."""
        tasks.timeout()  # A bad setting should show now, not after the downloads.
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


async def _prepare_addon(request: AddonRequest) -> None:
    await installing.prepare(registry.find(request.name), await installing.find_source(request))


async def _prepare(requests: list[AddonRequest]) -> None:
    node = (programs.KUBERNETES.ensure(), programs.RUNTIME.ensure(), base.layer(), base.python_environment().ensure())
    await tasks.gather(*node, *map(_prepare_addon, requests))


async def _set_up_cluster(layout: Layout) -> None:
    """Take a newly launched node to a cluster that is known to work."""
    kubectl, probes, images = Kubectl(layout), Probes.for_sandbox(layout), ImageStore(layout)

    async def import_stock_images() -> None:
        await tasks.wait_until(images.is_open, "containerd")
        await images.import_stand_ins(base.stock_images())

    await tasks.gather(import_stock_images(), _wait_for_admission(kubectl, probes))
    await _test_pod_network(kubectl, probes)


async def _wait_for_admission(kubectl: Kubectl, probes: Probes) -> None:
    async def node_takes_pods() -> bool:
        node = await probes.get(f"/api/v1/nodes/{NODE_NAME}")
        return bool(node) and not node["spec"].get("taints")

    async def pull_policy_is_rewritten() -> bool:
        container = {"name": "trial", "image": "busybox", "imagePullPolicy": "Always"}
        pod, _ = await probes.dry_run(POD, "kube-system", {"containers": [container]})
        return bool(pod) and pod["spec"]["containers"][0]["imagePullPolicy"] != "Always"

    await tasks.wait_until(lambda: probes.get(_SYSTEM), "the API server")
    await kubectl.apply(_manifest("defaults.yaml"))
    await tasks.wait_until(node_takes_pods, "the node to be ready")
    await tasks.wait_until(pull_policy_is_rewritten, "pods to be admitted")


async def _test_pod_network(kubectl: Kubectl, probes: Probes) -> None:
    async def client_succeeded() -> bool:
        client = await probes.get(f"{_SYSTEM}/pods/self-test-client")
        return bool(client.get("status", {}).get("phase") == "Succeeded")

    self_test = _manifest("self-test.yaml")
    await kubectl.apply(self_test)
    try:
        await tasks.wait_until(client_succeeded, "one pod to reach another through a Service")
    except SetupError as error:
        raise SetupError(
            f"{error}\n{await probes.warnings('kube-system')}\n"
            "The kernel must be able to load its overlay, veth and nf_tables modules."
        ) from None
    await kubectl.delete(self_test, "--wait=false")


def _manifest(name: str) -> list[Object]:
    return [each.value for each in yamlfile.read(Path(__file__).parent / "manifests" / name)]
