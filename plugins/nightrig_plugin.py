"""Registers the pages where nightrig is a copy in Airflow's plugins folder."""

from importlib.metadata import entry_points

if not entry_points(group="airflow.plugins", name="nightrig"):  # An installed nightrig registers them by itself.
    from nightrig.pages.plugin import NightrigPlugin  # noqa: F401
