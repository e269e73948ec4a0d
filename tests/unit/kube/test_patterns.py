import re

import pytest

from nightrig.errors import SetupError
from nightrig.kube.patterns import WINDOW_BYTES, Pattern, Scanner


def scan(pattern, text, size=4096):
    scanner = Scanner(Pattern(pattern))
    for start in range(0, len(text), size):
        scanner.feed(text[start : start + size])
        assert len(scanner.end) <= WINDOW_BYTES
    return scanner.result()


@pytest.mark.parametrize("given", ["(", "a(?=b)", r"(a)\1", "", None, 3, b"a"])
def test_a_bad_pattern_is_refused_by_its_arguments_name(given):
    with pytest.raises(SetupError, match=r"^fail_on is "):
        Pattern(given, "fail_on")


def test_a_pattern_that_backtracking_could_never_finish_ends():
    assert Pattern("(a+)+$").search(b"a" * 100_000 + b"!") is None


def test_groups_flags_and_bytes_that_are_not_text():
    pattern = Pattern(re.compile(r"^LOSS.=(?P<loss>\S+)(?P<more> é)?$", re.IGNORECASE))
    assert pattern.search(b"first\nloss\xff=0.5\n").groups == {"loss": "0.5", "more": None}


@pytest.mark.parametrize("offset", range(-12, 3))
def test_a_match_across_two_pieces_is_whole(offset):
    text = b"x" * (WINDOW_BYTES + 4096 + offset) + b"id=123456;" + b"x" * WINDOW_BYTES
    assert scan(r"id=(?P<id>\d+)", text).groups == {"id": "123456"}


@pytest.mark.parametrize("pattern", ["^x", "x$"])
def test_a_cut_is_neither_the_start_nor_the_end_of_a_line(pattern):
    assert scan(pattern, b"<" + b"x" * 3 * WINDOW_BYTES + b">") is None
