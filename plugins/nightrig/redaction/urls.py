"""Find the passwords in URLs, also where their special characters are not percent-encoded."""

import re
import urllib.parse
from collections.abc import Iterator

Span = tuple[int, int]

_USER = re.compile(r"://([^\s/:]{0,256}):")
_TOKEN_AS_USER = re.compile(r"https?://([\w.~%-]{20,2048})@")
_ONLY_A_URL = re.compile(r"([\w.-]+=)?[\w+.:-]+://[^\n]*\n?")
_PORT = re.compile(r"""\d{1,5}(?!\w|[^\s/?#"']*@)""")
_PORT_AND_PATH = re.compile(r"""\d+[/?#][^\s"',]*(?<!/)@""")
_END = re.compile(r"""\s|["'][,:\]})]|://|$""")
_LONGEST = 2048


def passwords(text: str) -> Iterator[Span]:
    """Yield where each URL has its password, or a token in place of a user."""
    if "://" not in text or "@" not in text:
        return
    yield from (each.span(1) for each in _TOKEN_AS_USER.finditer(text))
    may_have_spaces = bool(_ONLY_A_URL.fullmatch(text))
    for user in _USER.finditer(text):
        rest = text[user.end() : user.end() + _LONGEST]
        may_have_a_path = text.endswith(("http", "https"), 0, user.start())
        if length := _password_length(user[1], rest, may_have_spaces, may_have_a_path):
            yield user.end(), user.end() + length


def readings(password: str) -> set[str]:
    """Return the password, decoded too, and the pieces that a URL parser would take for a port or a host."""
    pieces = re.split(r"[/?#@]", password)
    beginnings = [password[: each.start()] for each in re.finditer("@", password)]  # A later @ may be the path's.
    return {password, urllib.parse.unquote(password), *beginnings, *pieces, *map(str.lower, pieces[1:])}


def without_login(text: str) -> str:
    """Remove the user name and password from every URL in the text."""
    for start, end in sorted(passwords(text), reverse=True):
        text = text[:start] + text[end:]
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def _password_length(user: str, rest: str, may_have_spaces: bool, may_have_a_path: bool) -> int:
    """Return how much of what follows `://user:` is a password. It is 0 where that is a host and its port."""
    first = rest.find("@")
    if first < 0 or user.startswith("[") or rest.startswith("@sha256:", first):
        return 0
    # In https://a.b:80/c@d the @ is the path's. In another scheme, a.b is more likely a user.
    is_a_host = may_have_a_path and ("." in user or "@" in user or user == "localhost")
    if _PORT.match(rest) and (is_a_host or not _PORT_AND_PATH.match(rest)):
        return 0
    if not may_have_spaces and re.search(r"\s", rest[:first]):
        return 0
    end = _END.search(rest, first)
    return rest.rindex("@", 0, end.start() if end else None)
