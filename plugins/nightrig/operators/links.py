"""Links to nightrig's pages inside Airflow, and the verdict task's Report button."""

from typing import Any
from urllib.parse import urlencode, urlsplit

from airflow.sdk import BaseOperatorLink, conf

PREFIX = "/nightrig"


def airflow_root() -> str:
    """Return the path under which a proxy serves Airflow, if any."""
    return urlsplit(conf.get("api", "base_url", fallback="") or "").path.rstrip("/")


def report_url(dag_id: str, run_id: str) -> str:
    """Return the address of a run's report. It is only a path if `[api] base_url` is not set."""
    base = (conf.get("api", "base_url", fallback="") or "").rstrip("/")
    return f"{base}{PREFIX}/report?{urlencode({'dag_id': dag_id, 'run_id': run_id})}"


class ReportLink(BaseOperatorLink):
    @property
    def name(self) -> str:
        return "Report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return report_url(ti_key.dag_id, ti_key.run_id)
