"""The record by which another process finds a search again."""

import json

from pydantic import BaseModel, Field, ValidationError

from nightrig.errors import SetupError
from nightrig.search.options import Options
from nightrig.search.pod.folder import Folder

VERSION = 1
RECORD = "search.json"
SEARCH = "search.pkl"


class Fit(BaseModel):
    """One call of `fit`. Its Job and its folder have the same name, which no other fit has."""

    name: str = Field(pattern=r"^[a-z0-9][a-z0-9-]*$")
    candidates: int
    workers: int


class Record(BaseModel):
    version: int = VERSION
    python: str
    options: Options
    fit: Fit | None


def write(folder: Folder, record: Record, search: bytes) -> None:
    folder.write(SEARCH, search)
    folder.write(RECORD, record.model_dump_json(indent=2).encode())


def read(folder: Folder, uri: str) -> Record | None:
    try:
        content = json.loads(folder.read(RECORD))
        if content["version"] > VERSION:
            raise SetupError(
                f"{uri} was saved in format {content['version']}, and this nightrig reads up to {VERSION}. Upgrade it."
            )
        return Record.model_validate(content)
    except FileNotFoundError:
        return None
    except (ValueError, LookupError, TypeError) as error:
        reason = error.errors()[0]["loc"] if isinstance(error, ValidationError) else error
        raise SetupError(
            f"{uri}/{RECORD} is damaged, or not a saved search ({reason}). Remove it, or use another task_name."
        ) from None
