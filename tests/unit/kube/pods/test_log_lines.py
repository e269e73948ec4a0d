import tracemalloc

from nightrig.kube.patterns import Pattern
from nightrig.kube.pods.log_lines import LineMatcher

STAMP = b"2026-01-01T00:00:01.000000001Z "


def read(*chunks, pattern="^done$", fail_on=()):
    lines = LineMatcher(Pattern(pattern), list(map(Pattern, fail_on)))
    for chunk in chunks:
        lines.feed(chunk)
    return lines


def test_a_line_may_arrive_a_byte_at_a_time_and_end_in_crlf():
    assert read(*(bytes([each]) for each in STAMP + b"done\r\n")).hit.line == "done"


def test_half_a_line_counts_only_when_the_log_is_complete():
    lines = read(STAMP + b"done")
    assert lines.hit is None
    lines.finish()
    assert lines.hit.is_success


def test_the_first_line_decides_and_on_one_line_fail_on_does():
    assert read(STAMP + b"done\n" + STAMP + b"error\n", fail_on=["error"]).hit.is_success
    assert not read(STAMP + b"error\n" + STAMP + b"done\n", fail_on=["error"]).hit.is_success
    assert not read(STAMP + b"done\n", fail_on=["one"]).hit.is_success


def test_neither_the_timestamp_nor_the_kubelets_own_message_matches():
    lines = read(STAMP + b"a\n", b"unable to retrieve container logs\n", pattern="2026|container")
    assert (lines.hit, lines.problem) == (None, "unable to retrieve container logs")


def test_an_endless_line_takes_bounded_memory_and_is_searched_to_its_end():
    lines = read(STAMP, pattern="needle")
    tracemalloc.start()
    for _ in range(500):
        lines.feed(b"x" * 65536)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    lines.feed(b" needle\n")
    assert peak < 3_000_000
    assert lines.hit.line == "… needle"
