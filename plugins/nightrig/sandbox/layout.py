"""The sandbox's addresses, and the files in its state folder."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

NODE_NAME = "sandbox"
NODE_ADDRESS = "10.244.0.1"
POD_NETWORK = "10.244.0.0/24"
SERVICE_NETWORK = "10.96.0.0/16"
API_SERVICE_ADDRESS = "10.96.0.1"
API_PORT = 6443
ETCD_PORT = 2379

# Begins the name of a temporary folder in which mounts are tried, perhaps before the state folder is claimed.
TRIAL_PREFIX = ".nightrig-trial-"

# The node sees the state folder at a short, fixed path: sockets allow only 108 bytes, and flags no spaces.
STATE_ON_NODE = PurePosixPath("/run/nightrig/state")


class Layout:
    """The paths in one state folder."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.kubeconfig = root / "kubeconfig"
        self.port = root / "port"
        self.pki = root / "pki"
        self.logs = root / "logs"
        self.image_store = root / "containerd"  # The only thing that a new cluster inherits from the last.
        self.node_disk = root / "node"  # Volumes and pod logs. Pods own some of its files, so the node empties it.
        self.locks = root / "locks"
        self.alive_lock = self.locks / "alive"  # Held by the node's processes for as long as they live.

        self.boot = root / "boot"  # Emptied at every start.
        self.plan = self.boot / "plan.json"
        self.init_pid = self.boot / "init.pid"
        self.cgroups = self.boot / "cgroups.json"
        self.ready = self.boot / "ready"
        self.borrowed = self.boot / "borrowed"  # Exists if the last borrower to leave should stop the cluster.
        self.new_kinds = self.boot / "new-kinds"  # Created to tell the node that there are new CRDs.
        self.addons = self.boot / "addons"

    def api_port(self) -> int:
        """Return the machine's loopback port that leads to the API server."""
        return int(self.port.read_text())


INSIDE = Layout(Path(STATE_ON_NODE))  # As the node sees it.


@dataclass(frozen=True)
class Plan:
    """What the node's first process runs. It is handed over as JSON in `Layout.plan`."""

    cache: str
    cgroup_name: str
    in_own_scope: bool
    environment: dict[str, str]
    network_setup: list[list[str]]
    daemons: dict[str, list[str]]
