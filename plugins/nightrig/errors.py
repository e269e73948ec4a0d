"""The errors that nightrig explains to its user, in place of a traceback."""

import difflib
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nightrig.reports.exhibits import Exhibit


class NightrigError(Exception):
    """Base of every error whose message is written for the user."""

    def __init__(
        self,
        message: str,
        *,
        expected: str = "",
        last_seen: str = "",
        causes: Sequence[str] = (),
        exhibits: Sequence["Exhibit"] = (),
    ) -> None:
        super().__init__(message)
        self.expected = expected
        self.last_seen = last_seen
        self.causes = list(causes)
        self.exhibits = list(exhibits)


class SetupError(NightrigError):
    """Bad input or a missing part. The message names the problem and the fix; commands exit with 2."""


class CheckFailed(NightrigError):
    """The platform did not do what a check expects. Never retried."""


class Inconclusive(NightrigError):
    """Nothing shows whether the platform did what a check expects. The check is an error, not a failure."""


class NotApplicable(NightrigError):
    """The check has no meaning here, for the reason given. The run stays green."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a sentence to append to an error, or "" if no known word is close."""
    close = difflib.get_close_matches(word, list(known), n=1, cutoff=0.7)
    return f" Did you mean {close[0]!r}?" if close else ""


def missing_comma(text: str, known: Iterable[str]) -> str:
    """Return what to say if the text is several names with no commas, one of them known, and otherwise ""."""
    words = re.findall(r"""[^\s;\[\]"']+""", text)
    if len(words) > 1 and {each.lower() for each in words} & {each.lower() for each in known}:
        return f"a comma is missing in {text!r:.100}; write {', '.join(words)!r:.200}."
    return ""
