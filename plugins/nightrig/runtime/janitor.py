"""Which runs' leftovers the janitor may remove, and how it reports them."""

import datetime
from collections.abc import Callable, Mapping, Sequence

from nightrig.kube import objects
from nightrig.kube.leftovers import RunLeftovers, Stage
from nightrig.reports.exhibits import Table

CHECKS = {"J1": "What expired runs have left is removed"}

_MAX_ROWS = 200
_MAX_NAMES = 6


def reasons_to_spare(
    found: Sequence[RunLeftovers], deployment: str, now: float, is_running: Callable[[RunLeftovers], bool]
) -> list[str]:
    """Return for each run why it stays, or an empty string if it may be removed."""

    def own_reason(run: RunLeftovers) -> str:
        if run.deployment != deployment:
            return f"it belongs to the deployment {run.deployment}"
        if run.expires > now:
            return "it has not expired"
        return "it is still running" if is_running(run) else ""

    reasons = [own_reason(each) for each in found]
    # Someone may have named a kept namespace for another run.
    in_use = {objects.namespace(obj) for each, why in zip(found, reasons, strict=True) if why for obj in each.objects}
    return [
        why
        or (
            "another run uses its namespace"
            if in_use.intersection(map(objects.name, Stage.NAMESPACES.select(each.objects)))
            else ""
        )
        for each, why in zip(found, reasons, strict=True)
    ]


def names(run: RunLeftovers) -> str:
    made = [*Stage.NAMESPACES.select(run.objects), *(each for each in run.objects if not objects.owners(each))]
    titles = list(dict.fromkeys(map(objects.title, made or run.objects)))
    rest = f" and {len(titles) - _MAX_NAMES} more" if len(titles) > _MAX_NAMES else ""
    return ", ".join(titles[:_MAX_NAMES]) + rest


def table(found: Sequence[RunLeftovers], outcomes: Mapping[str, str]) -> Table:
    """Return the report's table. `outcomes` are keyed by `RunLeftovers.id`."""
    rows = [[each.dag, each.run[1] or each.key, _when(each.expires), names(each), outcomes[each.id]] for each in found]
    note = f"Only {_MAX_ROWS} of {len(rows)} runs are shown." if len(rows) > _MAX_ROWS else ""
    columns = ["Scenario", "Run", "Expires", "Objects", "Outcome"]
    return Table(
        title="Runs with objects in the cluster", columns=columns, rows=[[*row] for row in rows[:_MAX_ROWS]], note=note
    )


def _when(expires: float) -> str:
    if expires == float("inf"):
        return "never"
    return f"{datetime.datetime.fromtimestamp(expires, datetime.UTC):%Y-%m-%d %H:%M} UTC"
