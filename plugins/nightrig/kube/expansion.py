"""Refuse a value that would be huge once written out, without writing it out.

A few dicts that share references, as those from `yaml.safe_load` may, can stand for more than any machine holds.
"""

from typing import Any

from nightrig import yamlfile
from nightrig.errors import SetupError

MAX_BYTES = 16 * 2**20
LIMIT = f"{MAX_BYTES // 2**20} MiB"
MAX_VALUES = 1_000_000


def insist_on_bounds(value: Any, place: str) -> None:
    """It takes time by the parts that `value` holds, however often each is used."""
    measured: dict[int, tuple[int, int, int]] = {}

    def measure(part: Any, level: int) -> tuple[int, int, int]:
        """Its values, the length of its texts, and its depth."""
        if not isinstance(part, dict | list | tuple):
            return 1, len(part) if isinstance(part, str | bytes) else 0, 0
        values, length, depth = measured.get(id(part), (1, 0, 1))
        if level + depth > yamlfile.MAX_DEPTH:
            raise SetupError(f"{place}: nested over {yamlfile.MAX_DEPTH} levels deep, or inside itself. Flatten it.")
        if id(part) not in measured:
            for member in (*part, *part.values()) if isinstance(part, dict) else part:
                inner = measure(member, level + 1)
                values, length, depth = values + inner[0], length + inner[1], max(depth, inner[2] + 1)
                if values > MAX_VALUES or length > MAX_BYTES:
                    raise SetupError(
                        f"{place}: written out, it has over {MAX_VALUES:,} values or {LIMIT}. Make it smaller."
                    )
            measured[id(part)] = values, length, depth
        return values, length, depth

    measure(value, 0)
