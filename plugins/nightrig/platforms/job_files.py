"""Read the files that a scenario's `jobs` param names: a user's jobs, and the objects that go with them."""

import itertools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from nightrig import paths
from nightrig.errors import SetupError
from nightrig.kube import manifests, objects
from nightrig.kube.manifests import Manifest, kustomize
from nightrig.kube.objects import Object

DNS_LABEL = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")

_MAX_JOBS = 100
_RENAMED_LENGTH = 45  # Leaves room for a number, and for what an operator appends to name its pods.


def read(
    text: str, kinds: Sequence[str], problems: Callable[[Object], Iterator[str]], reserved_names: Collection[str]
) -> tuple[list[Manifest], list[Manifest]]:
    """Return the jobs of these kinds under a path, each with a name of its own, and the other objects.

    :param problems: yields why a job could never run. The first refuses the files.
    """
    path = paths.user_file(text, paths.include() / "manifests")
    # File by file, since different files may use the same name.
    found = [(file, each) for file in _files(path) for each in manifests.load(file)]
    jobs = [(file, each) for file, each in found if each.body["kind"] in kinds]
    if not jobs:
        raise SetupError(f"{path} holds no {' or '.join(kinds)}. Give a file with one, or a folder of such files.")
    if len(jobs) > _MAX_JOBS:
        raise SetupError(f"{path} holds over {_MAX_JOBS} {'s and '.join(kinds)}s. Split them over several runs.")
    for _, each in jobs:
        if problem := next(problems(each.body), None):
            raise SetupError(f"{each.place}: {each.body['kind']}/{name_of(each.body)} {problem}")
    others = _deduplicated([each for _, each in found if each.body["kind"] not in (*kinds, "Namespace")])
    portable = [Manifest(_portable(each.body), each.place) for _, each in jobs]
    for each, name in zip(portable, _distinct_names(jobs, reserved_names), strict=True):
        each.body["metadata"]["name"] = name
    return portable, others


def name_of(body: Object) -> str:
    return str(body["metadata"].get("name") or body["metadata"]["generateName"].rstrip("-"))


def _files(path: Path) -> list[Path]:
    """Return the manifests at any depth. A kustomization's folder stands for all the files in it."""
    if not path.is_dir() or kustomize.is_kustomization(path):
        return [path]
    visible = [each for each in path.rglob("*") if not any(part[0] == "." for part in each.relative_to(path).parts)]
    built = {each for each in visible if kustomize.is_kustomization(each)}
    plain = [each for each in visible if each.suffix.lower() in (".yaml", ".yml", ".json") and each.is_file()]
    files = sorted(each for each in (*built, *plain) if built.isdisjoint(each.parents))
    for each in files:  # It may be a link to what a run may not read.
        paths.user_file(str(each), paths.include() / "manifests")
    return files


def _distinct_names(jobs: Sequence[tuple[Path, Manifest]], reserved_names: Collection[str]) -> list[str]:
    """Return a name for each job. It keeps its own if that is free, since it may spell out its host names."""
    wanted = [name_of(each.body) for _, each in jobs]
    given: list[str] = []
    for name, (file, _) in zip(wanted, jobs, strict=True):
        is_free = name not in (*reserved_names, *given)
        given.append(name if is_free else _another_name(name, file, {*reserved_names, *given, *wanted}))
    return given


def _another_name(name: str, file: Path, taken: Collection[str]) -> str:
    numbered = (f"{name[:_RENAMED_LENGTH]}-{number}" for number in itertools.count(2))
    candidates = itertools.chain([file.stem[:_RENAMED_LENGTH]], numbered)
    return next(each for each in candidates if DNS_LABEL.fullmatch(each) and each not in taken)


def _deduplicated(others: Sequence[Manifest]) -> list[Manifest]:
    kept: dict[tuple[str, str], Manifest] = {}
    for each in others:
        body = _portable(each.body)
        first = kept.setdefault((objects.group_kind(body), name_of(body)), Manifest(body, each.place))
        if first.body != body:
            raise SetupError(
                f"{each.place}: {objects.title(body)} differs from its namesake at {first.place}, "
                "and all jobs run in one namespace. Rename one, or run the files one at a time."
            )
    return list(kept.values())


def _portable(body: Object) -> Object:
    metadata = {key: value for key, value in body["metadata"].items() if key not in ("namespace", "ownerReferences")}
    return {key: value for key, value in body.items() if key != "status"} | {"metadata": metadata}
