"""One run with the flags and files of the paper's simulator, so that its scripts and ours can replace each other."""

from dataclasses import dataclass
from pathlib import Path

from nightrig.errors import SetupError
from nightrig.simulator import inputs
from nightrig.simulator.model import Node, Pod
from nightrig.simulator.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """A run and its files. Paths are kept as given, since the names of the config files depend on their spelling."""

    settings: Settings
    cluster: str
    new_workload: str | None = None
    apps: tuple[tuple[str, str], ...] = ()  # Name and path.
    pod_snapshots: str | None = None
    node_snapshots: str | None = None
    name: str
    new_node: str

    def read(self) -> tuple[list[Node], list[Pod], list[Pod] | None, list[Pod] | None]:
        """Return the nodes, the pods, the new workload and the apps' pods."""
        nodes, pods = inputs.read_cluster(Path(self.cluster))
        inputs.warn_about_times(Path(self.cluster))
        new_workload = inputs.read_pods(self._locate(self.new_workload), nodes) if self.new_workload else None
        apps = [
            pod._replace(labels=(*pod.labels, ("simon/app-name", name)))
            for name, path in self.apps
            for pod in inputs.read_pods(self._locate(path), nodes)
        ]
        if clashes := {pod.key for pod in apps} & {pod.key for pod in pods}:
            raise SetupError(f"{self.cluster}: the pod {min(clashes)!r} is also in an app; rename one")
        return nodes, pods, new_workload, apps or None

    def _locate(self, path: str) -> Path:
        """Return the path, or the same with `.csv`, from the current folder or from the cluster's."""
        spellings = [folder / name for folder in (Path(), Path(self.cluster)) for name in (path, f"{path}.csv")]
        found = next((spelling for spelling in spellings if spelling.exists()), None)
        if found is None:
            raise SetupError(f"{path}: no such file or folder; give a CSV pod list or a folder of manifests")
        return found
