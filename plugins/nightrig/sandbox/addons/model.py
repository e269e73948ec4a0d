"""What an add-on consists of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nightrig import yamlfile
from nightrig.sandbox.images.archive import Image, Link
from nightrig.sandbox.packages import cache, conda


@dataclass(frozen=True)
class Build:
    """An add-on's programs, at one version."""

    tag: str
    folder: Path

    def link_to(self, program: str) -> Link:
        return Link(cache.seen_from(cache.IN_CONTAINERS, self.folder / program))


@dataclass(frozen=True)
class Sample:
    """An object for the add-on's webhooks to judge. Their refusal shows that they work as well as their consent."""

    path: str
    body: dict[str, Any]


@dataclass(frozen=True)
class Public:
    """How its makers install it, from public images."""

    manifests: str  # Within the module: a file, or a folder for kustomize.
    image: str  # The controller's, without a tag.
    is_tagged_on_release: bool = False  # The module's manifests say `latest`, and releasing puts the version there.
    rivals: tuple[str, ...] = ()  # Kinds of another generation of it, which would contend for the same work.
    staging_image: str = ""  # What the module's manifests name in place of `image`, if anything.


@dataclass(frozen=True)
class Addon:
    name: str
    kinds: tuple[str, ...]
    module: str
    default_version: str
    programs: Mapping[str, str]  # Each program's package within the module.
    build_cost: str
    environments: tuple[conda.Environment, ...]
    images: Callable[[Build], list[Image]]
    # A kustomize overlay. In it, `upstream` is the module's source and `${tag}` is the tag of the built images.
    overlay: Path
    public: Public
    namespace: str
    # It is ready when its Deployments are available and whichever of these it has are satisfied.
    lease: str | None = None
    sample: Sample | None = None
    # A Secret that the controller fills itself and then waits to see in its own volume.
    certificate_secret: str | None = None
    # `service:port` of a part that its manifests call ready before it listens.
    late_listener: str | None = None
    # Deployments that no scenario uses, and that are not waited for.
    unused: tuple[str, ...] = ()
    # Grants what the default version's own role lacks. Any other version, and a checkout, is tested as it is.
    missing_permission: Path | None = None
    # Add-ons whose kinds it looks for as it starts. It is installed after them, and restarted if one comes later.
    integrates_with: tuple[str, ...] = ()
    is_default: bool = True  # Whether `nightrig up` installs it unasked.

    def additions(self, version: str) -> list[dict[str, Any]]:
        file = self.missing_permission if version == self.default_version else None
        return [each.value for each in yamlfile.read(file)] if file else []
