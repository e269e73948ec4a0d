"""Real operators, built from their Go modules and run as pods from their own manifests.

Each add-on is a package in this folder that defines `ADDON`, an `Addon`. `registry` finds it there.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nightrig import yamlfile
from nightrig.kube.api.kinds import Kind
from nightrig.sandbox.images.archive import Image, Link
from nightrig.sandbox.packages import cache, conda


@dataclass(frozen=True)
class Build:
    """An add-on's programs, at one version."""

    tag: str
    folder: Path

    def image(self, repository: str, program: str, user: str = "") -> Image:
        """Return an image that runs one of the programs. `program` is its path in the image."""
        link = Link(cache.seen_from(cache.IN_CONTAINERS, self.folder / Path(program).name))
        return Image((f"{repository}:{self.tag}",), files={program: link}, entrypoint=(program,), user=user)


@dataclass(frozen=True)
class Sample:
    """An object to send to the add-on's webhooks in a dry run. They work if they either admit or deny it."""

    kind: Kind
    spec: dict[str, Any]
    namespace: str = "default"


@dataclass(frozen=True)
class Upstream:
    """How the operator's makers install it, from public images."""

    manifests: str  # Within the module: a file, or a folder for kustomize.
    image: str  # The controller's, without a tag.
    is_tagged_on_release: bool = False  # The module's manifests say `latest`, and releasing puts the version there.
    conflicting_kinds: tuple[str, ...] = ()  # Those of another generation of the operator, which does the same work.
    staging_image: str = ""  # What the module's manifests name in place of `image`, if anything.
    left_out: str = ""  # Within the module: a kustomization with which `manifests` installs a required add-on.


@dataclass(frozen=True)
class Incompatibility:
    """Versions of add-ons that do not work together. With all of them on the sandbox, a check is a known failure."""

    versions: Mapping[str, str]
    scenario: str
    check: str
    subject: str
    reason: str


@dataclass(frozen=True)
class Addon:
    """How to build an operator, install it and see that it is ready."""

    name: str
    kinds: tuple[str, ...]
    module: str
    default_version: str
    programs: Mapping[str, str]  # Each program's package within the module; `.` for its root.
    build_cost: str
    environments: tuple[conda.Environment, ...]
    images: Callable[[Build], list[Image]]  # The operator's own images, and stand-ins for its workloads' images.
    # A kustomize overlay. In it, `upstream` is the module's source and `${tag}` is the tag of the built images.
    overlay: Path
    upstream: Upstream
    namespace: str
    # It is ready when its Deployments are available and whichever of these it has are satisfied.
    lease: str | None = None
    sample: Sample | None = None
    # A Secret that the controller fills itself and then waits to see in its own volume.
    certificate_secret: str | None = None
    # `service:port` of a part that its manifests call ready before it listens.
    slow_service: str | None = None
    # Deployments that no scenario uses, and that are not waited for.
    unused_deployments: tuple[str, ...] = ()
    # Grants what the default version's own role lacks. Any other version, and a checkout, is tested as it is.
    extra_permission: Path | None = None
    # Add-ons that it cannot work without. Asking for it brings them too, and it is installed after them.
    requires: tuple[str, ...] = ()
    # Add-ons whose kinds it looks for as it starts. It is installed after them, and restarted if one comes later.
    integrates_with: tuple[str, ...] = ()
    incompatibilities: tuple[Incompatibility, ...] = ()
    is_default: bool = False  # Whether `nightrig up` installs it unasked.
    position: int = 100  # Add-ons are listed and built in this order, and then by name.

    def extra_objects(self, version: str) -> list[dict[str, Any]]:
        """Return the objects to install besides the operator's own manifests."""
        file = self.extra_permission if version == self.default_version else None
        return [each.value for each in yamlfile.read(file)] if file else []
