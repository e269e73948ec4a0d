"""The wait loop, in the triggerer."""

from collections.abc import AsyncIterator
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from nightrig.kube.waits.spec import Wait
from nightrig.runtime import connection


class WaitTrigger(BaseTrigger):
    """Waits and outcomes travel as JSON text, in which Airflow's serializer can take no object's field for its own."""

    def __init__(self, conn_id: str, waits: list[str]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.conn_id = conn_id
        self.waits = waits

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.{type(self).__name__}", {"conn_id": self.conn_id, "waits": self.waits}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        from nightrig.kube.waits import loop

        connect = await connection.async_connector(self.conn_id)
        waits = [Wait.model_validate_json(each) for each in self.waits]
        outcomes = await loop.wait_for(waits, connect)
        yield TriggerEvent([each.model_dump_json() for each in outcomes])
