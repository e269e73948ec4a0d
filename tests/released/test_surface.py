"""Whatever a release offered is still there. An addition passes."""

import pytest

from nightrig.search import ParallelSearch
from tests.released import surface

pytestmark = pytest.mark.slow


def test_nothing_that_was_released_is_gone(release):
    if broken := surface.breaks((release / "surface.txt").read_text().splitlines(), surface.lines()):
        pytest.fail("\n".join(["Users of the release would break:", *broken]), pytrace=False)


@pytest.mark.parametrize(
    ("wait", "expected"),
    [
        (lambda self, timeout=None, extra=1, *, progress=True: None, []),
        (lambda self, timeout=None: None, ["gone: takes progress", "gone: takes progress with the default True"]),
        (lambda self, *, timeout=None, progress=True: None, ["gone: takes timeout at position 0"]),
        (lambda self, timeout=None, *, progress=False: None, ["gone: takes progress with the default True"]),
        (lambda self, timeout=None, *, progress=True, extra: None, ["new: requires extra"]),
    ],
)
def test_a_changed_signature_fails_only_if_it_would_break_a_caller(monkeypatch, wait, expected):
    before = list(surface.exports())
    monkeypatch.setattr(ParallelSearch, "wait", wait)
    found = surface.breaks(before, surface.exports())
    assert [each.replace("python nightrig.search.ParallelSearch.wait ", "") for each in found] == expected


def test_a_removed_method_fails(monkeypatch):
    before = list(surface.exports())
    monkeypatch.delattr(ParallelSearch, "cancel")
    assert surface.breaks(before, surface.exports()) == ["gone: python nightrig.search.ParallelSearch.cancel"]
