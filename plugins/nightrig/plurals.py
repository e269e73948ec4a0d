"""Counted nouns for messages and reports."""


def count(number: int, one: str, many: str = "") -> str:
    """Return `1 job` or `1,200 jobs`. `many` is for an irregular plural."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"
