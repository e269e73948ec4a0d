"""The ledger of a sweep: the policies and seeds that DAG runs have added to its tables and report in storage.

Each addition is a file of its own, and the tables are always rebuilt from all of them. So no lock is needed, which
object stores would not offer.
"""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import fsspec

from nightrig.errors import SetupError
from nightrig.simulator import files
from nightrig.simulator.sweep import kinds, layout
from nightrig.simulator.sweep.definition import Case, Sweep
from nightrig.simulator.sweep.replays.definition import ReplayCase, ReplaySweep

_FORMAT = 1


def folder(sweep: Sweep | ReplaySweep) -> str:
    return layout.folder(sweep.name)


def add(sweep: Sweep | ReplaySweep, cases: Sequence[Case | ReplayCase]) -> None:
    policies, seeds = sorted({case.policy for case in cases}), sorted({case.seed for case in cases})
    content = json.dumps({"format": _FORMAT, "kind": sweep.kind, "policies": policies, "seeds": seeds}).encode()
    files.write(f"{folder(sweep)}/ledger", {f"{hashlib.sha256(content).hexdigest()[:16]}.json": content})


def publish(sweep: Sweep | ReplaySweep) -> dict[Any, Any]:
    """Write the tables and the report for all runs in the ledger, and first compute those that are not stored."""
    kind, results = kinds.of(sweep), dict[Any, Any]()
    # Read the ledger again after writing, so that a slow writer cannot drop the rows of a quicker one.
    while (cases := _cases(sweep)) != sorted(results):
        results = {run.case: run.outcome for run in kind.runner(sweep, cases).run()}
        files.write(folder(sweep), kind.report.render(sweep, results))
    return results


def _cases(sweep: Sweep | ReplaySweep) -> Sequence[Case | ReplayCase]:
    """Return the runs in the ledger, without the policies that the sweep file no longer has."""
    filesystem, path = fsspec.url_to_fs(f"{folder(sweep)}/ledger")
    filesystem.invalidate_cache(path)
    pairs: set[tuple[str, int]] = set()
    for name in filesystem.ls(path, detail=False):
        if name.endswith(".json"):
            pairs |= _pairs(filesystem.cat_file(name), name, sweep.kind)
    return sweep.cases_of(pair for pair in pairs if pair[0] in sweep.policies)


def _pairs(content: bytes, name: str, kind: str) -> set[tuple[str, int]]:
    try:
        entry = json.loads(content)
        if entry["format"] != _FORMAT:
            raise SetupError(f"{name}: another version of nightrig wrote it; upgrade, or remove it")
        if entry.get("kind", Sweep.kind) != kind:  # The sweep file has changed from one kind to the other.
            return set()
        return {(str(policy), int(seed)) for policy in entry["policies"] for seed in entry["seeds"]}
    except (ValueError, KeyError, TypeError):
        raise SetupError(f"{name}: it is damaged; remove it, and repeat the DAG run that added it") from None
