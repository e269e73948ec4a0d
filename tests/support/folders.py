"""The folders that tests read."""

from pathlib import Path

SUPPORT = Path(__file__).resolve().parent
SCENARIOS = SUPPORT / "scenarios"
CHECKOUT = SUPPORT.parents[1]
SHARED_DATA = CHECKOUT.parent / "shared" / "data"
