"""Users' regular expressions. They run in RE2, whose time is linear in the text, so no line can stall a wait."""

import re
from typing import Any, NamedTuple

from nightrig.errors import SetupError

WINDOW_BYTES = 256 * 1024  # A longer text is searched in pieces,
OVERLAP_BYTES = 32 * 1024  # which overlap by this much. A longer match may be missed.

_FLAGS = {re.IGNORECASE: "i", re.DOTALL: "s", re.VERBOSE: "x"}


class Match(NamedTuple):
    start: int
    end: int
    groups: dict[str, str | None]


class Pattern:
    """A compiled expression, in which `^` and `$` match at each line. `argument` names it in an error."""

    def __init__(self, given: Any, argument: str = "pattern") -> None:
        import re2  # Parsing a DAG should not pay for it.

        self.text = _source(given, argument)
        options = re2.Options()
        options.log_errors = False
        try:
            self._compiled = re2.compile(f"(?m){self.text}", options)
        except (re2.error, UnicodeError) as error:
            reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
            raise SetupError(
                f"{argument} is {self.text!r}, which is not a regular expression ({reason.replace('(?m)', '', 1)}). "
                "Use RE2's syntax, which has no lookaround or backreferences, and put \\ before a literal ( or [."
            ) from None

    def __str__(self) -> str:
        return f"/{self.text}/"

    def search(self, text: bytes, start: int = 0, *, is_partial: bool = False) -> Match | None:
        """Return the first match from `start` on. If more text follows, leave the overlap to the next piece."""
        if not text.isascii():  # RE2's dot would not match a byte that is not UTF-8.
            text = text.decode(errors="replace").encode()
        found = self._compiled.search(text, start, len(text) - is_partial)  # So `$` cannot match at the cut.
        if found is None or (is_partial and found.end() == len(text) - 1 and found.start() > len(text) - OVERLAP_BYTES):
            return None
        groups = {
            name: None if each is None else each.decode(errors="replace") for name, each in found.groupdict().items()
        }
        return Match(found.start(), found.end(), groups)


class Scanner:
    """Searches a stream of any length in bounded memory, and keeps its end."""

    def __init__(self, pattern: Pattern | None) -> None:
        self._pattern = pattern
        self._start = 0
        self._match: Match | None = None
        self.end = b""
        self.size = 0

    def feed(self, chunk: bytes) -> None:
        self.end += chunk
        self.size += len(chunk)
        if len(self.end) > WINDOW_BYTES:
            if self._pattern and not self._match:
                self._match = self._pattern.search(self.end, self._start, is_partial=True)
            self.end, self._start = self.end[-OVERLAP_BYTES - 1 :], 1  # One byte more, so `^` cannot match at the cut.

    def result(self) -> Match | None:
        """Return the first match, once the stream has ended."""
        return self._match or (self._pattern.search(self.end, self._start) if self._pattern else None)


def _source(given: Any, argument: str) -> str:
    if isinstance(given, re.Pattern) and isinstance(given.pattern, str):
        flags = "".join(letter for flag, letter in _FLAGS.items() if given.flags & flag)
        return f"(?{flags}){given.pattern}" if flags else given.pattern
    if not (isinstance(given, str) and given):
        raise SetupError(f"{argument} is {given!r}. Give a regular expression, as text.")
    return given
