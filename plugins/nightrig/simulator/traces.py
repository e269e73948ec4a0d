"""Where traces come from: files, the paper's production traces, or a generator that is the same on every machine."""

import hashlib
import http.client
import random
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from nightrig.errors import SetupError
from nightrig.settings import Settings
from nightrig.simulator import files, inputs
from nightrig.simulator.model import WHOLE_GPU, Job, Node, Pod
from nightrig.simulator.settings import check_choice

_SYNTHETIC = "synthetic:"
SYNTHETIC_NODES, SYNTHETIC_PODS, SYNTHETIC_SEED = 400, 3000, 1
# How often a pod is CPU-only, shares a GPU, takes one, or takes several.
SYNTHETIC_MIXES = {"mixed": (12, 40, 44, 4), "sharing": (5, 80, 14, 1)}
_MACHINES = {  # Cores, GiB, GPUs and model, and how common each machine is.
    (96, 512, 8, "A100"): 35,
    (64, 256, 4, "V100M32"): 20,
    (96, 384, 2, "T4"): 30,
    (24, 128, 2, "P100"): 10,
    (16, 64, 1, "A10"): 5,
}

_JOB_KINDS = {  # Queue, priority, pods, each pod's GPUs and the median minutes, and how common each job is.
    ("research", 0, 1, 1, 60): 45,
    ("research", 0, 1, 2, 90): 12,
    ("research", 0, 1, 4, 120): 8,
    ("research", 0, 1, 8, 150): 5,
    ("research", 0, 2, 8, 180): 2,
    ("production", 100, 1, 1, 30): 20,
    ("production", 100, 1, 4, 60): 5,
    ("production", 100, 1, 8, 90): 3,
}
_JOBS_BY_HOUR = (1,) * 8 + (2,) * 11 + (1,) * 5

# Alibaba's production traces, as published in hkust-adsl/kubernetes-scheduler-simulator.
OPENB_CREDIT = "Traces by Alibaba, from Weng et al., 'Beware of Fragmentation', USENIX ATC 2023 (Apache-2.0)."
_OPENB_COMMIT = "8f3d6417353c5083c6d56617f255fadd8dc306bc"
OPENB_URL = f"https://raw.githubusercontent.com/hkust-adsl/kubernetes-scheduler-simulator/{_OPENB_COMMIT}/data/csv"
OPENB_SHA256 = {
    "openb_node_list_all_node.csv": "5a85c2af79c66a1efff8bbcbda430400aae56d8431370d738480967e1a9c6b15",
    "openb_node_list_gpu_node.csv": "2beca64b4d3dfa342036a34b56a495c6cef9225db836c81f541282cb1df320b5",
    "openb_pod_list_cpu050.csv": "747f43247bffc2b0bb081d7f61f0705ca8d390dafc0b647e642c92f3baf3ba1e",
    "openb_pod_list_cpu100.csv": "bec1c33fbdde61fd463877534ec79b393aec73e1cbb22d55fab9f166ac480982",
    "openb_pod_list_cpu200.csv": "b7e9d8a1a601da84d6e0b4110b19ef5001be5e4796d33e7b82f166ba95161f87",
    "openb_pod_list_cpu250.csv": "134c21ff96d57533df8a37b67632972884fec9396e77cd0898ddc370cc8e607d",
    "openb_pod_list_default.csv": "1ee7ed79c27a3b0861cda8ddba86a004c6aba904caafa329a76ae93ca63834a8",
    "openb_pod_list_gpushare100.csv": "12dbc07d6a49bf8641e2275a2ff5bf7be74b5df7d148d531e135b140b95f9a3d",
    "openb_pod_list_gpushare40.csv": "d83ce79a4eb6987524bedbb0c65e41aed3a36bf6c1b78b86234c3687a07e1d40",
    "openb_pod_list_gpushare60.csv": "d31809628128a1f24491086eda4af3e23882b9213d3ef57a56ee2d1af69492fe",
    "openb_pod_list_gpushare80.csv": "88b6649369ced40d0fde287d2498ea61ff4b05fccba8bdc95daf6042f2f8431e",
    "openb_pod_list_gpuspec10.csv": "2dc7e4cb9480484f08539720b433a9ec9ab5d76b396f3f7557c53a2ff78a7611",
    "openb_pod_list_gpuspec20.csv": "6b9b89ab8913c1c074e994e98f548cf1a872fc5f76f2442ca8cd514a478b00a9",
    "openb_pod_list_gpuspec25.csv": "9d030679a2ccd7e27a7ec9ff15baff34480d22a0012515691fc187e3f35ee68c",
    "openb_pod_list_gpuspec33.csv": "eca4f746db1e5b25864ad021b55ece3943e101a3ebd4574d09dcb95c46117652",
    "openb_pod_list_multigpu20.csv": "d9ec6f6c74fb980cc0b81239470c6353fceea077ea9abd610003b604c7cc2b01",
    "openb_pod_list_multigpu30.csv": "a5e479c6444b1d83eef848159cf00c3cfa13441b2d1e2c113c391b91f1cc5b11",
    "openb_pod_list_multigpu40.csv": "32c9e8731ca07ef96108aa65f2a289bb9aacb47f642ed9e3789f99b242df60eb",
    "openb_pod_list_multigpu50.csv": "206f2f5959db30ecb7c44e7f13197c8ec50b7a35558ad3777cc3662ef0fe5373",
}
_MAX_BYTES = 4 << 20
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Source:
    """A list of nodes, pods or jobs that a sweep file names."""

    name: str
    path: Path | None  # None for a synthetic source.

    def read_nodes(self) -> list[Node]:
        if self.path:
            return inputs.read_nodes(self.path)
        check_choice("synthetic node list", self.name.removeprefix("synthetic_"), ["nodes"])
        return synthetic_nodes()

    def read_pods(self, nodes: Sequence[Node]) -> list[Pod]:
        if self.path:
            return inputs.read_pods(self.path, nodes)
        check_choice("synthetic trace", mix := self.name.removeprefix("synthetic_"), SYNTHETIC_MIXES)
        return synthetic_pods(mix)

    def __str__(self) -> str:
        return str(self.path or self.name)


def fetch_folder() -> Path:
    """Return the folder that `nightrig traces fetch` fills."""
    return Settings().cache / "traces"


def locate(reference: str, beside: Path) -> Source:
    """Return a synthetic source, or a path beside the sweep file or else among the fetched traces."""
    if reference.startswith(_SYNTHETIC):
        variant = reference.removeprefix(_SYNTHETIC)
        check_choice("synthetic source", variant, ["nodes", "jobs", *SYNTHETIC_MIXES])
        return Source(f"synthetic_{variant}", None)
    portable = Path(reference.replace("\\", "/"))
    try:
        for path in (beside / reference, beside / portable.expanduser(), fetch_folder() / portable):
            if reference and path.exists():
                return Source(path.resolve().name if path.is_dir() else path.stem, path)
    except (OSError, RuntimeError, ValueError) as error:
        raise SetupError(f"cannot look for {reference!r:.80} ({type(error).__name__}); check the path") from None
    is_openb = portable.parts[:1] == ("openb",)
    fix = "run `nightrig traces fetch openb`" if is_openb else "paths are relative to the sweep file"
    raise SetupError(f"{reference!r} is not in {beside}; {fix}")


def synthetic_nodes(count: int = SYNTHETIC_NODES, seed: int = SYNTHETIC_SEED) -> list[Node]:
    machines = random.Random(f"nodes {seed}").choices(list(_MACHINES), list(_MACHINES.values()), k=count)
    return [
        Node(f"synthetic-node-{number:06}", cores * 1000, gib * 1024, gpus, model)
        for number, (cores, gib, gpus, model) in enumerate(machines)
    ]


def synthetic_pods(mix: str = "mixed", count: int = SYNTHETIC_PODS, seed: int = SYNTHETIC_SEED) -> list[Pod]:
    choices = random.Random(f"{mix} {seed}").choices
    pods = []
    for number in range(count):
        kind = choices(range(4), SYNTHETIC_MIXES[mix])[0]
        gpus = (0, 1, 1, choices((2, 4, 8), (6, 3, 1))[0])[kind]
        milli = (0, choices((100, 200, 250, 300, 450, 500, 650, 800))[0], WHOLE_GPU, WHOLE_GPU)[kind]
        cores_per_gpu = choices((4, 8, 12, 16), (2, 4, 3, 1))[0]
        cpu = cores_per_gpu * (gpus * milli or WHOLE_GPU)
        pods.append(Pod(f"synthetic-pod-{number:07}", cpu, cpu * choices((2, 4))[0], gpus, milli))
    return pods


def synthetic_jobs(count: int = 6000, days: int = 14, seed: int = SYNTHETIC_SEED) -> list[Job]:
    """Return the jobs of the queues `research` and `production`. Twice as many arrive by day as by night."""
    choices = random.Random(f"jobs {seed}").choices
    hours = choices(range(24 * days), _JOBS_BY_HOUR * days, k=count)
    jobs = []
    for number, arrival in enumerate(sorted(3600 * hour + choices(range(3600))[0] for hour in hours)):
        queue, priority, pods, gpus, minutes = choices(list(_JOB_KINDS), list(_JOB_KINDS.values()))[0]
        duration = minutes * choices((15, 30, 60, 120, 240), (2, 3, 3, 2, 1))[0]
        request = (8000 * gpus, 32 * 1024 * gpus, gpus, WHOLE_GPU, "")
        jobs.append(Job(f"synthetic-job-{number:05}", *request, arrival, duration, pods, queue, priority))
    return jobs


def fetch(origin: str, folder: Path, checksums: Mapping[str, str]) -> Iterator[tuple[str, bool]]:
    """Get the missing or damaged files from a URL or a folder. Yield each name, and whether it was fetched."""
    for name, checksum in checksums.items():
        target = folder / name
        if target.is_file() and _sha256(target.read_bytes()) == checksum:
            yield name, False
            continue
        content = _download(origin, name)
        if _sha256(content) != checksum:
            content = content.replace(b"\r\n", b"\n")  # As a checkout on Windows has it.
        if _sha256(content) != checksum:
            raise SetupError(
                f"{origin.rstrip('/')}/{name}: its checksum is not that of the published file, so it was not kept; "
                f"take data/csv from commit {_OPENB_COMMIT[:12]} of hkust-adsl/kubernetes-scheduler-simulator"
            )
        files.write(str(folder), {name: content})
        yield name, True


def _download(origin: str, name: str) -> bytes:
    address = f"{origin.rstrip('/')}/{name}"
    remote = origin.startswith(("http://", "https://"))
    try:
        with urllib.request.urlopen(address, timeout=_TIMEOUT_SECONDS) if remote else Path(address).open("rb") as file:
            return bytes(file.read(_MAX_BYTES))
    except (OSError, ValueError, http.client.HTTPException) as error:
        problem = getattr(error, "strerror", None) or error
        raise SetupError(
            f"{address}: cannot get it ({problem}); try again, or give --from with a folder or URL that has the traces"
        ) from None


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
