"""The cluster's certificates, and kubeconfigs that carry them."""

import base64
import ipaddress
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from nightrig.sandbox.layout import API_SERVICE_ADDRESS, NODE_ADDRESS, NODE_NAME

CONTEXT = "nightrig-sandbox"
FRONT_PROXY = "front-proxy-client"

_API_NAMES = ("kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local")

# Each holder's subject, host names and addresses.
_Holders = dict[str, tuple[str, tuple[str, ...], tuple[str, ...]]]
_HOLDERS: _Holders = {
    "admin": ("CN=admin,O=system:masters", (), ()),
    "apiserver": ("CN=kube-apiserver", ("localhost", *_API_NAMES), ("127.0.0.1", NODE_ADDRESS, API_SERVICE_ADDRESS)),
    "kubelet": (f"CN=system:node:{NODE_NAME},O=system:nodes", (NODE_NAME,), (NODE_ADDRESS,)),
}


def ensure(folder: Path) -> None:
    """Issue what is missing and keep the rest, so that a copy of the kubeconfig outlives a restart or an upgrade."""
    folder.mkdir(mode=0o700, exist_ok=True)
    if not (folder / "service-accounts.key").exists():
        _issue(folder, "ca", "CN=nightrig-sandbox", _HOLDERS)
        _new_key(folder / "service-accounts.key")
    # Kubernetes wants a separate authority for this one, or any client could claim to be the proxy.
    if not (folder / "front-proxy.crt").exists():
        _issue(folder, "front-proxy-ca", "CN=nightrig-front-proxy", {"front-proxy": (f"CN={FRONT_PROXY}", (), ())})


def _issue(folder: Path, authority_file: str, authority_subject: str, holders: _Holders) -> None:
    """Write a new authority's certificate, and a key and a certificate for each holder."""
    issuer = x509.Name.from_rfc4514_string(authority_subject)
    authority_key = ec.generate_private_key(ec.SECP256R1())  # Never stored: nothing more is ever signed.

    def write(name: str, subject: x509.Name, key: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType) -> None:
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=issuer,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=1),
            not_valid_after=now + timedelta(days=3650),
        )
        identifiers = (  # Python 3.13 refuses certificates without these two.
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()),
        )
        for each in (*identifiers, *extensions):
            builder = builder.add_extension(each, critical=isinstance(each, x509.BasicConstraints | x509.KeyUsage))
        certificate = builder.sign(authority_key, hashes.SHA256())
        (folder / f"{name}.crt").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))

    signs_certificates = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
    write(authority_file, issuer, authority_key, x509.BasicConstraints(ca=True, path_length=0), signs_certificates)
    usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH])
    for holder, (subject, hosts, addresses) in holders.items():
        names = [*map(x509.DNSName, hosts), *(x509.IPAddress(ipaddress.ip_address(each)) for each in addresses)]
        extensions = [usage, x509.SubjectAlternativeName(names)] if hosts else [usage]
        write(holder, x509.Name.from_rfc4514_string(subject), _new_key(folder / f"{holder}.key"), *extensions)


def write_kubeconfig(file: Path, folder: Path, holder: str, port: int) -> None:
    def embedded(name: str) -> str:
        return base64.b64encode((folder / name).read_bytes()).decode()

    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority-data": embedded("ca.crt")}
    user = {"client-certificate-data": embedded(f"{holder}.crt"), "client-key-data": embedded(f"{holder}.key")}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": CONTEXT, "cluster": cluster}],
        "users": [{"name": holder, "user": user}],
        "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": holder}}],
        "current-context": CONTEXT,
    }
    file.touch(mode=0o600)
    file.write_text(json.dumps(kubeconfig, indent=2))


def _new_key(file: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    form = serialization.PrivateFormat.TraditionalOpenSSL
    file.write_bytes(key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()))
    return key
