"""Read and write lists of seeds, such as `42-51, 60`."""

import re
from collections.abc import Iterable

from nightrig.errors import SetupError
from nightrig.simulator.sweep import entries
from nightrig.simulator.sweep.entries import MAX_RUNS

RECORDED = -1  # In place of a seed: the replay of the jobs as they were recorded.
_MAX_SPANS = 30
_SEEDS = re.compile(r"(?P<first>\d{1,18})(\.0+)?(?:(?:-|\.\.)(?P<last>\d{1,18}))?")


def parse_seeds(text: str) -> list[int]:
    """Return the seeds in a text of numbers and ranges, such as `42-51, 60`."""
    seeds: list[int] = []
    for word in entries.words(re.sub(r"(?<=\d) (-|\.\.) (?=\d)", r"\1", text)):
        match = _SEEDS.fullmatch(word)
        span = range(int(match["first"]), int(match["last"] or match["first"]) + 1) if match else range(0)
        if match and not span:
            raise SetupError(f"the range {word} runs backwards; write {match['last']}-{match['first']}")
        if not span:
            raise SetupError(
                f"{word!r:.40} is not a seed; give whole numbers, 0 or more, or ranges, with commas between them, "
                "as in 42-51, 60"
            )
        if len(seeds) + len(span) > MAX_RUNS:
            raise SetupError(f"{word} makes more than {MAX_RUNS:,} seeds; give fewer")
        seeds += span
    return seeds


def format_seeds(seeds: Iterable[int]) -> str:
    """Return seeds as `parse_seeds` reads them, such as `42-51, 60`. A long list is cut short."""
    spans: list[list[int]] = []
    for seed in sorted(set(seeds)):
        if not spans or seed != spans[-1][-1] + 1:
            spans.append([])
        spans[-1].append(seed)
    words = [
        # Earlier releases stored negative seeds.
        f"{span[0]}{' to ' if span[0] < 0 else '-'}{span[-1]}" if len(span) > 1 else str(span[0])
        for span in spans[:_MAX_SPANS]
    ]
    more = sum(map(len, spans[_MAX_SPANS:]))
    return ", ".join(words) + (f" and {more:,} more" if more else "")


def name_seeds(seeds: Iterable[int]) -> str:
    """Return words such as "seed 42" or "seeds 42-51"."""
    distinct = set(seeds)
    return f"{'seed' if len(distinct) == 1 else 'seeds'} {format_seeds(distinct)}"
