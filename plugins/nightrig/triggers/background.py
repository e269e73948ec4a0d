"""The trigger of a task whose wait goes on in a thread of `nightrig run`."""

from collections.abc import AsyncIterator
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent


class BackgroundTrigger(BaseTrigger):
    """Airflow defers only to a trigger. `nightrig run` never runs this one, and resumes the task itself."""

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.{type(self).__name__}", {}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Resume at once, under an Airflow whose `DAG.test` cannot be changed. The task then blocks on its wait."""
        yield TriggerEvent(None)
