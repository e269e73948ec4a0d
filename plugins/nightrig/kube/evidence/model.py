"""Evidence as data, for XCom and the run record."""

from pydantic import BaseModel, Field

from nightrig.kube.objects import Object
from nightrig.kube.times.stamps import Stamps


class Event(BaseModel):
    time: float
    type: str
    reason: str
    subject: str
    subject_uid: str
    message: str
    count: int
    version: int = 0  # The resourceVersion of the write that `time` belongs to, if that is known.


class Log(BaseModel):
    pod: str
    container: str
    text: str


class Controller(BaseModel):
    """An operator's Deployment. `problem` says why it could not be read."""

    name: str
    place: str = ""
    images: list[str] = []
    wanted: int = 0
    ready: int = 0
    logs: list[Log] = []
    problem: str = ""


class Evidence(BaseModel):
    objects: list[Object] = []
    events: list[Event] = []
    logs: list[Log] = []
    controllers: list[Controller] = []
    omissions: list[str] = []
    stamps: list[Stamps] = Field(default_factory=list, exclude=True)  # Also of objects that were left out.
