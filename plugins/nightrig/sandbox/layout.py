"""The sandbox's addresses, and what lies where in its state folder."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

NODE_NAME = "sandbox"
NODE_ADDRESS = "10.244.0.1"
POD_NETWORK = "10.244.0.0/24"
SERVICE_NETWORK = "10.96.0.0/16"
API_SERVICE_ADDRESS = "10.96.0.1"
API_PORT = 6443
ETCD_PORT = 2379

# Begins the name of a short-lived folder in which mounts are tried, perhaps before the state folder is claimed.
TRIAL_PREFIX = ".nightrig-trial-"

# The node sees the state folder at a short, fixed path: sockets allow only 108 bytes, and flags no spaces.
STATE_ON_NODE = PurePosixPath("/run/nightrig/state")


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def kubeconfig(self) -> Path:
        return self.root / "kubeconfig"

    @property
    def pki(self) -> Path:
        return self.root / "pki"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def image_store(self) -> Path:
        """containerd's root, the one thing that a new cluster inherits from the last."""
        return self.root / "containerd"

    @property
    def node_disk(self) -> Path:
        """Volumes and pod logs. Pods own some of its files, so the node itself empties it."""
        return self.root / "node"

    @property
    def boot(self) -> Path:
        """Configuration and records that are true of one start only."""
        return self.root / "boot"

    @property
    def plan(self) -> Path:
        return self.boot / "plan.json"

    @property
    def init_pid(self) -> Path:
        return self.boot / "init.pid"

    @property
    def cgroups(self) -> Path:
        return self.boot / "cgroups.json"

    @property
    def ready(self) -> Path:
        return self.boot / "ready"

    @property
    def borrowed(self) -> Path:
        """Present if the last borrower to leave should stop the cluster."""
        return self.boot / "borrowed"

    @property
    def new_kinds(self) -> Path:
        """Created to tell the node that there are new CRDs."""
        return self.boot / "new-kinds"

    @property
    def addons(self) -> Path:
        return self.boot / "addons"

    @property
    def locks(self) -> Path:
        return self.root / "locks"

    @property
    def alive_lock(self) -> Path:
        """Held by the node's processes for as long as they live."""
        return self.locks / "alive"

    def on_node(self, path: Path) -> str:
        return str(STATE_ON_NODE / path.relative_to(self.root))
