"""Pickle for another machine, and note which packages that machine will need."""

import contextlib
import functools
import io
import sys
import types
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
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


@dataclass
class Packer:
    packages: set[str] = field(default_factory=set)

    def dumps(self, value: object, what: str) -> bytes:
        """Code that pip could not bring to a worker, such as a notebook's or a file's beside it, goes along whole."""
        file = io.BytesIO()
        with contextlib.ExitStack() as registrations:
            try:
                _Pickler(file, self.packages, registrations).dump(value)
            except Exception as error:
                raise SetupError(
                    f"{what} cannot be pickled, so it cannot reach the workers: {error}. "
                    "Create locks, files and connections in fit, not in the constructor or as globals."
                ) from error
        return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, packages: set[str], registrations: contextlib.ExitStack) -> None:
        super().__init__(file)
        self._packages, self._registrations = packages, registrations

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            self._note(value.__name__)
        elif callable(value):  # Classes and functions, Cython's too.
            self._note(getattr(value, "__module__", None) or "builtins")
        return super().reducer_override(value)

    def _note(self, module_name: str) -> None:
        top = module_name.partition(".")[0]
        if top in sys.stdlib_module_names or top == "__main__":
            return
        module = sys.modules.get(top)
        # Some of scikit-learn's compiled modules call themselves by a bare name, such as `_loss`.
        is_source = module and (getattr(module, "__file__", None) or ".py").endswith(".py")
        if published := _published(top):
            self._packages.update(published)
        elif is_source and top not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            self._registrations.callback(cloudpickle.unregister_pickle_by_value, module)


def versions(names: Iterable[str]) -> dict[str, str]:
    """The driver's version of each package."""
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


@functools.cache
def _published(top: str) -> tuple[str, ...]:
    """The packages that bring a module, if they came from an index."""
    if top == "nightrig":  # An index might hold a stranger's package of that name.
        return ()
    likely = {"sklearn": "scikit-learn", "skopt": "scikit-optimize"}.get(top, top)
    if likely in (*NUMERICAL, *TOOLS, "scikit-optimize", "pandas", "pyarrow"):  # Spares reading every package's files.
        return (likely,)
    return tuple(name for name in metadata.packages_distributions().get(top, []) if _is_from_an_index(name))


def _is_from_an_index(name: str) -> bool:
    package = metadata.distribution(name)
    by_conda = (package.read_text("INSTALLER") or "").strip() == "conda"  # It records the folder of its own build.
    return by_conda or package.read_text("direct_url.json") is None
