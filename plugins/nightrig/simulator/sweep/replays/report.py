"""The report of a sweep of replays: the answer first, then waiting against nodes, and why jobs wait."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from nightrig.plurals import count
from nightrig.reports import html
from nightrig.reports.exhibits import Exhibit, Link, Links, Plot, Table, Text
from nightrig.simulator.queueing import queues as queue_files
from nightrig.simulator.queueing.report import format_time, unmodelled_tables
from nightrig.simulator.queueing.result import CAUSES
from nightrig.simulator.sweep import deploying, layout
from nightrig.simulator.sweep.replays import answers as answer_lists
from nightrig.simulator.sweep.replays import curves, remarks, tables
from nightrig.simulator.sweep.replays.answers import Answer, Outcome, Results
from nightrig.simulator.sweep.replays.definition import NO_QUEUES, ReplaySweep
from nightrig.simulator.sweep.seeds import RECORDED, name_seeds

CONTENTS = "waiting against nodes for every variant, and why jobs wait"
_VARIANTS = ("Cluster", "Queues", "Arrival rate", "Policy")  # The fields of a combination.


def render(sweep: ReplaySweep, results: Results) -> dict[str, bytes]:
    """Return the tables and the page, by file name."""
    answers = answer_lists.find(sweep, results)
    exhibits = [*_top(sweep, answers), *(each for pair in _curves(sweep, answers) for each in pair)]
    exhibits += [_causes_table(answers), *_deployment(sweep, answers)]
    exhibits.append(Links(title="Download the tables", links=table_links(".")))
    page = html.render("page.html", title=f"Sweep: {sweep.name}", subtitle=describe(sweep, results), exhibits=exhibits)
    return tables.render(results, sweep.target) | {layout.PAGE: page.encode()}


def describe(sweep: ReplaySweep, results: Results) -> str:
    seeds, jobs = {case.seed for case in results} - {RECORDED}, next(iter(results.values())).jobs
    order = f"as recorded and reshuffled with {name_seeds(seeds)}" if seeds else "as recorded"
    return f"{count(len(results), 'replay')} of {count(jobs, 'job')}, {order}"


def table_links(folder: str) -> list[Link]:
    """Return links to the tables, given the URL of their folder."""
    contents = {layout.REPLAYS_CSV: "a row for each replay", layout.REPLAYS_PARQUET: "the same rows"}
    return [Link(text=name, description=text, href=f"{folder}/{name}") for name, text in contents.items()]


def headline(sweep: ReplaySweep, results: Results) -> list[Table | Text]:
    """Return what the terminal shows."""
    answers = answer_lists.find(sweep, results)
    return [_answer(sweep, answers), _answer_table(sweep, answers), *_remarks(answers), *_deployment(sweep, answers)]


def excerpt(sweep: ReplaySweep, results: Results) -> list[Exhibit]:
    """Return the top of the report, with only the first plot and its table."""
    answers = answer_lists.find(sweep, results)
    return [*_top(sweep, answers), *next(_curves(sweep, answers)), *_deployment(sweep, answers)]


def _curves(sweep: ReplaySweep, answers: Sequence[Answer]) -> Iterator[tuple[Plot, Table]]:
    """Yield the plots with their tables, beginning with the shape and the queues of the first answer."""
    best = _best(answers, sweep.arrival_rates[0]) or answers[0]
    return curves.exhibits(sweep, sorted(answers, key=lambda answer: answer.combination[:2] != best.combination[:2]))


def _top(sweep: ReplaySweep, answers: Sequence[Answer]) -> list[Exhibit]:
    shown: list[Exhibit] = [_answer(sweep, answers), _answer_table(sweep, answers)]
    if rows := _remark_rows(answers):
        shown.append(Table(title="Remarks", columns=["Variants", "Remark"], rows=[list(row) for row in rows]))
    files = {name: queue_files.read(path, warn=False) for name, path in sweep.queues.items() if path}
    return [*shown, *unmodelled_tables(files)]


def _best(answers: Sequence[Answer], rate: float) -> Answer | None:
    found = [answer for answer in answers if answer.combination.arrival_rate == rate and answer.fewest]
    return min(found, key=lambda answer: (answer.shown.nodes, answer.shown.gpus, answer.shown.p95), default=None)


def _answer(sweep: ReplaySweep, answers: Sequence[Answer]) -> Text:
    """Return a sentence for each arrival rate, which unlike the other variants is not the reader's to choose."""
    goal, said = f"the 95th percentile of waiting within {format_time(sweep.target)}", []
    for rate in sweep.arrival_rates:
        if best := _best(answers, rate):
            sentence = f"the fewest nodes that keep {goal}: {_describe_answer(sweep, best, answers)}"
        else:
            own = [answer for answer in answers if answer.combination.arrival_rate == rate]
            cause = ": quota is the cause, so buying nodes alone would not help"
            sentence = f"no variant keeps {goal}{cause if all(map(remarks.quota_is_the_cause, own)) else ''}."
            if all(answer.recorded[-1].never_fit for answer in own):
                sentence += " In every one, some jobs can never run."
        when = "At the recorded arrival rate" if rate == 1 else f"At {rate:g} times the recorded arrival rate"
        said.append(sentence[0].upper() + sentence[1:] if sweep.arrival_rates == [1] else f"{when}, {sentence}")
        goal = "it there" if best else goal
    if sweep.synthetic:
        said.append(f"The input is made up ({', '.join(sweep.synthetic)}), and says nothing about a real cluster.")
    return Text(title="Answer", text=" ".join(said))


def _describe_answer(sweep: ReplaySweep, answer: Answer, answers: Sequence[Answer]) -> str:
    cluster, queues, _, policy = answer.combination
    change = _change(sweep, answer)
    size = f"{'add' if change > 0 else 'remove'} {abs(change):,} of {cluster}" if change else "the cluster as it is"
    if change == answer.shown.nodes:
        size = f"each {cluster}"
    quota = "no quota" if queues == NO_QUEUES else f"the queues {queues}"
    is_compared = len({each.combination.queues for each in answers}) > 1
    return f"{answer.shown.nodes:,} ({size}), with {policy}{f' and {quota}' if is_compared else ''}."


def _change(sweep: ReplaySweep, answer: Answer) -> int:
    return answer.shown.nodes - len(sweep.clusters[answer.combination.cluster].base)


def _varying(answers: Sequence[Answer]) -> list[int]:
    """Return the positions of the variants that differ between the answers, or else that of the policy."""
    fields = zip(*(answer.combination for answer in answers), strict=True)
    return [index for index, values in enumerate(fields) if len(set(values)) > 1] or [_VARIANTS.index("Policy")]


def _labels(answer: Answer, positions: Sequence[int]) -> list[str]:
    values = (answer.combination[index] for index in positions)
    return [value if isinstance(value, str) else f"{value:g}" for value in values]


def _answer_table(sweep: ReplaySweep, answers: Sequence[Answer]) -> Table:
    varying, has_seeds = _varying(answers), any(answer.reshuffled for answer in answers)
    rows: list[list[str | int | float]] = []
    for answer in answers:
        cells = [f"none: {_obstacle(answer)}", "-", "-", "-"]
        if fewest := answer.fewest:
            cells = [f"{fewest.nodes:,}", f"{_change(sweep, answer):+,}", format_time(fewest.p95)]
            cells.append(format_time(fewest.wait["max"]))
        rows.append([*_labels(answer, varying), *cells, *[_over_seeds(answer)] * has_seeds])
    best = _best(answers, sweep.arrival_rates[0])
    note = "A cluster on which any job can never run does not count. Quota does not grow with the nodes."
    figures = ["Nodes", "Change", "p95", "Longest wait"]
    if has_seeds:
        figures.append("Reshuffled")
        note += " Reshuffled gives the fewest nodes over the seeds, each of which swaps arrival times among close jobs."
    return Table(
        title=f"Fewest nodes for a 95th percentile within {format_time(sweep.target)}",
        columns=[*(_VARIANTS[index] for index in varying), *figures],
        rows=rows,
        highlight=answers.index(best) if best else None,
        note=note,
    )


def _obstacle(answer: Answer) -> str:
    if remarks.quota_is_the_cause(answer):
        return "quota"
    return "jobs never run" if answer.recorded[-1].never_fit else "too few"


def _over_seeds(answer: Answer) -> str:
    found = [fewest.nodes for outcomes in answer.reshuffled if (fewest := answer.fewest_of(outcomes))]
    if not found:
        return "none" if answer.reshuffled else "-"
    span = f"{min(found):,}" if min(found) == max(found) else f"{min(found):,} to {max(found):,}"
    return span if len(found) == len(answer.reshuffled) else f"{span}, or none"


def _remark_rows(answers: Sequence[Answer]) -> list[tuple[str, str]]:
    """Return each distinct remark, after the variants that it is about."""
    by_text: dict[str, list[Answer]] = defaultdict(list)
    for answer in answers:
        if said := remarks.about(answer):
            by_text[" ".join(said)].append(answer)
    return [(_name_all(group, answers), text) for text, group in by_text.items()]


def _name_all(group: Sequence[Answer], answers: Sequence[Answer]) -> str:
    """Name some answers by the variants that they share or, if others share those too, one by one."""

    def name(answer: Answer, positions: Sequence[int]) -> str:
        words = (f"{_VARIANTS[index].lower()} " * (index in (1, 2)) for index in positions)
        return ", ".join(word + label for word, label in zip(words, _labels(answer, positions), strict=True))

    varying = _varying(answers)
    shared = [index for index in varying if len({answer.combination[index] for answer in group}) == 1]
    if sum(_labels(answer, shared) == _labels(group[0], shared) for answer in answers) == len(group):
        return name(group[0], shared) or "all"
    return "; ".join(name(answer, varying) for answer in group)


def _remarks(answers: Sequence[Answer]) -> list[Text]:
    return [Text(title="Remark", text=f"For {names}: {text}") for names, text in _remark_rows(answers)]


def _causes_table(answers: Sequence[Answer]) -> Table:
    varying = _varying(answers)
    rows: list[list[str | int | float]] = []
    for answer in answers:
        outcome, total = answer.shown, sum(answer.shown.wait_by_cause.values())
        shares = [f"{outcome.wait_by_cause[cause] / total:.0%}" if total else "-" for cause in CAUSES]
        others = [_slowest_queue(outcome), f"{outcome.gpu_use:.0f}%", f"{outcome.lost_gpu_hours:,.0f}"]
        rows.append([*_labels(answer, varying), f"{outcome.nodes:,}", *shares, *others])
    columns = ["Nodes", *(cause.capitalize() for cause in CAUSES), "Slowest queue", "GPU use", "GPU-hours lost"]
    return Table(
        title="Why jobs wait",
        columns=[*(_VARIANTS[index] for index in varying), *columns],
        rows=rows,
        note="On the fewest nodes or, where none meet the target, on the most. The causes are shares of all waiting. "
        "The target is for all jobs together, so the 95th percentile of the slowest queue may be above it. "
        "GPU-hours are lost to preemption.",
    )


def _slowest_queue(outcome: Outcome) -> str:
    waits = {name: seconds for name, seconds in outcome.p95_by_queue.items() if name and seconds}
    name = max(waits, key=waits.__getitem__, default=None)
    return f"{name}: {format_time(waits[name])}" if name else "-"


def _deployment(sweep: ReplaySweep, answers: Sequence[Answer]) -> list[Text]:
    standings = answer_lists.rank_policies(answers)
    best, combinations = next(iter(standings.values())), len(answers) // len(standings)

    def lag(policy: str) -> str:
        own = standings[policy]
        if own.unanswered > best.unanswered:
            return "which misses the target " + ("more often" if combinations > 1 else "on every size tried")
        if own.nodes > best.nodes:
            over = f" in all, over {combinations} combinations" if combinations > 1 else ""
            return f"which needs {count(own.nodes - best.nodes, 'more node')}{over}"
        return "with longer waits" if own.unanswered == combinations and own.p95 > best.p95 else ""

    return deploying.advice([sweep.policies[label] for label in standings], lag)
