"""Wait for objects to meet conditions, by listing and then watching them."""

import asyncio
from collections.abc import Sequence

from nightrig.kube.api.endpoint import Connect
from nightrig.kube.waits.spec import Outcome, Wait


def block_on(waits: Sequence[Wait], connect: Connect) -> list[Outcome]:
    """Run the loop in this thread; see `loop.wait_for`."""
    from nightrig.kube.waits import loop  # aiohttp is too slow to import while a DAG is parsed.

    return asyncio.run(loop.wait_for(waits, connect))


def block_with_timeout(waits: Sequence[Wait], connect: Connect, seconds: float) -> list[Outcome] | None:
    """Like `block_on`, but return None if the waits do not end within `seconds`."""
    from nightrig.kube.waits import loop

    try:
        return asyncio.run(asyncio.wait_for(loop.wait_for(waits, connect), seconds))
    except TimeoutError:
        return None
