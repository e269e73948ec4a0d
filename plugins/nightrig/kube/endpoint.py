"""Where an API server is and how to prove who we are, for the blocking client and for watches alike."""

import ssl
import urllib.parse
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube.failures import ApiError


@dataclass(frozen=True)
class Endpoint:
    server: str
    tls: ssl.SSLContext
    headers: dict[str, str] = field(repr=False)
    server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)

    @classmethod
    def from_configuration(cls, configuration: Any) -> "Endpoint":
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
        headers = {each["key"]: each["value"].strip() for each in configuration.auth_settings().values()}
        # Like kubectl, never go to loopback through a proxy.
        direct = address.hostname in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(address.netloc)
        return cls(
            server=configuration.host.rstrip("/"),
            tls=tls,
            headers={"User-Agent": "nightrig", **headers},
            server_name=configuration.tls_server_name,
            proxy=None if direct else configuration.proxy,
        )

    def no_reply(self, error: BaseException) -> ApiError | SetupError:
        """The error to raise for a connection that failed."""
        root = error
        while cause := root.__cause__ or root.__context__:
            root = cause
        if isinstance(root, ssl.SSLCertVerificationError):
            return SetupError(
                f"The certificate of {self.server} is not trusted: {root.verify_message}. "
                "Get a current kubeconfig for this cluster, or correct its certificate-authority."
            )
        return ApiError(0, f"cannot reach {self.server}: {str(root) or 'no reply in time'}")


Connect = Callable[[], Endpoint]
"""Reads the credentials anew at each call, which is how an expired token is replaced."""


def renewed(connect: Connect) -> Endpoint:
    """For credentials that could be read before. What cuts us off from a cluster may do so from its login too."""
    try:
        return connect()
    except SetupError as error:
        raise ApiError(401, str(error).rstrip(".")) from None
