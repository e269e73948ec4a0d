"""Airflow's secrets masker, which covers the lines that Airflow itself logs."""

from collections.abc import Iterable

_MAX_VALUES = 100  # The masker compiles its pattern anew for each.


def mask(credentials: Iterable[str]) -> None:
    """Have Airflow hide these in this process's log, and in its supervisor's. Of many, it gets the shortest."""
    from airflow.sdk.log import mask_secret

    if chosen := sorted(credentials, key=len)[:_MAX_VALUES]:
        mask_secret([*chosen])
