"""A sweep's report: the ranking with confidence intervals, why pods failed, and each trace's curves."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from nightrig.plurals import count
from nightrig.reports import html
from nightrig.reports.exhibits import Exhibit, Link, Links, Mark, Plot, Series, Table, Text
from nightrig.simulator.engine.records import FAILURES, Array
from nightrig.simulator.sweep import deploying, layout, tables
from nightrig.simulator.sweep.definition import Case, Sweep
from nightrig.simulator.sweep.ranking import PolicyResult, rank
from nightrig.simulator.sweep.runs import KINDS, Outcome
from nightrig.simulator.sweep.seeds import format_seeds, name_seeds

Results = Mapping[Case, Outcome]
CONTENTS = "every trace's curves, and why pods failed"
_REASONS_NOTE = (
    "Mean pods per run. The reason is the furthest that any node got through the filters for model, GPUs, CPU and "
    "memory, so 'too little CPU' means that the GPUs were there. More than that one resource may be short: "
    "`nightrig simulate` names them all. Above 100% load some pods must fail."
)
_TABLE_CONTENTS = (
    "GPUs allocated, for each run and load",
    "fragmented GPUs, as a share of the cluster",
    "fragmented GPUs, as a share of the free ones",
    "all three curves, with a row for each run and load",
)


def render(sweep: Sweep, results: Results) -> dict[str, bytes]:
    """Return the tables and the page, by file name."""
    subtitle, exhibits = describe(sweep, results), _exhibits(sweep, results)
    page = html.render("page.html", title=f"Sweep: {sweep.name}", subtitle=subtitle, exhibits=exhibits)
    return tables.render(results, sweep.tune) | {layout.PAGE: page.encode()}


def describe(sweep: Sweep, results: Results) -> str:
    traces, policies = len({case.workload for case in results}), len({case.policy for case in results})
    seeds = {case.seed for case in results}
    return (
        f"{count(len(results), 'run')} of {count(traces, 'trace')}, {count(policies, 'policy', 'policies')} and "
        f"{count(len(seeds), 'seed')} ({format_seeds(seeds)}), on {next(iter(results.values())).gpus:,} GPUs"
    )


def table_links(folder: str) -> list[Link]:
    """Return links to the tables, given the URL of their folder."""
    return [
        Link(text=name, description=contents, href=f"{folder}/{name}")
        for name, contents in zip(layout.TABLES, _TABLE_CONTENTS, strict=True)
    ]


def excerpt(sweep: Sweep, results: Results) -> list[Exhibit]:
    """Return the top of the report. Its size does not grow with the traces or the seeds."""
    order, compared = _compared(sweep, results)
    workload, runs = next(iter(_by_workload(sweep, compared).items()))
    allocation, _ = _plots(workload, runs, order)
    return [*_synthetic_notice(sweep), *headline(sweep, results), allocation]


def _compared(sweep: Sweep, results: Results) -> tuple[list[str], Results]:
    """Return the ranked policies in order and the runs that rank them or, if none is ranked, everything."""
    everyone = _rank_results(sweep, results)
    seeds = {each.policy: each.by_seed for each in [each for each in everyone if each.is_ranked] or everyone}
    return list(seeds), {case: run for case, run in results.items() if case.seed in seeds.get(case.policy, ())}


def _exhibits(sweep: Sweep, results: Results) -> list[Exhibit]:
    order, compared = _compared(sweep, results)
    by_trace = _by_workload(sweep, compared)
    plots = [_plots(workload, runs, order) for workload, runs in by_trace.items()]
    downloads = Links(title="Download the tables", links=table_links("."))
    shown: list[Exhibit] = [*_synthetic_notice(sweep), *headline(sweep, results)]
    shown += [downloads, *plots[0]]
    if len(by_trace) > 1:
        shown.append(_traces_table(sweep, by_trace, order))
    shown.append(_failures_table("Why pods failed", FAILURES, "failed_by_reason", compared, order, _REASONS_NOTE))
    shown.append(_failures_table("Which pods failed", KINDS, "failed_by_kind", compared, order, "Mean pods per run."))
    return shown + [plot for pair in plots[1:] for plot in pair]


def _by_workload(sweep: Sweep, results: Results) -> dict[str, dict[Case, Outcome]]:
    grouped: dict[str, dict[Case, Outcome]] = {workload: {} for workload in sweep.traces}
    for case, outcome in results.items():
        grouped[case.workload][case] = outcome
    return grouped


def headline(sweep: Sweep, results: Results) -> list[Table | Text]:
    """Return what the terminal shows."""
    return [*_headline_tables(sweep, results), *deployment(sweep, results)]


def _headline_tables(sweep: Sweep, results: Results) -> list[Table]:
    """Return the ranking, and how each of the user's own policies compares with the others."""
    everyone = _rank_results(sweep, results)
    comparisons = [_comparison_table(each, everyone) for each in everyone if sweep.policies[each.policy].file]
    return [_ranking_table(sweep, everyone, results), *(table for table in comparisons if table.rows)]


def deployment(sweep: Sweep, results: Results) -> list[Text]:
    """Return what it takes to run the best policy on a cluster: a scheduler's configuration, or a plugin."""
    ranked = {each.policy: each for each in _rank_results(sweep, results) if each.is_ranked}

    def lag(policy: str) -> str:
        best, other = next(iter(ranked.values())), ranked[policy]
        tied = math.isclose(other.allocation.mean, best.allocation.mean)
        return "" if tied else f"{best.lead_over(other)} points behind"

    return deploying.advice([sweep.policies[label] for label in ranked], lag)


def _ranking_table(sweep: Sweep, everyone: Sequence[PolicyResult], results: Results) -> Table:
    captured, gpus = sweep.allocated_gpus, next(iter(results.values())).gpus
    ranked = [each for each in everyone if each.is_ranked]
    rows: list[list[str | int | float]] = []
    for place, each in enumerate(everyone, 1):
        behind = gain = "-"
        if each.is_ranked:
            baseline = gpus * ranked[-1].allocation.mean / 100 if captured is None else captured
            behind = str(ranked[0].lead_over(each) or "-")
            gain = f"{gpus * each.allocation.mean / 100 - baseline:+z,.1f}"
        rows.append(
            [place if each.is_ranked else "-", each.policy, str(each.allocation), behind, gain, len(each.by_seed)]
        )
    more = f"More GPUs than {'the last' if captured is None else 'captured'}"
    note = (
        f"{_seeds_note(everyone, results)} "
        "Means over traces and seeds, with 95% confidence intervals across seeds (one seed gives none). "
        "The distance to the best is paired by seed; where it is smaller than its margin, the order is not settled."
    )
    if captured is not None:
        note += f" The cluster had {captured:g} GPUs allocated when it was captured."
        if sweep.tune:
            note += " These runs change its demand, so not all of the difference is the policy's."
    return Table(
        title=f"Ranking at {sweep.tune:.0%} load" if sweep.tune else "Ranking at each trace's full load",
        columns=["Rank", "Policy", "GPUs allocated, %", "Points behind the best", more, "Seeds"],
        rows=rows,
        highlight=0 if ranked else None,
        note=note,
    )


def _seeds_note(everyone: Sequence[PolicyResult], results: Results) -> str:
    """Say which seeds the ranking uses, and which seeds and policies it leaves out."""
    ranked = {each.policy for each in everyone if each.is_ranked}
    apart = "; ".join(f"{each.policy} has {name_seeds(each.by_seed)}" for each in everyone if not each.is_ranked)
    if not ranked:
        return f"Nothing is ranked, since no two policies share a seed: {apart}. Run them on the same seeds."
    shared = everyone[0].by_seed
    note = f"Compared on {name_seeds(shared)}."
    if unshared := {case.seed for case in results if case.policy in ranked and case.seed not in shared}:
        note += f" Left out, since only some of the policies have run there: {name_seeds(unshared)}."
    if apart:
        note += f" Not ranked, for lack of a shared seed: {apart}."
    return note


def _comparison_table(own: PolicyResult, ranked: Sequence[PolicyResult]) -> Table:
    rows: list[list[str | int | float]] = []
    for other in ranked:
        if lead := own.lead_over(other):
            settled = lead.margin is not None and abs(lead.mean) > lead.margin
            verdict = "better" if lead.mean > 0 else "worse"
            rows.append([other.policy, f"{lead:+}", verdict if settled else "not settled"])
    return Table(
        title=f"{own.policy} against the others",
        columns=["Against", "Lead, points", "Verdict"],
        rows=rows,
        note="Differences in allocation, paired by seed, with 95% confidence intervals.",
    )


def _rank_results(sweep: Sweep, results: Results) -> list[PolicyResult]:
    return rank({case: outcome.allocation_at(sweep.tune) for case, outcome in results.items()})


def _synthetic_notice(sweep: Sweep) -> list[Text]:
    names = ", ".join(sweep.synthetic)
    text = (
        f"This sweep uses synthetic data, made by a seeded generator: {names}. It says nothing about a real cluster. "
        "For the paper's production traces run `nightrig traces fetch openb`, then the sweep `paper`."
    )
    return [Text(title="Synthetic data", text=text)] if names else []


def _traces_table(sweep: Sweep, by_trace: Mapping[str, Results], order: Sequence[str]) -> Table:
    rows: list[list[str | int | float]] = []
    for workload, runs in by_trace.items():
        allocation = {each.policy: str(each.allocation) for each in _rank_results(sweep, runs)}
        rows.append([workload, *(allocation[policy] for policy in order)])
    return Table(title="GPUs allocated on each trace, %", columns=["Trace", *order], rows=rows)


def _failures_table(
    title: str, groups: Sequence[str], field: str, results: Results, order: list[str], note: str
) -> Table:
    """Return each policy's mean number of failed pods by group. `field` is that of `Outcome` with the counts."""
    seen = [group for group in groups if any(getattr(run, field).get(group) for run in results.values())]
    rows: list[list[str | int | float]] = []
    for policy in order:
        runs = [outcome for case, outcome in results.items() if case.policy == policy]
        pods = statistics.fmean(run.pods for run in runs)
        means = [statistics.fmean(getattr(run, field).get(group, 0) for run in runs) for group in seen]
        rows.append([policy, *(f"{mean:,.1f}" for mean in (pods, sum(means), *means))])
    columns = ["Policy", "Pods", "Failed", *(group[0].upper() + group[1:] for group in seen)]
    return Table(title=title, columns=columns, rows=rows, note=note)


def _plots(workload: str, runs: Results, order: Sequence[str]) -> list[Plot]:
    width = max(outcome.curves.shape[1] - 1 for outcome in runs.values())
    padded: dict[str, list[Array]] = defaultdict(list)
    for case, outcome in runs.items():
        reached = outcome.curves[:, :-1]
        padded[case.policy].append(np.pad(reached, ((0, 0), (0, width - reached.shape[1])), constant_values=np.nan))
    stacks = {policy: np.stack(padded[policy], axis=1) for policy in order}  # Curve, seed, load.
    # Skip the loads that the best policy places in full: the lines agree there, and would flatten the rest.
    falls_short = np.fmax.reduce(stacks[order[0]][0]) < np.arange(width) - 1
    start = max(0, int(falls_short.argmax()) - 8) // 10 * 10
    seeds = name_seeds(case.seed for case in runs)

    def plot(title: str, y_label: str, curve: int, first: int, note: str) -> Plot:
        return Plot(
            title=f"{title}: {workload}",
            x_label="Load: GPU demand that has arrived, % of the cluster",
            y_label=y_label,
            series=[_series(policy, stack[curve], first) for policy, stack in stacks.items()],
            marks=[Mark(x=100, label="capacity")] if width > 100 else [],
            note=f"Lines are means over {seeds}, and bands span the lowest to the highest seed. {note}",
        )

    return [
        plot("Allocation", "GPUs allocated, %", 0, start, "The tables have the lower loads." if start else ""),
        plot("Fragmentation", "Fragmented GPUs, % of the cluster", 1, 0, "Free GPU that a typical pod cannot use."),
    ]


def _series(policy: str, by_seed: Array, first: int) -> Series:
    """Return a policy's line, over the loads that every seed reached: a mean would jump where a seed drops out."""
    known = ~np.isnan(by_seed)
    loads = np.flatnonzero(known.all(axis=0) if known.all(axis=0).any() else known.any(axis=0))
    loads = loads[loads >= first]
    y, low, high = (func(by_seed[:, loads], axis=0).round(2).tolist() for func in (np.nanmean, np.nanmin, np.nanmax))
    band = {"low": low, "high": high} if len(by_seed) > 1 else {}
    return Series(name=policy, x=loads.astype(float).tolist(), y=y, **band)
