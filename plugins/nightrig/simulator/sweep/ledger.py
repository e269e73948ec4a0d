"""The ledger of a sweep: the policies and seeds that DAG runs have added to its tables and report in storage.

Each addition is a file of its own, and the tables are always rebuilt from all of them. So no lock is needed, which
object stores would not offer.
"""

import hashlib
import json
from collections.abc import Sequence

import fsspec

from nightrig.errors import SetupError
from nightrig.simulator import files
from nightrig.simulator.sweep import layout, report, runs
from nightrig.simulator.sweep.definition import Case, Sweep

_FORMAT = 1


def folder(sweep: Sweep) -> str:
    return layout.folder(sweep.name)


def add(sweep: Sweep, cases: Sequence[Case]) -> None:
    policies, seeds = sorted({case.policy for case in cases}), sorted({case.seed for case in cases})
    content = json.dumps({"format": _FORMAT, "policies": policies, "seeds": seeds}).encode()
    files.write(f"{folder(sweep)}/ledger", {f"{hashlib.sha256(content).hexdigest()[:16]}.json": content})


def publish(sweep: Sweep) -> report.Results:
    """Write the tables and the report for all runs in the ledger, and first compute those that are not stored."""
    results: report.Results = {}
    # Read the ledger again after writing, so that a slow writer cannot drop the rows of a quicker one.
    while (cases := _cases(sweep)) != sorted(results):
        results = {run.case: run.outcome for run in runs.Runner(sweep, cases).run()}
        files.write(folder(sweep), report.render(sweep, results))
    return results


def _cases(sweep: Sweep) -> list[Case]:
    """Return the runs in the ledger, without the policies that the sweep file no longer has."""
    filesystem, path = fsspec.url_to_fs(f"{folder(sweep)}/ledger")
    filesystem.invalidate_cache(path)
    pairs: set[tuple[str, int]] = set()
    for name in filesystem.ls(path, detail=False):
        if name.endswith(".json"):
            pairs |= _pairs(filesystem.cat_file(name), name)
    return sorted(Case(workload, *pair) for workload in sweep.traces for pair in pairs if pair[0] in sweep.policies)


def _pairs(content: bytes, name: str) -> set[tuple[str, int]]:
    try:
        entry = json.loads(content)
        if entry["format"] != _FORMAT:
            raise SetupError(f"{name}: another version of nightrig wrote it; upgrade, or remove it")
        return {(str(policy), int(seed)) for policy in entry["policies"] for seed in entry["seeds"]}
    except (ValueError, KeyError, TypeError):
        raise SetupError(f"{name}: it is damaged; remove it, and repeat the DAG run that added it") from None
