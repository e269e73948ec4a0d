"""Where one search's files are, for the driver and for its workers."""

import contextlib
import os
import urllib.parse
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from nightrig.errors import NightrigError, SetupError
from nightrig.search import store
from nightrig.search.options import PACKAGE_OF_SCHEME, Options
from nightrig.search.pod.folder import Folder, open_url
from nightrig.search.site import Site
from nightrig.search.store import Store

_IN_CLUSTER = "cluster"
_USER_IN_PLACE_OF_ROOT = 1000


@dataclass(frozen=True)
class Location:
    """`uri` is a bucket's URL, a path on a shared volume, or `cluster://NAMESPACE/STORE/TASK`."""

    uri: str
    site: Site
    storage_options: Mapping[str, Any] = field(repr=False)

    @classmethod
    def of(cls, options: Options, site: Site, storage_options: Mapping[str, Any]) -> "Location":
        # A run's store goes with the run, so other searches must not share it.
        name = f"{store.SHARED_NAME}-{site.owner.suffix}" if site.owner else store.SHARED_NAME
        root = options.storage or f"{_IN_CLUSTER}://{site.namespace}/{name}"
        return cls(f"{root}/{options.task_name}", site, storage_options)

    @property
    def store(self) -> Store | None:
        address = urllib.parse.urlsplit(self.uri)
        if address.scheme != _IN_CLUSTER:
            return None
        return Store(Site(self.site.cluster, address.netloc, self.site.owner), address.path.strip("/").split("/")[0])

    @cached_property
    def folder(self) -> Folder:
        if self.store:
            return Folder(self.store.filesystem(), self.uri.rpartition("/")[2])
        return Folder(*open_url(self.uri, self.options_for(self.uri)))

    def options_for(self, url: str) -> Mapping[str, Any]:
        return self.storage_options if package_for(url) else {}

    @contextlib.contextmanager
    def explaining(self, action: str, url: str = "") -> Iterator[None]:
        """Storage back ends have no common base for their errors."""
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


def worker_user() -> int:
    return _own_user() or _USER_IN_PLACE_OF_ROOT


def _own_user() -> int | None:
    return os.getuid() if hasattr(os, "getuid") else None
