"""Match the lines of one container's log as its chunks arrive. It has no network and no clock."""

import collections
import re
from collections.abc import Sequence
from typing import NamedTuple

from nightrig.kube import objects
from nightrig.kube.api.cluster import drop_cut_word
from nightrig.kube.patterns import OVERLAP_BYTES, WINDOW_BYTES, Pattern

_TIMESTAMP = re.compile(rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")
_SHOWN = 400
_TAIL_LINES = 8


class Hit(NamedTuple):
    """A line that matched. Hits sort by time, and at the same time a failure comes first."""

    time: float
    is_success: bool
    pattern: str
    line: str
    groups: dict[str, str | None]


class LineMatcher:
    """Takes a log that was read with `timestamps=true`, up to its first hit."""

    def __init__(self, pattern: Pattern, fail_on: Sequence[Pattern]) -> None:
        self._patterns = [*((each, False) for each in fail_on), (pattern, True)]
        self._tail: collections.deque[bytes] = collections.deque(maxlen=_TAIL_LINES)
        self._stamp = b""
        self.hit: Hit | None = None
        self.start_again()

    def start_again(self) -> None:
        """Forget half a line, before the log is read again from `position`."""
        self._pending, self._start = b"", 0
        self._repeated = self._stamp
        self.problem = ""  # What the kubelet wrote in place of the log. It has no timestamp.

    @property
    def position(self) -> float:
        """The time of the last line, or 0."""
        return objects.epoch_seconds(self._stamp.decode()) if self._stamp else 0

    @property
    def tail(self) -> list[str]:
        return [_shown(each) for each in self._tail]

    def feed(self, chunk: bytes) -> None:
        *lines, self._pending = (self._pending + chunk).split(b"\n")
        for line in lines:
            self._take(line.removesuffix(b"\r"), is_partial=False)
            self._start = 0
        if len(self._pending) > WINDOW_BYTES:
            self._take(self._pending, is_partial=True)
            # One byte more than the overlap, so `^` cannot match at the cut.
            self._pending, self._start = self._stamp + b" " + self._pending[-OVERLAP_BYTES - 1 :], 1

    def finish(self) -> None:
        """Take the last line of a log that is complete, if it has no line break."""
        if self._pending:
            self.feed(b"\n")

    def _take(self, line: bytes, *, is_partial: bool) -> None:
        if self.hit:
            return
        stamp, _, text = line.partition(b" ")
        if not _TIMESTAMP.fullmatch(stamp):
            self.problem = _shown(line)
            return
        self._stamp = stamp
        if stamp > self._repeated and not self._start:
            self._tail.append(text[: _SHOWN + 1])
        for pattern, is_success in self._patterns:
            if match := pattern.search(text, self._start, is_partial=is_partial):
                is_far = self._start or match.start > _SHOWN // 2
                shown = drop_cut_word(_shown(text[max(0, match.start - 80) :])) if is_far else _shown(text)
                self.hit = Hit(self.position, is_success, str(pattern), shown, match.groups)
                return


def _shown(text: bytes) -> str:
    return text[:_SHOWN].decode(errors="replace").replace("\0", "\ufffd") + ("…" if len(text) > _SHOWN else "")
