"""The user's options: how the workers run and where the files go. A saved search holds them."""

import os
import re
import urllib.parse
from collections.abc import Mapping
from pathlib import PurePosixPath
from types import MappingProxyType
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictInt, ValidationError

from nightrig import paths
from nightrig.errors import SetupError, did_you_mean
from nightrig.search.packing import STOCK_IMAGE

PACKAGE_OF_SCHEME = MappingProxyType({"s3": "s3fs", "gs": "gcsfs", "gcs": "gcsfs"})

_Name = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$")]
_Path = Annotated[str, BeforeValidator(lambda value: os.fspath(value) if isinstance(value, os.PathLike) else value)]
_TASK_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,199}")


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    task_name: str
    namespace: _Name
    workers: Annotated[StrictInt, Field(ge=1)] | None
    storage: _Path | None
    volumes: dict[_Path, _Name]
    secret: _Name | None
    image: Annotated[str, Field(pattern=r"^\S+$")] | None
    packages: list[str]
    requests: dict[str, str]
    limits: dict[str, str]
    node_selector: dict[str, str]

    @property
    def pod_image(self) -> str:
        return self.image or STOCK_IMAGE

    def reachable(self, location: str, what: str) -> str:
        """Return `location` as a URL or an absolute path. Raise if the workers could not reach it."""
        address = urllib.parse.urlsplit(location)
        if "@" in address.netloc or (address.scheme and address.query):
            raise SetupError(
                f"{what} must hold no credentials or query, since the workers' manifest shows it. "
                "Give them to the driver in storage_options=, and to the workers in secret=."
            )
        if address.scheme in PACKAGE_OF_SCHEME and address.netloc:
            return location.rstrip("/")
        if address.scheme not in ("", "file"):
            raise SetupError(f"{what} is {location!r}. Give s3://BUCKET/…, gs://BUCKET/… or a path on a shared volume.")
        path = os.path.abspath(os.path.expanduser(location.removeprefix("file://")))  # noqa: PTH100, PTH111 (as text)
        if not any(PurePosixPath(path).is_relative_to(mount) for mount in self.volumes):
            raise SetupError(
                f"{what} is {path}, which the workers cannot see. If it is on a shared volume, "
                "say so with volumes={MOUNT_PATH: CLAIM}."
            )
        return path


def validate(**given: Any) -> Options:
    try:
        options = Options(**given)
    except ValidationError as error:
        first = error.errors()[0]
        raise SetupError(f"{first['loc'][0]}= cannot be {first['input']!r}. {first['msg']}.") from None
    if not _TASK_NAME.fullmatch(options.task_name):
        raise SetupError(f"task_name= cannot be {options.task_name!r}. Use up to 200 letters, digits, '.', '_' or '-'.")
    if options.storage is None:
        return options
    return options.model_copy(update={"storage": options.reachable(options.storage, "storage=")})


def for_resume(options: Options, given: Mapping[str, Any], uri: str) -> Options:
    """Return the options with the given ones in their place. `requests` and `limits` change resource by resource."""
    values = options.model_dump()
    for name, value in given.items():
        if name in ("kubeconfig", "context", "storage_options"):
            raise SetupError(f"resume takes no {name}=. Give it to ParallelSearch.load, and resume what that returns.")
        if name not in values:
            raise SetupError(f"resume has no option {name}=.{did_you_mean(name, values)} It takes ParallelSearch's.")
        if name in ("requests", "limits") and isinstance(value, Mapping):
            value = {resource: amount for resource, amount in {**values[name], **value}.items() if amount is not None}
        values[name] = {} if value is None and isinstance(values[name], dict) else value
    changed = validate(**values)
    was_moved = f"{changed.storage}/{changed.task_name}" == uri
    for name in ("task_name", "namespace", *(() if was_moved else ("storage",))):
        if getattr(changed, name) != getattr(options, name):
            raise SetupError(f"resume cannot change {name}=. Leave it out, or fit a new ParallelSearch.")
    return changed


def options_from_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options of `ParallelSearch` that a DAG's params set. Refuse storage that may not be used."""
    given = {name: params[name] or None for name in ("workers", "image", "storage", "secret", "volumes")}
    if given["storage"]:
        location = Options.model_construct(volumes=given["volumes"] or {}).reachable(given["storage"], "storage")
        if location.startswith("/"):
            paths.require_in_user_folders(location)
    return given
