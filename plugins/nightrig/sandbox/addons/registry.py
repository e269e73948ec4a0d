"""Find the add-ons, and parse users' requests for them."""

import datetime
import difflib
import graphlib
import importlib
import pkgutil
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType

from nightrig.errors import SetupError
from nightrig.reports.record import KnownFailure
from nightrig.sandbox import addons
from nightrig.sandbox.addons import Addon


def _discover() -> list[Addon]:
    packages = [each.name for each in pkgutil.iter_modules(addons.__path__) if each.ispkg]
    found = [importlib.import_module(f"{addons.__name__}.{name}").ADDON for name in packages]
    return sorted(found, key=lambda addon: (addon.position, addon.name))


ADDONS = MappingProxyType({addon.name: addon for addon in _discover()})
DEFAULT_ADDONS = tuple(name for name, addon in ADDONS.items() if addon.is_default)

_VERSION = re.compile(r"v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?")


@dataclass(frozen=True)
class AddonRequest:
    """An add-on to install. Without a version or a checkout, the installed version will do, or else the default."""

    name: str
    version: str | None = None
    checkout: Path | None = None
    is_implied: bool = field(default=False, compare=False)  # Nobody named it, but another add-on requires it.

    def __str__(self) -> str:
        if self.checkout:
            return f"{self.name}={self.checkout}"
        return f"{self.name}@{self.version}" if self.version else self.name


def parse_addon(text: str) -> AddonRequest:
    """Parse `NAME`, `NAME@VERSION` or `NAME=PATH`."""
    name, *rest = re.split(r"([@=])", text, maxsplit=1)
    addon = find(name)
    if not rest:
        return AddonRequest(name)
    sign, value = rest
    if sign == "=":
        return AddonRequest(name, checkout=_parse_checkout(addon, value))
    version = value if value.startswith("v") else f"v{value}"
    if not _VERSION.fullmatch(version):
        raise SetupError(
            f"{value!r} is not a release of {name}. Write one like {name}@{addon.default_version}, "
            f"or build a checkout with {name}=PATH."
        )
    return AddonRequest(name, version=version)


def addons_serving(kinds: Iterable[str]) -> list[AddonRequest]:
    """Return the add-ons that bring any of these kinds, each written `Kind.group`."""
    wanted = set(kinds)
    return [AddonRequest(addon.name) for addon in ADDONS.values() if wanted.intersection(addon.kinds)]


def find(name: str) -> Addon:
    if name in ADDONS:
        return ADDONS[name]
    similar = [known for known in ADDONS if name and name.lower() in known] or difflib.get_close_matches(name, ADDONS)
    guess = f" Did you mean {similar[0]}?" if similar else ""
    raise SetupError(f"there is no add-on {name!r}.{guess} The add-ons are {', '.join(ADDONS)}.")


def merge_requests(requests: Iterable[AddonRequest]) -> list[AddonRequest]:
    """Merge requests for the same add-on, and add the required ones. A version or a checkout wins over a bare name."""
    chosen: dict[str, AddonRequest] = {}
    for request in requests:
        bare = AddonRequest(find(request.name).name)
        earlier = chosen.get(request.name, bare)
        if earlier == bare:
            chosen[request.name] = request
        elif request not in (bare, earlier):
            raise SetupError(f"a cluster can run only one of {earlier} and {request}. Ask for one of them.")
    merged = list(chosen.values())
    for request in merged:  # The list grows, so a requirement's own requirements are added too.
        absent = [name for name in find(request.name).requires if all(each.name != name for each in merged)]
        merged += [AddonRequest(name, is_implied=True) for name in absent]
    return merged


def in_stages(requests: Sequence[AddonRequest]) -> list[list[AddonRequest]]:
    """Group requests into stages, so that each add-on comes after those that it requires or integrates with."""
    names = {each.name for each in requests}
    earlier = {name: names.intersection([*find(name).requires, *find(name).integrates_with]) for name in names}
    sorter = graphlib.TopologicalSorter(earlier)
    sorter.prepare()
    stages = []
    while ready := sorter.get_ready():
        stages.append([each for each in requests if each.name in ready])
        sorter.done(*ready)
    return stages


def known_failures(versions: Mapping[str, str]) -> list[KnownFailure]:
    """Return the failures to expect from add-ons of these versions. They never expire."""
    return [
        KnownFailure(
            scenario=each.scenario, check=each.check, subject=each.subject, reason=each.reason, until=datetime.date.max
        )
        for addon in ADDONS.values()
        for each in addon.incompatibilities
        if each.versions.items() <= versions.items()
    ]


def _parse_checkout(addon: Addon, text: str) -> Path:
    folder = Path(text).expanduser().resolve()
    fix = f"Give the top folder of a clone of {addon.module}."
    if not text or not (folder / "go.mod").is_file():
        raise SetupError(f"{addon.name}={text}: there is no go.mod in that folder. {fix}")
    for package in addon.programs.values():
        if not (folder / package).is_dir():
            raise SetupError(f"{addon.name}={text}: that folder has no {package}. {fix}")
    return folder
