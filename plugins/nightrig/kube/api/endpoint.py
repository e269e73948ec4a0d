"""Where an API server is and how to prove who we are, for the blocking client and for watches alike."""

import ssl
import urllib.parse
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import urllib3

from nightrig.errors import SetupError
from nightrig.kube.api import proxies
from nightrig.kube.api.errors import ApiError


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
        """From the official client's `Configuration`, which kubeconfig and in-cluster loaders fill."""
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
        if not proxy_url and not proxies.is_exempt(configuration.host):
            proxy_url = configuration.proxy or proxies.from_environment(configuration.host) or ""
        return cls(
            server=configuration.host.rstrip("/"),
            tls=tls,
            headers=urllib3.HTTPHeaderDict([("User-Agent", "nightrig"), *login, *extra_headers]),
            server_name=configuration.tls_server_name,
            proxy=proxies.normalize(proxy_url, "proxy-url") if proxy_url else None,
        )

    def no_reply(self, error: BaseException) -> ApiError | SetupError:
        """The error to raise for a connection that failed."""
        root = error
        while cause := root.__cause__ or root.__context__:
            root = cause
        route = f"{self.server} through the proxy {self.proxy}" if self.proxy else self.server
        if isinstance(root, ssl.SSLCertVerificationError):
            return SetupError(
                f"The certificate of {proxies.without_credentials(route)} is not trusted: {root.verify_message}. "
                "Get a current kubeconfig for this cluster, or correct its certificate-authority."
            )
        return ApiError(0, proxies.without_credentials(f"cannot reach {route}: {str(root) or 'no reply in time'}"))


Connect = Callable[[], Endpoint]
"""Reads the credentials anew at each call, which is how an expired token is replaced."""


def renewed(connect: Connect) -> Endpoint:
    """For credentials that could be read before. What cuts us off from a cluster may do so from its login too."""
    try:
        return connect()
    except SetupError as error:
        raise ApiError(401, str(error).rstrip(".")) from None
