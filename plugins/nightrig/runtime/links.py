"""Where our pages are, under Airflow's own address."""

from typing import Any
from urllib.parse import urlencode, urlsplit

from airflow.sdk import BaseOperatorLink, conf

PREFIX = "/nightrig"


def airflow_root() -> str:
    """The path under which a proxy serves Airflow, if any."""
    return urlsplit(conf.get("api", "base_url", fallback="") or "").path.rstrip("/")


def to_report(dag_id: str, run_id: str) -> str:
    """Without `[api] base_url` nothing says what Airflow is called, and the link is only a path."""
    base = (conf.get("api", "base_url", fallback="") or "").rstrip("/")
    return f"{base}{PREFIX}/report?{urlencode({'dag_id': dag_id, 'run_id': run_id})}"


class ReportLink(BaseOperatorLink):
    @property
    def name(self) -> str:
        return "Report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return to_report(ti_key.dag_id, ti_key.run_id)
