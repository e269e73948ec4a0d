"""A wait for a line in a log, in the triggerer."""

from collections.abc import AsyncIterator
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from nightrig.kube.pods.spec import LogWait
from nightrig.redaction import Sealer
from nightrig.runtime import connection


class LogTrigger(BaseTrigger):
    """The wait and its outcome travel sealed with `key`, since Airflow stores them and logs the outcome."""

    def __init__(self, conn_id: str, wait: str, key: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.conn_id = conn_id
        self.wait = wait
        self.key = key

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.{type(self).__name__}", {"conn_id": self.conn_id, "wait": self.wait, "key": self.key}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        from nightrig.kube.pods import logs

        connect, sealer = await connection.async_connector(self.conn_id), Sealer(lambda _: self.key)
        outcome = await logs.wait_for_line(LogWait.model_validate_json(sealer.unseal(self.wait)), connect)
        yield TriggerEvent(sealer.seal(outcome.model_dump_json()))
