"""Notice when the workers of one run do not see the same `NIGHTRIG_STORAGE`."""

import socket
import uuid
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel

from nightrig import disk

_MARK = "storage-id"


class Location(BaseModel):
    """The storage as one worker sees it. Equal paths on two machines may be two disks, so a folder holds a mark."""

    host: str
    address: str
    identity: str

    def __str__(self) -> str:
        return f"{self.address} on {self.host}"


def current_location() -> Location | None:
    """Return this worker's storage, or None if the folder cannot be written. The verdict reports that."""
    from nightrig import storage  # Parsing a DAG should not pay for fsspec.

    address = storage.shown()
    try:
        identity = _mark_in(Path(address).expanduser()) if storage.is_local() else address
    except OSError:
        return None
    return Location(host=socket.gethostname(), address=address, identity=identity)


def mismatch(places: Mapping[str, Location]) -> str:
    """Return an error message if the tasks, by id, see different storage, and otherwise an empty string."""
    distinct = {place.identity: f"task {task_id} has {place}" for task_id, place in reversed(list(places.items()))}
    if len(distinct) < 2:
        return ""
    return (
        f"The workers do not share NIGHTRIG_STORAGE: {'; '.join(sorted(distinct.values()))}. "
        "Give all of Airflow's machines one bucket, such as s3://bucket/nightrig, or one shared volume."
    )


def _mark_in(folder: Path) -> str:
    mark = folder / _MARK
    disk.write_if_absent(mark, uuid.uuid4().hex.encode())
    return mark.read_text()
