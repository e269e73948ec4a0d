"""Keep track of the pods that an object owns, through any chain of owners."""

import asyncio
import contextlib
import dataclasses
import functools
import json
import time
from collections.abc import Sequence
from typing import Any, Self

import aiohttp

from nightrig.kube import objects
from nightrig.kube.api.endpoint import Connect
from nightrig.kube.api.errors import RESTART_SECONDS, ApiError
from nightrig.kube.api.kinds import POD, Kind, Target
from nightrig.kube.api.session import Session
from nightrig.kube.evidence import container_statuses
from nightrig.kube.objects import Object
from nightrig.kube.pods.spec import PodScope
from nightrig.kube.waits.loop import WATCH_SECONDS
from nightrig.kube.waits.stream import Stream

_MAX_DEPTH = 10
_MAX_DESCRIBED = 5
_LOGIN_SECONDS = 5
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, sock_read=20)


class PodWatch:
    """Lists and then watches the pods in a scope, for as long as its `async with` block lasts."""

    def __init__(self, scope: PodScope, connect: Connect) -> None:
        self._scope = scope
        # Each log has a session of its own, and a login may start a program.
        recent = functools.lru_cache(1)(lambda _: connect())
        self.connect: Connect = lambda: recent(time.monotonic() // _LOGIN_SECONDS)
        self.changed = asyncio.Event()
        self.last_error = "the API server did not answer in time"
        self._pods: dict[str, Object] = {}
        self._session, self._lock = Session(self.connect), asyncio.Lock()
        self._is_owner: dict[str, bool] = {}
        self._kinds: dict[tuple[str, str], Kind] = {}
        self._unreadable: set[str] = set()
        self._unreachable_at = 0.0

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self._keep_current())
        self._task.add_done_callback(lambda _: self.changed.set())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._task.cancel()
        await asyncio.gather(self._task, return_exceptions=True)
        await self._session.aclose()

    async def after_a_change(self, seconds: float) -> list[Object]:
        """Return the pods as soon as `changed` is set, or after so many seconds."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.changed.wait()
        self.changed.clear()
        if self._task.done():
            self._task.result()
        return list(self._pods.values())

    async def list_now(self) -> list[Object]:
        """Return the pods from a new list, since the watch may lag."""
        return [each for each in await self._list(self._scope.candidates) if await self._includes(each)]

    async def is_replaced(self, pod: Object) -> bool:
        """Whether another pod has taken this one's name."""
        found = await self._list(Target(POD, objects.namespace(pod), objects.name(pod)))
        return any(objects.uid(each) != objects.uid(pod) for each in found)

    async def expects_no_more(self) -> bool:
        """Whether every root has ended or is gone, so that no further pod will come."""
        for root in self._scope.roots:
            found = list(filter(root.includes, await self._list(root)))
            if not (found or root.uids) or not all(map(has_ended, found)):
                return False
            is_selection_of_pods = root.kind == POD and not root.name
            for reference in (each for pod in found if is_selection_of_pods for each in objects.owners(pod)):
                owner = await self._get_owner(reference)
                if owner and not has_ended(owner):
                    return False
        return True

    def tolerate(self, error: ApiError) -> None:
        """Note an error that may pass, and raise any other."""
        self.last_error = str(error)
        if error.suggests_a_restart:
            self._unreachable_at = time.time()
        is_starting = error.status in (403, 404) and time.time() < self._unreachable_at + RESTART_SECONDS
        if not (error.transient or error.status == 410 or is_starting):
            raise error.explained()

    def describe(self, pods: Sequence[Object]) -> str:
        """Return the state of the pods, for a failure's message."""
        if not pods:
            kinds = ", ".join(sorted(self._unreadable))
            return f"no pod of {self._scope}" + (f"; owners of kind {kinds} may not be read" if kinds else "")
        more = [f"{len(pods) - _MAX_DESCRIBED} more"] if len(pods) > _MAX_DESCRIBED else []
        return "; ".join([*map(_state, pods[:_MAX_DESCRIBED]), *more])

    async def _keep_current(self) -> None:
        async with contextlib.aclosing(Session(self.connect)) as session:
            stream, failures = Stream(session, self._scope.candidates), 0
            while True:
                try:
                    await self._list_and_watch(stream)
                except ApiError as error:
                    self.tolerate(error)
                    failures += 1
                    await asyncio.sleep(error.pause(failures))

    async def _list_and_watch(self, stream: Stream) -> None:
        found, position, _ = await stream.list()
        self._pods = {objects.uid(each): each for each in found if await self._includes(each)}
        self.changed.set()
        while True:
            began = time.monotonic()
            async with contextlib.aclosing(stream.watch(position, WATCH_SECONDS)) as changes:
                async for change, pod, _ in changes:
                    position = objects.version(pod)
                    if change == "DELETED":
                        self._pods.pop(objects.uid(pod), None)
                    elif change != "BOOKMARK" and await self._includes(pod):
                        self._pods[objects.uid(pod)] = pod
                        self.changed.set()
            if time.monotonic() < began + 1:
                raise ApiError(0, "the watch was cut short")

    async def _includes(self, pod: Object) -> bool:
        if self._scope.roots == [self._scope.candidates]:
            return self._scope.candidates.includes(pod)
        return await self._is_root(pod, objects.name(pod), objects.uid(pod)) or await self._is_owned(pod, _MAX_DEPTH)

    async def _is_owned(self, obj: Object, depth: int) -> bool:
        for reference in objects.owners(obj):
            uid = reference["uid"]
            if uid not in self._is_owner:
                is_root = await self._is_root(reference, reference["name"], uid)
                owner = None if is_root or depth == 0 else await self._get_owner(reference)
                self._is_owner[uid] = is_root or (owner is not None and await self._is_owned(owner, depth - 1))
            if self._is_owner[uid]:
                return True
        return False

    async def _is_root(self, typed: Object, name: str, uid: str) -> bool:
        for root in self._scope.roots:
            if root.kind.group_kind == objects.group_kind(typed) and root.name in ("", name):
                uids = root.uids or map(objects.uid, await self._list(dataclasses.replace(root, name=name)))
                if uid in uids:
                    return True
        return False

    async def _get_owner(self, reference: Object) -> Object | None:
        """Return an owner, or None if it is gone or may not be read. It may be that of somebody else's pod."""
        try:
            kind = await self._kind_of(reference)
            owner: Object = await self._get(kind.path(self._scope.candidates.namespace, reference["name"]))
        except ApiError as error:
            if error.status not in (403, 404) or time.time() < self._unreachable_at + RESTART_SECONDS:
                raise
            if error.status == 403:
                self._unreadable.add(reference["kind"])
            return None
        return owner if objects.uid(owner) == reference["uid"] else None

    async def _kind_of(self, reference: Object) -> Kind:
        version, name = reference["apiVersion"], reference["kind"]
        if (version, name) not in self._kinds:
            for each in (await self._get(f"/apis/{version}" if "/" in version else f"/api/{version}"))["resources"]:
                if "/" not in each["name"]:
                    self._kinds[version, each["kind"]] = Kind(version, each["kind"], each["name"], each["namespaced"])
        if (version, name) not in self._kinds:
            raise ApiError(404, f"{name} is not served")
        return self._kinds[version, name]

    async def _get(self, path: str) -> Any:
        async with self._lock, self._session.request("GET", path, timeout=_TIMEOUT) as reply:
            return json.loads(await reply.read())

    async def _list(self, target: Target) -> list[Object]:
        async with self._lock:
            return (await Stream(self._session, target).list()).found


def has_ended(obj: Object) -> bool:
    """Whether a pod or a job of any kind has succeeded or failed."""
    has_failed = objects.get_in(obj, "status", "phase") == "Failed" or objects.is_true(obj, "Failed")
    return has_failed or objects.has_succeeded(obj)


def container_names(pod: Object) -> list[str]:
    return [each["name"] for key in ("containers", "initContainers") for each in pod["spec"].get(key) or []]


def _state(pod: Object) -> str:
    reasons = (objects.get_in(each, "state", "waiting", "reason") for each in container_statuses(pod))
    return ", ".join([f"{objects.title(pod)}: {objects.state(pod)}", *dict.fromkeys(filter(None, reasons))])
