"""The daemons' configuration files and command lines."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from nightrig.sandbox import tasks
from nightrig.sandbox.images.base import PAUSE_NAME
from nightrig.sandbox.layout import (
    API_PORT,
    ETCD_PORT,
    INSIDE,
    NODE_ADDRESS,
    NODE_NAME,
    POD_NETWORK,
    SERVICE_NETWORK,
    Layout,
    Plan,
)
from nightrig.sandbox.node import linux, pki, programs
from nightrig.sandbox.packages import cache

_BOOT, _PKI = INSIDE.boot, INSIDE.pki
_VOLUME_PLUGINS = "/var/lib/kubelet/volume-plugins"  # The default is under /usr, which is the machine's.


async def write(layout: Layout, port: int, *, in_own_scope: bool) -> None:
    """Write the certificates, kubeconfigs, configuration files and plan for one start."""
    pki.ensure(layout.pki)
    pki.write_kubeconfig(layout.kubeconfig, layout.pki, "admin", port)
    for holder in ("admin", "kubelet"):
        pki.write_kubeconfig(layout.boot / f"{holder}.kubeconfig", layout.pki, holder, API_PORT)
    has_cgroups = linux.is_root() or in_own_scope
    runtime = cache.seen_from(cache.ON_NODE, programs.RUNTIME.path) / "usr"
    files: dict[str, str | dict[str, Any]] = {
        "bin/nft": f'#!/bin/sh\nLD_LIBRARY_PATH={runtime}/lib/x86_64-linux-gnu exec {runtime}/sbin/nft "$@"\n',
        "cni/pods.conflist": _pod_network(),
        "container.json": await _container_defaults(),
        "containerd.toml": _containerd(has_cgroups=has_cgroups),
        "containerd-without-cri.toml": _containerd_head("grpc.v1.cri"),
        "Corefile": _coredns(),
        "kubelet.json": _kubelet(has_cgroups=has_cgroups),
        "kube-proxy.json": _kube_proxy(),
        "resolv.conf": f"nameserver {NODE_ADDRESS}\n",
    }
    for name, content in files.items():
        file = layout.boot / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
    (layout.boot / "bin/nft").chmod(0o755)
    ip = [f"{runtime}/bin/busybox", "ip"]
    plan = Plan(
        cache=str(cache.root()),
        cgroup_name=f"nightrig-{cache.digest(str(layout.root))}",
        in_own_scope=in_own_scope,
        environment={
            "PATH": f"{_BOOT}/bin:{programs.KUBERNETES.mounted}/bin:{runtime}/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": "/tmp",
            "GOGC": "200",  # The daemons collect garbage half as often, for a little more memory.
        },
        network_setup=[
            [*ip, "link", "set", "lo", "up"],
            [*ip, "address", "add", f"{NODE_ADDRESS}/32", "dev", "lo"],
            # There is no default route, and a packet needs some route before kube-proxy's rules can redirect it.
            [*ip, "route", "add", SERVICE_NETWORK, "dev", "lo", "src", NODE_ADDRESS],
        ],
        daemons=_commands(),
    )
    layout.plan.write_text(json.dumps(dataclasses.asdict(plan), indent=2))


def _commands() -> dict[str, list[str]]:
    etcd = f"http://127.0.0.1:{ETCD_PORT}"
    sole_controller = [f"--kubeconfig={_BOOT}/admin.kubeconfig", "--leader-elect=false", "--secure-port=0"]
    manager = ["kube-controller-manager", *sole_controller, "--kube-api-qps=500", "--kube-api-burst=1000"]
    return {
        "etcd": [
            "etcd",
            "--data-dir=/run/etcd",  # In memory: every start is a new cluster.
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            "--listen-peer-urls=http://127.0.0.1:2380",
            "--heartbeat-interval=20",
            "--election-timeout=100",  # A lone member still waits this long to elect itself.
            "--logger=zap",
        ],
        "kube-apiserver": [
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            f"--advertise-address={NODE_ADDRESS}",
            f"--secure-port={API_PORT}",
            f"--service-cluster-ip-range={SERVICE_NETWORK}",
            "--authorization-mode=Node,RBAC",
            "--allow-privileged",
            f"--client-ca-file={_PKI}/ca.crt",
            f"--tls-cert-file={_PKI}/apiserver.crt",
            f"--tls-private-key-file={_PKI}/apiserver.key",
            f"--kubelet-certificate-authority={_PKI}/ca.crt",
            f"--kubelet-client-certificate={_PKI}/admin.crt",
            f"--kubelet-client-key={_PKI}/admin.key",
            "--kubelet-preferred-address-types=InternalIP",
            "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
            f"--service-account-key-file={_PKI}/service-accounts.key",
            f"--service-account-signing-key-file={_PKI}/service-accounts.key",
            # The aggregation layer: how the API server tells an extension's server who is asking.
            f"--proxy-client-cert-file={_PKI}/front-proxy.crt",
            f"--proxy-client-key-file={_PKI}/front-proxy.key",
            f"--requestheader-client-ca-file={_PKI}/front-proxy-ca.crt",
            f"--requestheader-allowed-names={pki.FRONT_PROXY}",
            "--requestheader-username-headers=X-Remote-User",
            "--requestheader-group-headers=X-Remote-Group",
            "--requestheader-extra-headers-prefix=X-Remote-Extra-",
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
            "--watch-cache=false",  # The cache needs progress notifications, which this etcd is too old to send.
        ],
        "kube-controller-manager": [
            *manager,
            "--controllers=*,-garbage-collector-controller",
            f"--root-ca-file={_PKI}/ca.crt",
            f"--service-account-private-key-file={_PKI}/service-accounts.key",
            "--enable-hostpath-provisioner",
            f"--flex-volume-plugin-dir={_VOLUME_PLUGINS}",
            "--node-monitor-period=1s",
            "--pvclaimbinder-sync-period=1s",
        ],
        # A process of its own, so that it can be restarted alone.
        "garbage-collector": [*manager, "--controllers=garbage-collector-controller"],
        "kube-scheduler": ["kube-scheduler", *sole_controller],
        "kubelet": [
            "kubelet",
            f"--config={_BOOT}/kubelet.json",
            f"--kubeconfig={_BOOT}/kubelet.kubeconfig",
            f"--node-ip={NODE_ADDRESS}",
        ],
        "kube-proxy": ["kube-proxy", f"--config={_BOOT}/kube-proxy.json"],
        "coredns": ["coredns", "-conf", f"{_BOOT}/Corefile"],
        "containerd": ["containerd", f"--config={_BOOT}/containerd.toml"],
        "containerd-without-cri": [
            "containerd",
            f"--config={_BOOT}/containerd-without-cri.toml",
            "--address=/run/containerd/without-cri.sock",
        ],
    }


def _pod_network() -> dict[str, Any]:
    addresses = {"type": "host-local", "ranges": [[{"subnet": POD_NETWORK}]], "routes": [{"dst": SERVICE_NETWORK}]}
    # Routed links, because Services over a bridge need br_netfilter, which the kernel never loads by itself.
    return {"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": addresses}]}


async def _container_defaults() -> dict[str, Any]:
    spec: dict[str, Any] = json.loads(await tasks.run(programs.ctr(), "oci", "spec"))
    spec["process"].pop("rlimits", None)  # It would allow only 1,024 open files.
    mount = {"source": str(cache.ON_NODE), "destination": str(cache.IN_CONTAINERS)}
    spec["mounts"].append({"type": "bind", **mount, "options": ["bind", "ro"]})
    return spec


def _containerd_head(*also_disabled: str) -> str:
    # The first would create /opt/containerd on the machine; the others probe for filesystems that we never use.
    unused = ["internal.v1.opt", *(f"snapshotter.v1.{kind}" for kind in ("aufs", "btrfs", "devmapper", "zfs"))]
    disabled = [f"io.containerd.{plugin}" for plugin in (*unused, *also_disabled)]
    return f"version = 2\ndisabled_plugins = {json.dumps(disabled)}\n"


def _containerd(*, has_cgroups: bool) -> str:
    return f"""{_containerd_head()}
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE_NAME}"
disable_apparmor = true
disable_cgroup = {json.dumps(not has_cgroups)}
restrict_oom_score_adj = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{programs.KUBERNETES.mounted}/lib/cni"
conf_dir = "{_BOOT}/cni"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "{_BOOT}/container.json"
"""


def _coredns() -> str:
    return f"""\
cluster.local in-addr.arpa ip6.arpa {{
    bind {NODE_ADDRESS}
    errors
    kubernetes {{
        kubeconfig {_BOOT}/admin.kubeconfig {pki.CONTEXT}
        pods insecure
    }}
}}
# With nowhere to forward to, the answer would be SERVFAIL, which clients retry.
. {{
    bind {NODE_ADDRESS}
    template ANY ANY {{
        rcode NXDOMAIN
    }}
}}
"""


def _kubelet(*, has_cgroups: bool) -> dict[str, Any]:
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"x509": {"clientCAFile": f"{_PKI}/ca.crt"}},
        "tlsCertFile": f"{_PKI}/kubelet.crt",
        "tlsPrivateKeyFile": f"{_PKI}/kubelet.key",
        "clusterDNS": [NODE_ADDRESS],
        "clusterDomain": "cluster.local",
        "resolvConf": f"{_BOOT}/resolv.conf",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "volumePluginDir": _VOLUME_PLUGINS,
        "cgroupDriver": "cgroupfs",
        "cgroupsPerQOS": has_cgroups,
        "enforceNodeAllocatable": ["pods"] if has_cgroups else [],
        "featureGates": {
            "KubeletInUserNamespace": not linux.is_root(),
            # This kubelet can take a pod that is deleted as it starts for one to resize, and then panics.
            "InPlacePodVerticalScaling": False,
        },
        "failCgroupV1": False,
        "failSwapOn": False,
        "makeIPTablesUtilChains": False,
        "protectKernelDefaults": True,
        "oomScoreAdj": _own_oom_score(),
        # Evict no pod for a full disk, and collect no image, since it could not be pulled again.
        "evictionHard": {"memory.available": "100Mi"},
        "imageGCHighThresholdPercent": 100,
        "nodeStatusUpdateFrequency": "2s",
        "syncFrequency": "10s",
    }


def _kube_proxy() -> dict[str, Any]:
    return {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "clientConnection": {"kubeconfig": f"{_BOOT}/admin.kubeconfig"},
        "hostnameOverride": NODE_NAME,
        "clusterCIDR": POD_NETWORK,
        "mode": "nftables",
        "oomScoreAdj": _own_oom_score(),
        # Zero leaves these settings, which are the whole machine's, alone.
        "conntrack": {"maxPerCore": 0, "tcpCloseWaitTimeout": "0s", "tcpEstablishedTimeout": "0s"},
    }


def _own_oom_score() -> int:
    """Return our OOM score. Lowering it, as the daemons do by default, takes a capability that root may lack."""
    return int(Path("/proc/self/oom_score_adj").read_text())
