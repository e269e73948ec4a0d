"""The clusters on which an upgrade is rehearsed: a sandbox of its own, or a user's throwaway cluster."""

import contextlib
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from nightrig import disk
from nightrig.errors import NightrigError, SetupError
from nightrig.kube import objects
from nightrig.kube.api import kubeconfig
from nightrig.kube.api.errors import ApiError
from nightrig.kube.objects import Object
from nightrig.sandbox import progress, tasks, throwaway, upstream_manifests
from nightrig.sandbox.addons import Addon, installing
from nightrig.sandbox.addons.registry import AddonRequest
from nightrig.sandbox.addons.upgrading import InPlace
from nightrig.sandbox.cluster import Sandbox
from nightrig.sandbox.images.store import ImageStore
from nightrig.sandbox.layout import Layout
from nightrig.sandbox.node import programs
from nightrig.sandbox.packages import golang, goproxy
from nightrig.settings import Settings

_FOLDER_PREFIX = "rehearsal-"
_OWNER_LOCK = "owner"
_CONNECT_SECONDS = 5


@dataclass(frozen=True)
class Release:
    """One version of the add-on, as it ships."""

    source: golang.Source
    objects: Sequence[Object]  # In the order in which to apply them.

    @property
    def images(self) -> list[str]:
        return list(dict.fromkeys(each["image"] for each in upstream_manifests.containers(self.objects)))


@dataclass(frozen=True)
class Running:
    """A cluster that is ready for the add-on."""

    kubeconfig: Path
    context: str
    apply: Callable[[Release], str]  # As `InPlace.apply`.


class OwnSandbox:
    """A new sandbox, beside the user's. It is deleted afterwards."""

    def __init__(self, addon: Addon) -> None:
        self._addon, self._runner = addon, tasks.Runner()

    def releases(self, requests: Sequence[AddonRequest]) -> list[Release]:
        """Fetch the versions, and raise a SetupError for all that can be known without building them."""
        tasks.timeout()
        sources = [self._runner.run(_fetch(each)) for each in requests]
        Sandbox(Settings().home / _FOLDER_PREFIX).check_machine()
        self._runner.run(programs.KUBERNETES.ensure())
        rendered = [self._runner.run(installing.render(self._addon, each, as_shipped=True)) for each in sources]
        return [_release(self._addon, *each) for each in zip(sources, rendered, strict=True)]

    @contextlib.contextmanager
    def start(self, releases: Sequence[Release], notes: list[str]) -> Iterator[Running]:
        addon, run = self._addon, self._runner.run
        builds = {each.source: run(installing.build(addon, each.source)) for each in releases}
        with _state_folder() as state:
            layout = Layout(state)
            Sandbox(state).up(map(AddonRequest, addon.requires))
            installation = InPlace(kubeconfig.open_cluster(layout.kubeconfig), addon, tasks.timeout())

            def apply(release: Release) -> str:
                run(ImageStore(layout).import_stand_ins(addon.images(builds[release.source])))
                try:
                    return run(installation.apply(release.objects))
                finally:
                    layout.new_kinds.touch()

            yield Running(layout.kubeconfig, "", apply)


class ThrowawayCluster:
    """A user's cluster that has no part of the add-on. It has none afterwards either."""

    def __init__(self, addon: Addon, path: Path, context: str) -> None:
        self._addon, self._path, self._context, self._runner = addon, path, context, tasks.Runner()
        self._cluster = kubeconfig.open_cluster(path, context)

    def releases(self, requests: Sequence[AddonRequest]) -> list[Release]:
        """Fetch the versions, and refuse a cluster on which they would change anything that is there."""
        addon = self._addon
        tasks.timeout()
        kubeconfig.check_connection(self._cluster.with_retry_seconds(_CONNECT_SECONDS))
        sources = [self._runner.run(_fetch(each)) for each in requests]
        rendered = {each: self._runner.run(upstream_manifests.render(addon, each)) for each in set(sources)}
        found = [_release(addon, each, rendered[each]) for each in sources]
        everything = [obj for each in found for obj in each.objects]
        try:
            self._refuse_any_copy(everything)
            throwaway.require_permissions(self._cluster, addon, everything, ("create", "patch", "delete"))
            shared = [each for each in everything if each["kind"] == "Namespace" and self._cluster.get_full([each])]
        except ApiError as error:
            raise SetupError(f"Cannot tell what the cluster has. {error.explained()}") from None
        return [Release(each.source, [obj for obj in each.objects if obj not in shared]) for each in found]

    @contextlib.contextmanager
    def start(self, releases: Sequence[Release], notes: list[str]) -> Iterator[Running]:
        """`notes` gets what is left on the cluster."""
        addon, run = self._addon, self._runner.run
        old, new = releases
        if old.source != new.source and old.images == new.images:
            notes.append(
                "Both versions' manifests name the same images, so only the manifests were compared. "
                "Load an image of the checkout into the cluster, and name it in its manifests."
            )
        if addon.requires:
            throwaway.install(
                self._path, self._context, [AddonRequest(each, is_implied=True) for each in addon.requires]
            )
            notes.append(f"{', '.join(addon.requires)}, which {addon.name} requires, stays on the cluster.")
        installation = InPlace(self._cluster, addon, tasks.timeout(throwaway.TIMEOUT_SECONDS))

        def apply(release: Release) -> str:
            marked = [throwaway.marked(each, addon, release.source.version) for each in release.objects]
            return run(installation.apply(marked))

        try:
            yield Running(self._path.resolve(), self._context, apply)
        finally:
            command = self._removal_command([obj for each in releases for obj in each.objects])
            notes.append(f"Parts of {addon.name} are left on the cluster. To remove them, run:\n{command}")
            try:
                with progress.step(f"removing {addon.name}", "Ctrl-C leaves it there", on="cluster"):
                    run(installation.remove())
                notes[-1] = f"{addon.name} has been removed from the cluster again."
            except NightrigError as error:
                notes[-1] = f"{error}\n{notes[-1]}"

    def _refuse_any_copy(self, wanted: Sequence[Object]) -> None:
        parts = throwaway.existing_parts(self._cluster, self._addon, wanted)
        if not parts.names:
            return
        removal = f", or first remove what nightrig installed there before:\n{self._removal_command(wanted)}"
        raise SetupError(
            f"A rehearsal never upgrades an operator that it did not install, and this cluster already has "
            f"{self._addon.name}, or parts of it: {parts}.\nNothing was changed. Drop --kubeconfig to rehearse on a "
            f"sandbox, or make a new cluster{removal if parts.our_version else '.'}"
        )

    def _removal_command(self, wanted: Sequence[Object]) -> str:
        return throwaway.removal_command(throwaway.kubectl_for(self._path, self._context), self._addon, wanted)


async def _fetch(request: AddonRequest) -> golang.Source:
    source = await installing.find_source(request)
    try:
        await goproxy.download(source)
    except SetupError as error:
        problem = str(error).splitlines()[0]
        raise SetupError(
            f"{problem}\nCheck that this release exists and that GOPROXY can be reached, or give a checkout's path."
        ) from None
    return source


def _release(addon: Addon, source: golang.Source, rendered: Sequence[Object]) -> Release:
    if not any(each["kind"] == "Deployment" and objects.namespace(each) == addon.namespace for each in rendered):
        raise SetupError(
            f"the manifests of {addon.name} {source.version} have no Deployment in the namespace {addon.namespace}, "
            f"as those of {addon.default_version} do. Choose a version closer to that one."
        )
    return Release(source, upstream_manifests.in_order(rendered))


@contextlib.contextmanager
def _state_folder() -> Iterator[Path]:
    """Yield a folder for a sandbox's state, and delete both afterwards. Also delete those of killed rehearsals."""
    home = Settings().home
    try:
        home.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=_FOLDER_PREFIX, dir=home))
    except OSError as error:
        raise SetupError(f"cannot use {home}: {error.strerror}. Set NIGHTRIG_HOME to a folder of yours.") from None
    with disk.lock(folder / _OWNER_LOCK):
        try:
            for other in (state.parent for state in home.glob(f"{_FOLDER_PREFIX}*/sandbox")):
                if (other / _OWNER_LOCK).exists() and not disk.is_locked(other / _OWNER_LOCK):
                    with contextlib.suppress(SetupError):  # Another rehearsal may be deleting it too.
                        _delete(other)
            yield folder / "sandbox"
        finally:
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # It takes a second, and must not be cut short.
            try:
                _delete(folder)
            finally:
                signal.signal(signal.SIGINT, handler)


def _delete(folder: Path) -> None:
    Sandbox(folder / "sandbox").down(purge=True)
    shutil.rmtree(folder, ignore_errors=True)
