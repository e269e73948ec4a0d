"""Where a sweep's nodes and pods come from: files, fetched traces, or the synthetic generator."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nightrig.errors import SetupError
from nightrig.settings import Settings
from nightrig.simulator import inputs
from nightrig.simulator.model import Node, Pod
from nightrig.simulator.settings import check_choice
from nightrig.simulator.traces import synthetic

_SYNTHETIC = "synthetic:"


@dataclass(frozen=True)
class Source:
    name: str
    path: Path | None  # None for what the generator makes.

    def read_nodes(self) -> list[Node]:
        if self.path:
            return inputs.read_nodes(self.path)
        check_choice("synthetic node list", self._variant, ["nodes"])
        return synthetic.nodes()

    def read_pods(self, nodes: Sequence[Node]) -> list[Pod]:
        if self.path:
            return inputs.read_pods(self.path, nodes)
        check_choice("synthetic trace", self._variant, synthetic.MIXES)
        return synthetic.pods(self._variant)

    def __str__(self) -> str:
        return str(self.path or self.name)

    @property
    def _variant(self) -> str:
        return self.name.removeprefix("synthetic_")


def fetched() -> Path:
    """The folder that `nightrig traces fetch` fills."""
    return Settings().cache / "traces"


def locate(reference: str, beside: Path) -> Source:
    """A path is looked for beside the sweep file, then among the fetched traces."""
    if reference.startswith(_SYNTHETIC):
        variant = reference.removeprefix(_SYNTHETIC)
        check_choice("synthetic source", variant, ["nodes", *synthetic.MIXES])
        return Source(f"synthetic_{variant}", None)
    portable = Path(reference.replace("\\", "/"))
    try:
        for path in (beside / reference, beside / portable.expanduser(), fetched() / portable):
            if reference and path.exists():
                return Source(path.resolve().name if path.is_dir() else path.stem, path)
    except (OSError, RuntimeError, ValueError) as error:
        raise SetupError(f"cannot look for {reference!r:.80} ({type(error).__name__}); check the path") from None
    is_openb = portable.parts[:1] == ("openb",)
    cure = "run `nightrig traces fetch openb`" if is_openb else "paths are relative to the sweep file"
    raise SetupError(f"{reference!r} is not in {beside}; {cure}")
