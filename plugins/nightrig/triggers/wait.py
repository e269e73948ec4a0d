"""The wait loop, in the triggerer."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from nightrig.compat import masking
from nightrig.kube.waits.spec import Wait
from nightrig.redaction import Redactor, Sealer
from nightrig.runtime import connection


class WaitTrigger(BaseTrigger):
    """Waits and outcomes travel as JSON text, in which Airflow's serializer can take no object's field for its own.

    With a `key` both are sealed as a whole, since Airflow stores them and logs the outcomes.
    """

    def __init__(self, conn_id: str, waits: list[str], key: str = "") -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.conn_id = conn_id
        self.waits = waits
        self.key = key

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.{type(self).__name__}", {"conn_id": self.conn_id, "waits": self.waits, "key": self.key}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        from nightrig.kube.waits import loop

        connect = await connection.async_connector(self.conn_id)
        sealer, redactor = Sealer(lambda _: self.key), Redactor()
        waits = [Wait.model_validate_json(each) for each in sealer.unseal(self.waits)]
        redactor.learn([(each.args, each.first_state) for each in waits])
        if redactor.known:  # A condition's function may log them.
            await asyncio.to_thread(masking.mask, redactor.known)
        outcomes = [each.model_dump_json() for each in await loop.wait_for(waits, connect)]
        yield TriggerEvent([sealer.seal(each) for each in outcomes] if self.key else outcomes)
