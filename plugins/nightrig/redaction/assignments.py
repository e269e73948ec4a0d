"""Find values under credential-like names in text: a log, a script, a configuration file, JSON or YAML."""

import re
from collections.abc import Callable, Iterator

from nightrig.redaction import names
from nightrig.redaction.urls import Span

_NAME_LENGTH = 64
_VALUE_LENGTH = 8192
_REST_OF_NAME = re.compile(rf"(?i:{names.HINT.pattern})[\w.-]{{0,{_NAME_LENGTH}}}")
_START_OF_NAME = re.compile(r"[\w.-]*")  # It is matched backwards.
_KIND = re.compile(r"\b[A-Z][A-Za-z]*[a-z]/\Z")  # As in "Pod/read-secret: Running".
_QUOTE = r"""\\?["']"""
_SCHEME = r"(?:(?i:bearer|basic|token) +)"
_QUOTED = rf"(?P<quote>{_QUOTE}){_SCHEME}?(?P<value>(?:\\.|[^\\\n]){{0,8192}}?)(?:(?P=quote)|(?=…)|$)"
_END_OF_WORD = r"""[;,"')]{0,8}+(?:\s|$|\\n)|["'][,\]}]"""
_WORD = rf"(?!{_QUOTE})(?P<value>\S{{1,{_VALUE_LENGTH}}}?(?={_END_OF_WORD})|\S+)"
_LAST_WORD = r"""(?P<value>[^\s"'][^\s]{0,8192})(?=[ \t]*(?:\r?$| #))"""
_NAME_OR_TAG = r"[a-z0-9]+[./-][a-z0-9./-]*+(?![A-Z_])"  # As in "secret: tls-v1 is gone" and "external-secrets:v0.9.1".
_MID_LINE = r"""(?=[^\s,]{0,64}\d)(?P<value>[A-Za-z][^\s,;:"'()\[\]{}]{7,}+)(?![:(\[])"""

_ANYWHERE = [
    rf"(?:{_QUOTE})?[ \t]*(?::|={{1,2}})[ \t]*{_QUOTED}",  # "password": "x"
    rf"(?:{_QUOTE})?[,\s]+(?:{_QUOTE})?value(?:{_QUOTE})?: *{_QUOTED}",  # An entry of env.
    rf"(?:{_QUOTE})?,?\s+value: +(?P<value>[^\s\"'][^\s,}}]*)",
    rf": *{_SCHEME}(?P<value>[\w.~+/=-]{{8,}})",
    r"[ \t]+=[ \t]+(?P<value>[^\s\"'(\[]+)(?=[ \t]*\r?$| +#)",  # Not a call or a lookup in a program.
    rf": +(?=\S{{8}})(?=\S*?[0-9A-Z]){_LAST_WORD}",  # Not a plain word, as in "invalid token: expired".
    rf": *(?!{_NAME_OR_TAG}){_MID_LINE}",
    r": +[|>]-?\r?\n +(?P<value>\S+)(?=\r?$)",  # A block of YAML.
    r">(?P<value>[^<\s]+)</",  # An element of XML.
]
_BY_POSITION = {
    "query": [r"""=(?P<value>[^\s&#"']+)"""],
    "flag": [rf"={_WORD}", rf"(?:{_QUOTE}, *| +)(?!{_QUOTE}-){_QUOTED}", rf" +(?![-=]){_WORD}"],
    "line": [rf"={_WORD}", rf": +{_LAST_WORD}"],
    "other": [rf"={_WORD}"],
}
_PATTERNS = {
    position: tuple(re.compile(each, re.MULTILINE) for each in (*_ANYWHERE, *own))
    for position, own in _BY_POSITION.items()
}


def values(text: str, is_credential: Callable[[str], bool] = names.is_credential) -> Iterator[Span]:
    """Yield where each value is."""
    searched = 0
    for rest in _REST_OF_NAME.finditer(text):
        if rest.start() < searched:
            continue
        before = text[max(0, rest.start() - _NAME_LENGTH) : rest.start()]
        beginning = _START_OF_NAME.match(before[::-1])
        start = rest.start() - (beginning.end() if beginning else 0)
        name = text[start : rest.end()]
        if not is_credential(name) or _KIND.search(text, max(0, start - _NAME_LENGTH), start):
            continue
        if text.startswith("PASS: ", start):  # A test's result.
            continue
        matches = (each.match(text, rest.end()) for each in _PATTERNS[_position(text, start)])
        found = next(filter(None, matches), None)
        # A program passes a variable on as token=token.
        if found and names.may_be_a_credential(found["value"]) and found["value"].removeprefix("self.") != name:
            yield found.span("value")
            if len(found["value"]) > _VALUE_LENGTH:  # Each name inside it would have it read again.
                searched = found.end()


def _position(text: str, start: int) -> str:
    """Return where a name stands, which decides how its value may be written."""
    before = text[max(0, start - _NAME_LENGTH) : start]
    if text[start] == "-":
        return "flag"
    if before.endswith(("?", "&")):
        return "query"
    return "other" if before.rpartition("\n")[2].strip(" \t-") else "line"
