"""A sweep's report: the ranking, why pods failed, and each trace's curves."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from nightrig.reports import html
from nightrig.reports.exhibits import Exhibit, Mark, Plot, Series, Table, Text
from nightrig.simulator.engine.records import FAILURES, Array
from nightrig.simulator.sweep import ranking, tables
from nightrig.simulator.sweep.definition import Case, Sweep
from nightrig.simulator.sweep.outcomes import KINDS, Outcome

PAGE = "report.html"
Results = Mapping[Case, Outcome]


def render(sweep: Sweep, results: Results) -> dict[str, bytes]:
    """The tables and the page, by file name."""
    page = html.render_page(f"Sweep: {sweep.name}", describe(sweep, results), _exhibits(sweep, results))
    return tables.render(results, sweep.tune) | {PAGE: page.encode()}


def describe(sweep: Sweep, results: Results) -> str:
    traces, policies, seeds = (len(set(column)) for column in zip(*results, strict=True))
    return (
        f"{_count(len(results), 'run')} of {_count(traces, 'trace')}, {_count(policies, 'policy', 'policies')} and "
        f"{_count(seeds, 'seed')}, on {next(iter(results.values())).gpus:,} GPUs"
    )


def digest(sweep: Sweep, results: Results) -> list[Exhibit]:
    """The top of the report. Its size does not grow with the traces or the seeds."""
    workload, runs = next(iter(_by_workload(sweep, results).items()))
    allocation, _ = _plots(workload, runs, _order(sweep, results))
    return [*_synthetic_notice(sweep), *headline_tables(sweep, results), allocation]


def _exhibits(sweep: Sweep, results: Results) -> list[Exhibit]:
    order, by_trace = _order(sweep, results), _by_workload(sweep, results)
    plots = [_plots(workload, runs, order) for workload, runs in by_trace.items()]
    shown: list[Exhibit] = [*_synthetic_notice(sweep), *headline_tables(sweep, results), *plots[0]]
    if len(by_trace) > 1:
        shown.append(_by_trace(sweep, by_trace, order))
    shown += [
        _failures("Why pods failed", FAILURES, lambda run: run.failed_by_reason, results, order, _REASONS_NOTE),
        _failures("Which pods failed", KINDS, lambda run: run.failed_by_kind, results, order, "Mean pods per run."),
    ]
    return shown + [plot for pair in plots[1:] for plot in pair]


def _by_workload(sweep: Sweep, results: Results) -> dict[str, dict[Case, Outcome]]:
    grouped: dict[str, dict[Case, Outcome]] = {workload: {} for workload in sweep.traces}
    for case, outcome in results.items():
        grouped[case.workload][case] = outcome
    return grouped


def _order(sweep: Sweep, results: Results) -> list[str]:
    return [standing.policy for standing in _rank(sweep, results)]


def headline_tables(sweep: Sweep, results: Results) -> list[Table]:
    """The ranking, and how each of the user's own policies compares with the others."""
    standings, gpus = _rank(sweep, results), next(iter(results.values())).gpus
    own = [each for each in standings if sweep.policies[each.policy].file and len(standings) > 1]
    return [_ranking(sweep, standings, gpus), *(_against_the_others(each, standings) for each in own)]


def _ranking(sweep: Sweep, standings: Sequence[ranking.Standing], gpus: int) -> Table:
    captured = sweep.allocated_gpus
    baseline = gpus * standings[-1].allocation.mean / 100 if captured is None else captured
    rows: list[list[str | int | float]] = [
        [
            *(place, each.policy, str(each.allocation), str(standings[0].lead_over(each) or "-")),
            *(f"{gpus * each.allocation.mean / 100 - baseline:+z,.1f}", len(each.by_seed)),
        ]
        for place, each in enumerate(standings, 1)
    ]
    more = f"More GPUs than {'the last' if captured is None else 'captured'}"
    note = (
        "Means over traces and seeds, with 95% confidence intervals across seeds (one seed gives none). "
        "The distance to the best is paired by seed; where it is smaller than its margin, the order is not settled."
    )
    if captured is not None:
        note += f" The cluster had {captured:g} GPUs allocated when it was captured."
        note += " These runs change its demand, so not all of the difference is the policy's." * bool(sweep.tune)
    return Table(
        title=f"Ranking at {sweep.tune:.0%} load" if sweep.tune else "Ranking at each trace's full load",
        columns=["Rank", "Policy", "GPUs allocated, %", "Points behind the best", more, "Seeds"],
        rows=rows,
        highlight=0,
        note=note,
    )


def _against_the_others(own: ranking.Standing, standings: Sequence[ranking.Standing]) -> Table:
    rows: list[list[str | int | float]] = []
    for other in standings:
        if lead := own.lead_over(other):
            settled = lead.margin is not None and abs(lead.mean) > lead.margin
            rows.append(
                [other.policy, f"{lead:+}", ("better" if lead.mean > 0 else "worse") if settled else "not settled"]
            )
    return Table(
        title=f"{own.policy} against the others",
        columns=["Against", "Lead, points", "Verdict"],
        rows=rows,
        note="Differences in allocation, paired by seed, with 95% confidence intervals.",
    )


_REASONS_NOTE = (
    "Mean pods per run. The reason is the furthest that any node got through the filters for model, GPUs, CPU and "
    "memory, so 'too little CPU' means that the GPUs were there. Above 100% load some pods must fail."
)


def _rank(sweep: Sweep, results: Results) -> list[ranking.Standing]:
    return ranking.rank({case: outcome.allocation_at(sweep.tune) for case, outcome in results.items()})


def _synthetic_notice(sweep: Sweep) -> list[Text]:
    names = ", ".join(sweep.synthetic)
    text = (
        f"This sweep uses synthetic data, made by a seeded generator: {names}. It says nothing about a real cluster. "
        "For the paper's production traces run `nightrig traces fetch openb`, then the sweep `paper`."
    )
    return [Text(title="Synthetic data", text=text)] if names else []


def _by_trace(sweep: Sweep, by_trace: Mapping[str, Results], order: Sequence[str]) -> Table:
    rows: list[list[str | int | float]] = []
    for workload, runs in by_trace.items():
        allocation = {standing.policy: str(standing.allocation) for standing in _rank(sweep, runs)}
        rows.append([workload, *(allocation[policy] for policy in order)])
    return Table(title="GPUs allocated on each trace, %", columns=["Trace", *order], rows=rows)


def _failures(
    title: str,
    groups: Sequence[str],
    counts: Callable[[Outcome], Mapping[str, int]],
    results: Results,
    order: Sequence[str],
    note: str,
) -> Table:
    seen = [group for group in groups if any(counts(outcome).get(group) for outcome in results.values())]
    rows: list[list[str | int | float]] = []
    for policy in order:
        runs = [outcome for case, outcome in results.items() if case.policy == policy]
        means = [statistics.fmean(counts(run).get(group, 0) for run in runs) for group in seen]
        rows.append(
            [policy, *(f"{mean:,.1f}" for mean in (statistics.fmean(run.pods for run in runs), sum(means), *means))]
        )
    columns = ["Policy", "Pods", "Failed", *(group[0].upper() + group[1:] for group in seen)]
    return Table(title=title, columns=columns, rows=rows, note=note)


def _plots(workload: str, runs: Results, order: Sequence[str]) -> list[Plot]:
    width = max(outcome.curves.shape[1] - 1 for outcome in runs.values())
    padded: dict[str, list[Array]] = defaultdict(list)
    for case, outcome in runs.items():
        reached = outcome.curves[:, :-1]
        padded[case.policy].append(np.pad(reached, ((0, 0), (0, width - reached.shape[1])), constant_values=np.nan))
    stacks = {policy: np.stack(padded[policy], axis=1) for policy in order}  # Curve, seed, load.
    # Until the best policy falls short of the load there is little to see, and it would flatten the rest.
    falls_short = np.fmax.reduce(stacks[order[0]][0]) < np.arange(width) - 1
    start = max(0, int(falls_short.argmax()) - 8) // 10 * 10

    def plot(title: str, y_label: str, curve: int, first: int, note: str) -> Plot:
        return Plot(
            title=f"{title}: {workload}",
            x_label="Load: GPU demand that has arrived, % of the cluster",
            y_label=y_label,
            series=[_series(policy, stack[curve], first) for policy, stack in stacks.items()],
            marks=[Mark(x=100, label="capacity")] if width > 100 else [],
            note=f"Lines are means over seeds, and bands span the lowest to the highest seed. {note}",
        )

    return [
        plot("Allocation", "GPUs allocated, %", 0, start, "The tables have the lower loads." if start else ""),
        plot("Fragmentation", "Fragmented GPUs, % of the cluster", 1, 0, "Free GPU that a typical pod cannot use."),
    ]


def _series(policy: str, by_seed: Array, first: int) -> Series:
    """Only loads that every seed reached, or a mean would jump where one drops out."""
    known = ~np.isnan(by_seed)
    loads = np.flatnonzero(known.all(axis=0) if known.all(axis=0).any() else known.any(axis=0))
    loads = loads[loads >= first]
    y, low, high = (
        reduce(by_seed[:, loads], axis=0).round(2).tolist() for reduce in (np.nanmean, np.nanmin, np.nanmax)
    )
    return Series(
        name=policy, x=loads.astype(float).tolist(), y=y, **({"low": low, "high": high} if len(by_seed) > 1 else {})
    )


def _count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"
