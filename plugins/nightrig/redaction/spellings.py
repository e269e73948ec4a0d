"""The ways in which a known value may be written, and where a text has them."""

import base64
import html
import json
import re
import string
import urllib.parse
from collections.abc import Iterable, Iterator, Mapping

from nightrig.redaction.urls import Span

_BASE64_LETTERS = frozenset(string.ascii_letters + string.digits + "+/")
_BREAK = r"(?:\s+|(?:\\+[rn])+)"  # Also as JSON or an unquoted `echo` writes it.
_WRAPPED = re.compile(rf"(?<![A-Za-z0-9+/])(?:[A-Za-z0-9+/]{{60,}}+{_BREAK})++[A-Za-z0-9+/]*+=*")
_CUT = "…"
_SHORTEST_PIECE = 4
_LONGEST_PIECE = 8192


def of(value: str) -> dict[str, bool]:
    """Return each spelling, and whether it is the middle of a base64 text, whose ends depend on its neighbours."""
    content = value.encode(errors="replace")
    return dict.fromkeys(_base64_middles(content), True) | dict.fromkeys(
        [*_escaped(value, content), content.hex()], False
    )


def whole(text: str, spellings: Mapping[str, bool]) -> Iterator[Span]:
    """Yield where the text has any of the spellings."""
    for spelling, is_base64 in spellings.items():
        start = text.find(spelling)
        while start >= 0:
            span = (start, start + len(spelling))
            span = _base64_around(text, *span) if is_base64 else span
            yield span
            start = text.find(spelling, span[1])


def wrapped(text: str, spellings: Iterable[str], joined: str) -> Iterator[Span]:
    """Yield the blocks of base64 lines that have a spelling, or a line of one. `joined` holds all spellings."""
    for block in _WRAPPED.finditer(text):
        lines = re.split(_BREAK, block[0])
        unwrapped = "".join(lines)
        if any(line[8:-8] in joined for line in lines[:-1]) or any(each in unwrapped for each in spellings):
            yield block.span()


def cut(text: str, joined: str) -> Iterator[Span]:
    """Yield what is left of a spelling where a long text was shortened. `joined` has each between two newlines."""
    for mark in re.finditer(_CUT, text):
        start, end = mark.span()
        if length := _ending_length(text[max(0, start - _LONGEST_PIECE) : start][::-1], joined, backwards=True):
            yield start - length, start
        if length := _ending_length(text[end : end + _LONGEST_PIECE], joined, backwards=False):
            yield end, end + length


def _ending_length(text: str, joined: str, *, backwards: bool) -> int:
    """Return the length of the longest start of the text with which a spelling ends or, read backwards, begins."""
    step, longest = -1 if backwards else 1, 0
    for length in range(_SHORTEST_PIECE, len(text) + 1):
        if text[:length][::step] not in joined:
            break
        if f"{text[:length]}\n"[::step] in joined:
            longest = length
    return longest


def _escaped(value: str, content: bytes) -> set[str]:
    in_json = json.dumps(value)[1:-1]
    in_html = html.escape(value)
    readable = content.decode()
    return {
        value,
        in_json,
        json.dumps(in_json)[1:-1],
        json.dumps(value, ensure_ascii=False)[1:-1],
        re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", in_json),  # As Go writes JSON.
        repr(value)[1:-1],
        repr(f'{value}"')[1:-2],  # Beside a double quote, single ones are escaped.
        repr(repr(value)[1:-1])[1:-1],
        repr(content)[2:-1],
        value.replace("'", "''"),  # YAML and SQL.
        value.replace("'", "'\\''"),  # A shell's trace.
        in_html,
        in_html.replace("&quot;", "&#34;").replace("&#x27;", "&#39;"),
        html.escape(value, quote=False),
        urllib.parse.quote(readable),
        urllib.parse.quote(readable, safe=""),
        urllib.parse.quote_plus(readable),
    }


def _base64_middles(content: bytes) -> Iterator[str]:
    """Yield the letters that depend only on the content, for each offset at which a longer text may have it."""
    for offset, mixed in enumerate((0, 2, 3)):
        shifted = bytes(offset) + content
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(shifted).decode()[mixed : len(shifted) * 4 // 3]


def _base64_around(text: str, start: int, end: int) -> Span:
    while start and text[start - 1] in _BASE64_LETTERS:
        start -= 1
    while end < len(text) and (text[end] in _BASE64_LETTERS or text[end] == "="):
        end += 1
    return start, end
