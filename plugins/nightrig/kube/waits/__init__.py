"""The wait engine: conditions, what a history means for them, and the one loop that follows a history."""

import asyncio
from collections.abc import Sequence

from nightrig.kube.endpoint import Connect
from nightrig.kube.waits.spec import Outcome, Wait


def block_on(waits: Sequence[Wait], connect: Connect) -> list[Outcome]:
    """Run the loop in this thread; see `loop.wait_for`."""
    from nightrig.kube.waits import loop  # aiohttp is too slow to import while a DAG is parsed.

    return asyncio.run(loop.wait_for(waits, connect))
