"""The name under which a site has an image."""

import re

from nightrig.profiles.model import HUB, Settings


def at_site(image: str, settings: Settings) -> str:
    """An override of that very image, else of its repository, else the mirror of its registry."""
    if image.startswith("${"):  # Katib fills it in for each trial.
        return image
    repository, version = _parts(image)
    overrides = {_parts(name): other for name, other in settings.images.items()}
    if exact := overrides.get((repository, version or ":latest")):
        return exact
    if other := overrides.get((repository, "")):
        return other if _parts(other)[1] else other + version
    registry, _, path = repository.partition("/")
    mirrors = settings.registry_mirror
    if any(image.startswith(f"{each}/") for each in mirrors.values()):
        return image
    mirror = mirrors.get(registry) or mirrors.get("*")
    return f"{mirror}/{path}{version}" if mirror else image


def _parts(image: str) -> tuple[str, str]:
    """`python:3` is `docker.io/library/python` and `:3`."""
    version = re.search(r"(:[^:/@]*)?(@.*)?$", image)
    name = image[: version.start()] if version else image
    first, slash, rest = name.partition("/")
    if not (slash and (re.search(r"[.:]", first) or first == "localhost")):
        first, rest = HUB, name
    if first in (HUB, f"index.{HUB}"):
        first, rest = HUB, rest if "/" in rest else f"library/{rest}"
    return f"{first}/{rest}", image[len(name) :]
