"""Choose the profiles for which this process builds DAGs."""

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


def configured() -> dict[str, Profile]:
    """Return the profiles in `NIGHTRIG_PROFILES` by name. `default` is always among them."""
    path = Settings().profiles
    return {each.name: each for each in (Profile(), *(reading.read_for_airflow(path) if path else []))}


def for_scenario(scenario: str) -> tuple[Profile, list[Profile]]:
    """Return the profile of the scenario's DAG with no suffix, and all the profiles that get a DAG."""
    if chosen := _only.get(None):
        return chosen, [chosen]
    profiles = configured()
    return profiles[DEFAULT_NAME], [each for each in profiles.values() if each.runs(scenario)]
