"""What all routes share: the check of a user's rights, the headers, and the one script that may run."""

import base64
import hashlib
import re
from collections.abc import Mapping
from html import escape
from pathlib import Path
from types import MappingProxyType
from typing import Any

from fastapi.responses import HTMLResponse, Response
from starlette.exceptions import HTTPException

from nightrig.compat import api_server
from nightrig.operators import links
from nightrig.reports import history, html

_SCRIPT = Path(__file__).with_name("frame.js").read_text()
_SCRIPT_HASH = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
_TITLES = {401: "Log in first", 403: "Not allowed", 404: "No report", 503: "The history cannot be read"}

HEADERS = MappingProxyType(
    {
        # Whoever can write to the storage must not be able to run a script of their own as an Airflow user.
        "Content-Security-Policy": f"default-src 'none'; script-src 'sha256-{_SCRIPT_HASH}'; connect-src 'self'; "
        "style-src 'unsafe-inline'; form-action 'none'; base-uri 'none'; frame-ancestors 'self'",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
)


def root() -> str:
    """Return the path of the pages, with that of a proxy."""
    return links.airflow_root() + links.PREFIX


def require_access(user: Any, dag_id: str) -> None:
    """Require the right to read task logs too, since a report quotes them."""
    if not re.fullmatch(history.DAG_ID, dag_id):
        raise HTTPException(404, "That is not the id of a DAG.")
    if not api_server.may_read_runs_and_logs(user, dag_id):
        raise HTTPException(403, f"You may not read the runs and logs of {dag_id}. Ask Airflow's administrator.")


def page(template: str, **values: Any) -> Response:
    return rendered_page(html.render(template, root=root(), **values))


def notice(status: int, text: str, *, login: str = "") -> Response:
    title = _TITLES.get(status, "Correct the address")
    return rendered_page(html.render("notice.html", root=root(), title=title, text=text, login=login, run=""), status)


def rendered_page(text: str, status: int = 200, watch: Mapping[str, str] | None = None) -> Response:
    """Serve a page of ours. With `watch`, it reloads once the reply from `watch["url"]` is not `watch["progress"]`."""
    text = text.replace("</head>", f"{_script(watch or {})}\n</head>", 1)
    return HTMLResponse(text.encode(errors="replace"), status, HEADERS)


def stored_page(content: bytes) -> Response:
    """Serve a page from the storage. The script goes first, since the page's own policy would forbid it."""
    return HTMLResponse(f"<!doctype html>{_script({})}".encode() + content, headers=HEADERS)


def _script(watch: Mapping[str, str]) -> str:
    data = {"overview": f"{root()}/", **watch}
    attributes = " ".join(f'data-{name}="{escape(value)}"' for name, value in data.items())
    return f"<script {attributes}>{_SCRIPT}</script>"
