"""An API server in miniature, on a clock that jumps ahead whenever everything is waiting."""

import asyncio
import contextlib
import selectors
from typing import NamedTuple

from nightrig.kube.api.errors import ApiError
from nightrig.kube.waits.stream import Change, Listing

START = 1000.0


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.now, selector = START, selectors.SelectSelector()
        selector.select = self._jump
        super().__init__(selector)

    def time(self):
        return self.now

    def _jump(self, seconds):
        self.now += seconds
        return []


class Revision(NamedTuple):
    time: float
    pods: dict  # By name.
    change: Change | None


class Server:
    """A resourceVersion is an index into `log`."""

    def __init__(self, clock):
        self.clock = clock
        self.log = [Revision(START, {}, None)]
        self.listable_from = self.watchable_from = 0
        self.away_until, self.excuse = 0, 503
        self.stalls_to_come, self.stalled_at = 0, []
        self.has_refused_a_list = False
        self.refused_watches = []  # Of which name, and from which version.
        self.watches = []

    def write(self, name, phase):
        """A phase of None deletes the pod."""
        pods, version = dict(self.log[-1].pods), str(len(self.log))
        if (old := pods.pop(name, None)) is None and phase is None:
            return
        metadata = {"name": name, "uid": old["metadata"]["uid"] if old else version, "resourceVersion": version}
        if phase is None:  # The server stamps no time on a deletion.
            change = Change("DELETED", {**old, "metadata": metadata}, old["written"])
        else:
            pods[name] = {"kind": "Pod", "metadata": metadata, "status": {"phase": phase}, "written": self.clock()}
            change = Change("MODIFIED" if old else "ADDED", pods[name], self.clock())
        self.log.append(Revision(self.clock(), pods, change))
        self.befall_watches("news")

    @property
    def has_withheld_history(self):
        """Lists can stand in for a watch, but find an object's earlier states only through its later ones."""
        gaps = (name not in each.pods for name, version in self.refused_watches for each in self.log[version:])
        return self.has_refused_a_list or any(gaps)

    def befall_watches(self, what):
        for inbox in self.watches:
            inbox.put_nowait(what)


class Stream:
    """A target without a name selects every pod but the guard's."""

    def __init__(self, server, target):
        self._server, self._target = server, target

    async def list(self, at=""):
        server = await self._answering()
        version = int(at or len(server.log) - 1)
        if version < server.listable_from:
            server.has_refused_a_list = True
            raise ApiError(410, "compacted")
        found = list(filter(self._selects, server.log[version].pods.values()))
        return Listing(found, str(version), max((pod["written"] for pod in found), default=0))

    async def watch(self, after, seconds):
        server, sent, inbox = await self._answering(), int(after), asyncio.Queue()
        if sent < server.watchable_from:
            server.refused_watches.append((self._target.name, sent))
            raise ApiError(410, "too old")
        ends, what = server.clock() + seconds, "stall" if server.stalls_to_come else "news"
        server.stalls_to_come = max(0, server.stalls_to_come - 1)
        server.watches.append(inbox)
        try:
            while what == "news":
                while sent < len(server.log) - 1:
                    sent += 1
                    if self._selects(server.log[sent].change.object):
                        yield server.log[sent].change
                what = "end"
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout_at(ends):
                        what = await inbox.get()
        finally:
            server.watches.remove(inbox)
        if what == "stall":
            server.stalled_at.append(server.clock())
            await asyncio.sleep(ends + 5 - server.clock())
        if what != "end":
            raise ApiError(0, what)

    async def _answering(self):
        await asyncio.sleep(0)
        if self._server.clock() < self._server.away_until:
            raise ApiError(self._server.excuse, "away", retry_after=self._server.excuse == 429)
        return self._server

    def _selects(self, pod):
        name = pod["metadata"]["name"]
        return name == self._target.name if self._target.name else name != "guard"
