"""Which profiles this process builds DAGs for."""

from nightrig.profiles import reading
from nightrig.profiles.model import DEFAULT_NAME, Profile
from nightrig.settings import Settings

_only: list[Profile] = []


def use_only(profile: Profile) -> None:
    """For a command that was told which cluster to use. The profile need not list the scenario."""
    _only[:] = [profile]


def for_scenario(scenario: str) -> tuple[Profile, list[Profile]]:
    """The profile of the scenario's plain DAG, and the profiles whose DAGs Airflow is to have."""
    if _only:
        return _only[0], list(_only)
    path = Settings().profiles
    profiles = {DEFAULT_NAME: Profile()} | {
        each.name: each for each in (reading.read_for_airflow(path) if path else [])
    }
    return profiles[DEFAULT_NAME], [each for each in profiles.values() if each.runs(scenario)]
