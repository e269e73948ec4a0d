"""The add-ons that exist, and how users ask for them."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from nightrig.errors import SetupError
from nightrig.sandbox.addons import appwrapper, katib, kueue, mpi_operator
from nightrig.sandbox.addons.model import Addon

ADDONS = {addon.name: addon for addon in (mpi_operator.ADDON, katib.ADDON, appwrapper.ADDON, kueue.ADDON)}
DEFAULT_ADDONS = [name for name, addon in ADDONS.items() if addon.is_default]

_VERSION = re.compile(r"v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?")


@dataclass(frozen=True)
class AddonRequest:
    """With neither a version nor a checkout, it is met by whatever is installed, or else by the default version."""

    name: str
    version: str | None = None
    checkout: Path | None = None

    def __str__(self) -> str:
        if self.checkout:
            return f"{self.name}={self.checkout}"
        return f"{self.name}@{self.version}" if self.version else self.name


def parse_addon(text: str) -> AddonRequest:
    """Read `NAME`, `NAME@VERSION` or `NAME=PATH`."""
    name, *rest = re.split(r"([@=])", text, maxsplit=1)
    addon = find(name)
    if not rest:
        return AddonRequest(name)
    sign, value = rest
    if sign == "=":
        return AddonRequest(name, checkout=_checkout(addon, value))
    version = value if value.startswith("v") else f"v{value}"
    if not _VERSION.fullmatch(version):
        raise SetupError(
            f"{value!r} is not a release of {name}. Write one like {name}@{addon.default_version}, "
            f"or build a checkout with {name}=PATH."
        )
    return AddonRequest(name, version=version)


def addons_serving(kinds: Iterable[str]) -> list[AddonRequest]:
    """The add-ons that bring any of these kinds, each written `Kind.group`."""
    wanted = set(kinds)
    return [AddonRequest(addon.name) for addon in ADDONS.values() if wanted.intersection(addon.kinds)]


def find(name: str) -> Addon:
    if name in ADDONS:
        return ADDONS[name]
    similar = [known for known in ADDONS if name and name.lower() in known] or difflib.get_close_matches(name, ADDONS)
    guess = f" Did you mean {similar[0]}?" if similar else ""
    raise SetupError(f"there is no add-on {name!r}.{guess} The add-ons are {', '.join(ADDONS)}.")


def one_each(requests: Iterable[AddonRequest]) -> list[AddonRequest]:
    """Merge requests for the same add-on. A version or a checkout wins over a bare name."""
    chosen: dict[str, AddonRequest] = {}
    for request in requests:
        bare = AddonRequest(find(request.name).name)
        earlier = chosen.get(request.name, bare)
        if earlier == bare:
            chosen[request.name] = request
        elif request not in (bare, earlier):
            raise SetupError(f"a cluster can run only one of {earlier} and {request}. Ask for one of them.")
    return list(chosen.values())


def _checkout(addon: Addon, text: str) -> Path:
    folder = Path(text).expanduser().resolve()
    cure = f"Give the top folder of a clone of {addon.module}."
    if not text or not (folder / "go.mod").is_file():
        raise SetupError(f"{addon.name}={text}: there is no go.mod in that folder. {cure}")
    for package in addon.programs.values():
        if not (folder / package).is_dir():
            raise SetupError(f"{addon.name}={text}: that folder has no {package}. {cure}")
    return folder
