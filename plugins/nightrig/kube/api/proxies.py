"""Choose the proxy for an API server by kubectl's rules, which are those of Go's httpproxy."""

import ipaddress
import os
import re
import urllib.parse

_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
_HOST_AND_PORT = re.compile(r"\[(.+)\]:(.*)|([^:]*):([^:]*)")

_Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def from_environment(server: str) -> str | None:
    """Return HTTPS_PROXY for an https server and HTTP_PROXY for an http one, unless the server is exempt."""
    name = f"{urllib.parse.urlsplit(server).scheme.upper()}_PROXY"
    proxy = _variable(name)
    return normalize(proxy, name) if proxy and not is_exempt(server) else None


def is_exempt(server: str) -> bool:
    """Whether the server is on loopback or in NO_PROXY. Names are not resolved."""
    url = urllib.parse.urlsplit(server)
    host, port = url.hostname or "", str(url.port or _DEFAULT_PORTS[url.scheme])
    address = _ip_address(host)
    if host == "localhost" or (address and address.is_loopback):
        return True
    entries = [each.strip() for each in _variable("NO_PROXY").lower().split(",")]
    return any(_matches(entry, host, port) for entry in entries)


def normalize(proxy: str, setting: str) -> str:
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
    login = ":".join(urllib.parse.quote(each, safe="") for each in credentials(url.geturl()))
    return f"{url.scheme}://{login}@{host}:{port}" if url.username else f"{url.scheme}://{host}:{port}"


def is_socks(proxy: str | None) -> bool:
    return bool(proxy and proxy.startswith("socks"))


def credentials(proxy: str) -> tuple[str, str]:
    """Return the decoded user name and password, which are empty if the URL has none."""
    url = urllib.parse.urlsplit(proxy)
    return urllib.parse.unquote(url.username or ""), urllib.parse.unquote(url.password or "")


def without_credentials(text: str) -> str:
    """Remove the user name and password from every URL in the text."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def _variable(name: str) -> str:
    """Unlike Python, Go prefers the upper-case name."""
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _matches(entry: str, host: str, port: str) -> bool:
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
