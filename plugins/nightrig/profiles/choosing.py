"""Which profiles this process builds DAGs for."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from nightrig.profiles import reading
from nightrig.profiles.model import DEFAULT_NAME, Profile
from nightrig.settings import Settings

_only: ContextVar[Profile] = ContextVar("only")


@contextlib.contextmanager
def only(profile: Profile) -> Iterator[None]:
    """Build the scenarios inside the block for this profile alone, whether or not it lists them."""
    token = _only.set(profile)
    try:
        yield
    finally:
        _only.reset(token)


def for_scenario(scenario: str) -> tuple[Profile, list[Profile]]:
    """The profile of the scenario's plain DAG, and the profiles whose DAGs Airflow is to have."""
    if chosen := _only.get(None):
        return chosen, [chosen]
    path = Settings().profiles
    profiles = {DEFAULT_NAME: Profile()} | {
        each.name: each for each in (reading.read_for_airflow(path) if path else [])
    }
    return profiles[DEFAULT_NAME], [each for each in profiles.values() if each.runs(scenario)]
