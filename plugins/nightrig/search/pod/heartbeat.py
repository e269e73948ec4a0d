"""Wait for other workers, but only while one of them is working.

A halving search's workers wait for each other after each round. On a full cluster, or under a quota, they may hold
the very room that a lost worker's replacement needs, and then the round would never end.
"""

import contextlib
import sys
import threading
import time
import uuid
from collections.abc import Iterator

from .folder import HEARTBEAT, Folder
from .start import STOPPED

_BEAT_SECONDS = 15
_SILENCE_SECONDS = 60
_SHORTEST_PAUSE = 0.2
_LONGEST_PAUSE = 5


@contextlib.contextmanager
def beating(folder: Folder) -> Iterator[None]:
    """Show the waiting workers that this one is working."""
    stop = threading.Event()

    def beat() -> None:
        while not stop.wait(_BEAT_SECONDS):
            with contextlib.suppress(Exception):  # A bucket limits the writes to one object, and any one will do.
                folder.write(HEARTBEAT, uuid.uuid4().bytes)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def wait_for(folder: Folder, name: str) -> None:
    """Wait until the file exists. If no worker is working, exit in the way that makes the Job replace this pod."""
    began = heard = time.monotonic()
    beat = last_beat = b""
    while name not in folder.names():
        now = time.monotonic()
        with contextlib.suppress(OSError):  # There is none yet, or it is being replaced.
            beat = folder.read(HEARTBEAT)
        if beat != last_beat:
            heard, last_beat = now, beat
        elif now - heard >= _SILENCE_SECONDS:
            print("No other worker is working. Stopping, in case one of them needs this pod's room.")
            sys.exit(STOPPED)
        time.sleep(min(max(_SHORTEST_PAUSE, (now - began) / 20), _LONGEST_PAUSE))
