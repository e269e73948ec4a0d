"""An API server's address, credentials and proxy. The proxy is chosen by kubectl's rules, which are Go's."""

import ipaddress
import os
import re
import ssl
import urllib.parse
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import urllib3

from nightrig.errors import SetupError
from nightrig.kube.api.errors import ApiError

_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
_HOST_AND_PORT = re.compile(r"\[(.+)\]:(.*)|([^:]*):([^:]*)")
_Address = ipaddress.IPv4Address | ipaddress.IPv6Address


@dataclass(frozen=True)
class Endpoint:
    server: str
    tls: ssl.SSLContext
    headers: Mapping[str, str] = field(repr=False)  # Read it with items(), which repeats a name for each of its values.
    server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)

    @classmethod
    def from_configuration(
        cls, configuration: Any, *, proxy_url: str = "", extra_headers: Iterable[tuple[str, str]] = ()
    ) -> "Endpoint":
        """Build one from the official client's `Configuration`, which its loaders fill."""
        address = urllib.parse.urlsplit(configuration.host)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError(f"the server address {configuration.host!r} does not start with https://")
        tls = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13 would refuse CAs that kubectl accepts.
        if not configuration.verify_ssl:
            tls.check_hostname = False
            tls.verify_mode = ssl.CERT_NONE
        if configuration.cert_file:
            tls.load_cert_chain(configuration.cert_file, configuration.key_file)
        login = [(each["key"], each["value"].strip()) for each in configuration.auth_settings().values()]
        if not proxy_url and not _bypasses_proxy(configuration.host):
            proxy_url = configuration.proxy or proxy_from_environment(configuration.host) or ""
        return cls(
            server=configuration.host.rstrip("/"),
            tls=tls,
            headers=urllib3.HTTPHeaderDict([("User-Agent", "nightrig"), *login, *extra_headers]),
            server_name=configuration.tls_server_name,
            proxy=_normalize_proxy(proxy_url, "proxy-url") if proxy_url else None,
        )

    @property
    def uses_socks(self) -> bool:
        return bool(self.proxy and self.proxy.startswith("socks"))

    @property
    def proxy_login(self) -> tuple[str, str]:
        return _credentials_in(self.proxy or "")

    def connection_error(self, error: BaseException) -> ApiError | SetupError:
        """Return the error to raise for a failed connection, without the proxy's password."""
        root = error
        while cause := root.__cause__ or root.__context__:
            root = cause
        route = f"{self.server} through the proxy {self.proxy}" if self.proxy else self.server
        if isinstance(root, ssl.SSLCertVerificationError):
            return SetupError(
                f"The certificate of {without_credentials(route)} is not trusted: {root.verify_message}. "
                "Get a current kubeconfig for this cluster, or correct its certificate-authority."
            )
        return ApiError(0, without_credentials(f"cannot reach {route}: {str(root) or 'no reply in time'}"))


Connect = Callable[[], Endpoint]
"""Reads the credentials anew at each call, which is how an expired token is replaced."""


def reconnect(connect: Connect) -> Endpoint:
    """Read credentials that worked before. A failure counts as temporary, since an outage may affect the login too."""
    try:
        return connect()
    except SetupError as error:
        raise ApiError(401, str(error).rstrip(".")) from None


def proxy_from_environment(server: str) -> str | None:
    """Return HTTPS_PROXY for an https server and HTTP_PROXY for an http one, unless the server is exempt."""
    name = f"{urllib.parse.urlsplit(server).scheme.upper()}_PROXY"
    proxy = _proxy_variable(name)
    return _normalize_proxy(proxy, name) if proxy and not _bypasses_proxy(server) else None


def _bypasses_proxy(server: str) -> bool:
    """Whether the server is on loopback or in NO_PROXY. Names are not resolved."""
    url = urllib.parse.urlsplit(server)
    host, port = url.hostname or "", str(url.port or _DEFAULT_PORTS[url.scheme])
    address = _ip_address(host)
    if host == "localhost" or (address and address.is_loopback):
        return True
    entries = [each.strip() for each in _proxy_variable("NO_PROXY").lower().split(",")]
    return any(_no_proxy_matches(entry, host, port) for entry in entries)


def _normalize_proxy(proxy: str, setting: str) -> str:
    """Return the proxy's URL with a scheme and a port. Errors name `setting`, since the URL may hold a password."""
    try:
        url = urllib.parse.urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        port = url.port or _DEFAULT_PORTS.get(url.scheme)
        # An "@" after the host means that a "/", "?" or "#" in the password has ended the host early.
        is_valid = url.scheme in _DEFAULT_PORTS and url.hostname and "@" not in url.path + url.query + url.fragment
    except ValueError:
        is_valid = False
    if not is_valid or re.search(r"\s", proxy):
        raise ValueError(
            f"{setting} is not a proxy's URL. Write it as http://, https:// or socks5://[USER:PASSWORD@]HOST:PORT, "
            "with special characters in the password percent-encoded"
        )
    host = f"[{url.hostname}]" if ":" in str(url.hostname) else url.hostname
    login = ":".join(urllib.parse.quote(each, safe="") for each in _credentials_in(url.geturl()))
    return f"{url.scheme}://{login}@{host}:{port}" if url.username else f"{url.scheme}://{host}:{port}"


def _credentials_in(proxy: str) -> tuple[str, str]:
    """Return the decoded user name and password, which are empty if the URL has none."""
    url = urllib.parse.urlsplit(proxy)
    return urllib.parse.unquote(url.username or ""), urllib.parse.unquote(url.password or "")


def without_credentials(text: str) -> str:
    """Remove the user name and password from every URL in the text."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def _proxy_variable(name: str) -> str:
    """Unlike Python, Go prefers the upper-case name."""
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _no_proxy_matches(entry: str, host: str, port: str) -> bool:
    """Whether one entry of NO_PROXY covers the host and port. A malformed entry covers nothing."""
    if entry == "*":
        return True
    address = _ip_address(host)
    if "/" in entry:
        try:
            return address is not None and address in ipaddress.ip_network(entry, strict=False)
        except ValueError:
            return False
    parts = _HOST_AND_PORT.fullmatch(entry)
    name, only_port = (parts[1] or parts[3], parts[2] or parts[4]) if parts else (entry, "")
    if not name or (only_port and only_port != port):
        return False
    if address:
        return address == _ip_address(name)
    if name.startswith((".", "*.")):
        return host.endswith(name.removeprefix("*"))
    return host == name or host.endswith(f".{name}")


def _ip_address(text: str) -> _Address | None:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
