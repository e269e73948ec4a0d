"""Read the params of `simulator_sweep`, and refuse a wrong one in plain words."""

import contextlib
import datetime
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from nightrig import paths
from nightrig.errors import SetupError, did_you_mean
from nightrig.settings import Settings
from nightrig.simulator.sweep import definition
from nightrig.simulator.sweep.definition import Case, Sweep
from nightrig.simulator.sweep.policies import find_policy
from nightrig.simulator.sweep.replays.definition import ReplayCase, ReplaySweep
from nightrig.simulator.sweep.seeds import parse_seeds

_FIRST_SEED = 42


def read(
    params: Mapping[str, Any], nightly_seeds: Sequence[int]
) -> tuple[Sweep | ReplaySweep, Sequence[Case | ReplayCase]]:
    """Return the sweep and its runs. Params only name policies, so that they cannot make a task run other code."""
    with _errors_naming("sweep"):
        file = _sweep_file(params["sweep"].strip())
    sweep = definition.read(file)
    with _errors_naming("policies"):
        policies = [find_policy(name, sweep.policies.values()) for name in _entries(params["policies"])]
    with _errors_naming("seeds"):
        seeds = nightly_seeds or parse_seeds(",".join(_entries(params["seeds"])))
        return sweep, sweep.cases([each.label for each in policies], seeds)


def seed_of_night(day: datetime.date, first_day: datetime.date) -> int:
    """Return a night's seed. It counts calendar days, so summer time skips none."""
    if day < first_day:
        raise SetupError(
            f"{day} is before the first night, {first_day}, so it has no seed. Start the backfill on {first_day} or "
            "later. For other seeds, trigger a run with the param seeds."
        )
    return _FIRST_SEED + (day - first_day).days


def _sweep_file(name: str) -> Path:
    bundled = paths.include() / "sweeps"
    file = name if PurePath(name).suffix.lower() in (".yaml", ".yml") else f"{name}.yaml"
    folders = (*Settings().folders, bundled)
    if "/" in name or any(os.path.exists(each / file) for each in folders):  # noqa: PTH110 (Path.exists may raise)
        return paths.user_file(file, bundled)
    known = sorted(each.stem for each in bundled.glob("*.yaml"))
    choices = f"The bundled sweeps are {', '.join(known)}."
    if not name:
        raise SetupError(f"it is empty; name a sweep. {choices}")
    raise SetupError(
        f"there is no sweep {name!r:.100}.{did_you_mean(name.lower(), known)} {choices} "
        f"For a sweep of your own, put {file:.100} in a folder that NIGHTRIG_FOLDERS lists."
    )


def _entries(value: object) -> list[str]:
    """Return the items of a list, or of a text with commas or lines."""
    # Airflow's form sends a list that is not valid JSON as text.
    if isinstance(value, str) and value.lstrip().startswith("["):
        raise SetupError(
            f"{value.strip()!r:.100} cannot be read as a list; put a comma between its entries, and leave out the "
            "brackets and quotes"
        )
    items = value if isinstance(value, list) else re.split(r"[,;\n]", "" if value is None else str(value))
    return [text for item in items if (text := str(item).strip())]


@contextlib.contextmanager
def _errors_naming(param: str) -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        stop = "" if str(error).endswith(".") else "."
        raise SetupError(f"The param {param}: {error}{stop}") from None
