"""What the running service says of itself."""

import json
import urllib.request
from typing import Any

from nightrig.service.layout import Launch

_PARTS = ("metadatabase", "scheduler", "dag_processor", "triggerer")


def unhealthy_parts(launch: Launch, since: str = "") -> list[str]:
    """A heartbeat from before `since`, an ISO time in UTC, may be that of the last start's process."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        # The first request to the tasks' API makes the server build it, and answer nobody else for many seconds.
        direct.open(f"{launch.address}/execution/health", timeout=30).close()
        with direct.open(f"{launch.address}/api/v2/monitor/health", timeout=30) as reply:
            health = json.load(reply)
    except (OSError, ValueError):
        return ["api-server"]
    return [name.replace("_", "-") for name in _PARTS if not _is_healthy(name, health.get(name) or {}, since)]


def _is_healthy(name: str, said: dict[str, Any], since: str) -> bool:
    return said.get("status") == "healthy" and str(said.get(f"latest_{name}_heartbeat", since)) >= since
