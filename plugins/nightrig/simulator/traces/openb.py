"""Alibaba's production traces, as published with the FGD paper.

Weng et al., "Beware of Fragmentation", USENIX ATC 2023; hkust-adsl/kubernetes-scheduler-simulator, Apache-2.0.
"""

import hashlib
import http.client
import urllib.request
from collections.abc import Iterator, Mapping
from pathlib import Path

from nightrig.errors import SetupError
from nightrig.simulator import files

CREDIT = "Traces by Alibaba, published with Weng et al., 'Beware of Fragmentation', USENIX ATC 2023 (Apache-2.0)."
COMMIT = "8f3d6417353c5083c6d56617f255fadd8dc306bc"
URL = f"https://raw.githubusercontent.com/hkust-adsl/kubernetes-scheduler-simulator/{COMMIT}/data/csv"
SHA256 = {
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


def fetch(origin: str, folder: Path, checksums: Mapping[str, str]) -> Iterator[tuple[str, bool]]:
    """Bring the files that are not there yet from a URL or a folder. Yields each name, and whether it was brought."""
    for name, checksum in checksums.items():
        target = folder / name
        if target.is_file() and _digest(target.read_bytes()) == checksum:
            yield name, False
            continue
        content = _read(origin, name)
        if _digest(content) != checksum:
            content = content.replace(b"\r\n", b"\n")  # As a checkout on Windows has it.
        if _digest(content) != checksum:
            raise SetupError(
                f"{origin.rstrip('/')}/{name}: its checksum is not that of the published file, so it was not kept; "
                f"take data/csv from commit {COMMIT[:12]} of hkust-adsl/kubernetes-scheduler-simulator"
            )
        files.write(str(folder), {name: content})
        yield name, True


def _read(origin: str, name: str) -> bytes:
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


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
