"""Register the pages. Every Airflow process loads plugins, so the routes are imported on first use."""

import functools
from typing import Any
from urllib.parse import quote

from airflow.sdk.plugins_manager import AirflowPlugin

from nightrig.operators import links

_ROOT = links.airflow_root() + links.PREFIX
# A moon, in a grey that shows in both themes and on the selected entry.
_ICON = "data:image/svg+xml," + quote(
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="#8792a8">'
    '<path d="M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z" stroke-width="2" stroke-linejoin="round"/></svg>'
)


@functools.cache
def _load_app() -> Any:
    from nightrig.pages import routes

    return routes.app


class _LazyApp:
    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        await _load_app()(scope, receive, send)


def _view(name: str, destination: str, route: str, path: str) -> dict[str, Any]:
    return {"name": name, "destination": destination, "url_route": route, "href": _ROOT + path, "icon": _ICON}


class NightrigPlugin(AirflowPlugin):
    name = "nightrig"
    fastapi_apps = [{"name": "nightrig", "url_prefix": links.PREFIX, "app": _LazyApp()}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        _view("Nights", "nav", "nightrig", "/") | {"nav_top_level": True},
        _view("Report", "dag_run", "nightrig-report", "/report?dag_id={DAG_ID}&run_id={RUN_ID}"),
    ]
