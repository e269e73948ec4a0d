"""Where a search's files are, and the record from which another process loads it."""

import contextlib
import json
import urllib.parse
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from nightrig.errors import NightrigError, SetupError
from nightrig.search.namespace import Namespace
from nightrig.search.options import PACKAGE_OF_SCHEME, Options
from nightrig.search.packing import PYTHON
from nightrig.search.pod.folder import Folder, open_url
from nightrig.search.store import SHARED_NAME, Store

_IN_CLUSTER = "cluster"
_VERSION = 2  # 2 added halving searches, and a fit's `resumes` and `requirements`.
_RECORD = "search.json"
SEARCH = "search.pkl"


class Requirements(BaseModel):
    """What a Job must know of the fit's inputs, so that `resume` does not have to download them."""

    units: int
    """The most workers that can have work at once."""
    packages: list[str]
    urls: dict[str, str]
    versions: dict[str, str]
    """Those of the packages on which scores depend."""


class Fit(BaseModel):
    """One call of `fit`. Its first Job and its folder have the same name, which no other fit has."""

    name: str = Field(pattern=r"^[a-z0-9][a-z0-9-]*$")
    candidates: int
    workers: int
    resumes: int = Field(default=0, ge=0)
    requirements: Requirements | None = None  # Format 1 has none.

    @property
    def job_name(self) -> str:
        """Each Job has a new name, since a node may still cache the last one's ConfigMap."""
        return f"{self.name}-r{self.resumes}" if self.resumes else self.name


class Record(BaseModel):
    version: int = _VERSION
    python: str
    options: Options
    fit: Fit | None


@dataclass(frozen=True)
class Location:
    """`uri` is a bucket's URL, a path on a shared volume, or `cluster://NAMESPACE/STORE/TASK`."""

    uri: str
    namespace: Namespace
    storage_options: Mapping[str, Any] = field(repr=False)

    @classmethod
    def of(cls, options: Options, namespace: Namespace, storage_options: Mapping[str, Any]) -> "Location":
        # A run's store goes with the run, so other searches must not share it.
        name = f"{SHARED_NAME}-{namespace.owner.suffix}" if namespace.owner else SHARED_NAME
        root = options.storage or f"{_IN_CLUSTER}://{namespace.name}/{name}"
        return cls(f"{root}/{options.task_name}", namespace, storage_options)

    @property
    def store(self) -> Store | None:
        address = urllib.parse.urlsplit(self.uri)
        if address.scheme != _IN_CLUSTER:
            return None
        return Store(replace(self.namespace, name=address.netloc), address.path.strip("/").split("/")[0])

    @cached_property
    def folder(self) -> Folder:
        if self.store:
            return Folder(self.store.filesystem(), self.uri.rpartition("/")[2])
        return Folder(*open_url(self.uri, self.options_for(self.uri)))

    def options_for(self, url: str) -> Mapping[str, Any]:
        return self.storage_options if package_for(url) else {}

    def prepare(self, image: str) -> Record | None:
        """Start the default store if it is needed, and return the record that is saved here already, if any."""
        if self.store:
            self.store.ensure(image)
        with self.translate_errors("use"):
            return self.read_record()

    def save(self, pickled_search: bytes, options: Options, fit: Fit | None) -> None:
        with self.translate_errors("write to"):
            self.folder.write(SEARCH, pickled_search)
        self.save_record(options, fit)

    def save_record(self, options: Options, fit: Fit | None) -> None:
        record = Record(python=PYTHON, options=options, fit=fit)
        with self.translate_errors("write to"):
            self.folder.write(_RECORD, record.model_dump_json(indent=2).encode())

    def read_record(self) -> Record | None:
        """Return the record, or None if no search is saved here."""
        folder = self.folder
        try:
            content = json.loads(folder.read(_RECORD))
            if content["version"] > _VERSION:
                raise SetupError(
                    f"{self.uri} was saved in format {content['version']}, and this nightrig reads up to {_VERSION}. "
                    "Upgrade it."
                )
            return Record.model_validate(content)
        except FileNotFoundError:
            return None
        except (ValueError, LookupError, TypeError) as error:
            reason = error.errors()[0]["loc"] if isinstance(error, ValidationError) else error
            raise SetupError(
                f"{self.uri}/{_RECORD} is damaged, or not a saved search ({reason}). "
                "Remove it, or use another task_name."
            ) from None

    @contextlib.contextmanager
    def translate_errors(self, action: str, url: str = "") -> Iterator[None]:
        """Turn a back end's errors, which have no common base class, into `SetupError`."""
        try:
            yield
        except NightrigError:
            raise
        except ImportError as error:
            package = package_for(url or self.uri) or error.name
            raise SetupError(f"Cannot {action} {url or self.uri}. Install the package {package}.") from error
        except Exception as error:
            raise SetupError(
                f"Cannot {action} {url or self.uri}: {type(error).__name__}: {error}. "
                "Check the address, and that the driver's credentials allow it."
            ) from error


def package_for(url: str) -> str | None:
    return PACKAGE_OF_SCHEME.get(urllib.parse.urlsplit(url).scheme)
