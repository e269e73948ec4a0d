"""The programs that make up the node."""

from pathlib import Path

from nightrig.sandbox.packages import cache, conda, debian

KUBERNETES_VERSION = "1.34.3"

KUBERNETES = conda.Environment(
    "kubernetes",
    "250 MB, about 30 s",
    (
        *(f"kubernetes-{part}={KUBERNETES_VERSION}" for part in ("server", "node", "client")),
        *("etcd=3.4.16", "runc=1.4.1", "cni-plugins=1.3.0", "coredns=1.8.4"),
    ),
    cache_seen_at=cache.ON_NODE,
)

# conda-forge has none of these.
RUNTIME = debian.Packages(
    "containerd",
    "40 MB, about 15 s",
    (
        *("containerd", "catatonit", "busybox-static", "nftables"),
        *("libnftables1", "libnftnl11", "libmnl0", "libxtables12", "libjansson4", "libgmp10"),
        *("libedit2", "libtinfo6", "libbsd0", "libmd0"),
    ),
)


def kubectl() -> Path:
    return KUBERNETES.path / "bin/kubectl"


def ctr() -> Path:
    return RUNTIME.path / "usr/bin/ctr"
