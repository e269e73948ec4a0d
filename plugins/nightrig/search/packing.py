"""Pickle for another machine, and note which packages that machine will need."""

import contextlib
import io
import pickle
import sys
import types
from collections.abc import Collection, Iterable
from functools import cache
from importlib import metadata
from typing import Any

import cloudpickle
from packaging.utils import canonicalize_name

from nightrig.errors import SetupError

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
STOCK_IMAGE = f"python:{PYTHON}-slim"
# Scores depend on these, so a worker must have the driver's very versions.
NUMERICAL = ("scikit-learn", "numpy", "scipy")
# The image's own version of these will do, unless `required_majors` or another package needs a different one.
TOOLS = ("cloudpickle", "fsspec", "joblib")


class Packer:
    """Pickles values, and collects in `packages` what a worker must install to load them."""

    def __init__(self) -> None:
        self.packages: set[str] = set()
        self._installed = cache(metadata.packages_distributions)
        self._by_module: dict[str, list[str]] = {"nightrig": []}  # An index might hold an unrelated "nightrig".

    def dumps(self, value: object, what: str) -> bytes:
        """Pickle a value. Code that pip could not install, such as a notebook's, is pickled by value."""
        file = io.BytesIO()
        with contextlib.ExitStack() as registrations:
            try:
                _Pickler(file, self, registrations).dump(value)
            except Exception as error:
                raise SetupError(
                    f"{what} cannot be pickled, so it cannot reach the workers: {error}. "
                    "Create locks, files and connections in fit, not in the constructor or as globals."
                ) from error
        return file.getvalue()

    def packages_for(self, top_module: str) -> list[str]:
        """Return the packages that provide a top-level module, if they came from an index."""
        likely = {"sklearn": "scikit-learn", "skopt": "scikit-optimize"}.get(top_module, top_module)
        if likely in (*NUMERICAL, *TOOLS, "scikit-optimize", "pandas", "pyarrow"):  # Spares reading every package.
            return [likely]
        if top_module not in self._by_module:
            self._by_module[top_module] = list(filter(_is_from_an_index, self._installed().get(top_module, [])))
        return self._by_module[top_module]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, packer: Packer, registrations: contextlib.ExitStack) -> None:
        super().__init__(file)
        self._packer, self._registrations = packer, registrations

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            self._record_module(value.__name__)
        elif callable(value):  # Classes and functions, Cython's too.
            self._record_module(getattr(value, "__module__", None) or "builtins")
        return super().reducer_override(value)

    def _record_module(self, module_name: str) -> None:
        top = module_name.partition(".")[0]
        if top in sys.stdlib_module_names or top == "__main__":
            return
        module = sys.modules.get(top)
        # Some of scikit-learn's compiled modules call themselves by a bare name, such as `_loss`.
        is_source = module and (getattr(module, "__file__", None) or ".py").endswith(".py")
        if published := self._packer.packages_for(top):
            self._packer.packages.update(published)
        elif is_source and top not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            self._registrations.callback(cloudpickle.unregister_pickle_by_value, module)


def loads(content: bytes, uri: str) -> Any:
    """Load a pickle of the search at `uri`."""
    try:
        return pickle.loads(content)
    except Exception as error:
        raise SetupError(
            f"Cannot load the search at {uri}: {error!r}. Use the packages and versions that it was fitted with."
        ) from error


def versions(names: Iterable[str]) -> dict[str, str]:
    """Return the driver's version of each package."""
    try:
        return {canonicalize_name(name): metadata.version(name) for name in sorted(names)}
    except metadata.PackageNotFoundError as error:
        raise SetupError(
            f"The search needs the package {error.name}, which the driver lacks. Install it with pip. "
            "In packages=, give bare names: the workers get the driver's versions."
        ) from None


def required_majors(pickled: Collection[str]) -> dict[str, str]:
    """Return the major version that workers need of each tool, given the packages that the pickles refer to."""
    # Code that is pickled by value is rebuilt by cloudpickle's own functions, which move between major versions.
    return {name: version.partition(".")[0] for name, version in versions({"cloudpickle"} & {*pickled}).items()}


def _is_from_an_index(name: str) -> bool:
    package = metadata.distribution(name)
    by_conda = (package.read_text("INSTALLER") or "").strip() == "conda"  # It records the folder of its own build.
    return by_conda or package.read_text("direct_url.json") is None
