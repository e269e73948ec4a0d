"""Credentials from a kubeconfig, with errors that never quote it."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from nightrig import yamlfile
from nightrig.errors import SetupError, did_you_mean
from nightrig.kube import objects
from nightrig.kube.cluster import Cluster
from nightrig.kube.endpoint import Endpoint
from nightrig.kube.failures import ApiError

_LOGIN_SECONDS = 20
_CURE = "Check it with: kubectl --kubeconfig FILE version"


def kubectls_own() -> Path | None:
    """The kubeconfig that kubectl would use, which may be several joined as in KUBECONFIG; None inside a pod."""
    listed = [str(Path(each).absolute()) for each in os.environ.get("KUBECONFIG", "").split(os.pathsep) if each]
    existing = [each for each in listed or [str(Path.home() / ".kube/config")] if Path(each).exists()]
    if existing:
        return Path(os.pathsep.join(existing))
    if os.environ.get("KUBERNETES_SERVICE_HOST"):
        return None
    raise SetupError(f"There is no {' or '.join(listed) or '~/.kube/config'}. Set KUBECONFIG to your cluster's file.")


def open_cluster(path: Path | None, context: str = "", patience: float = 45) -> Cluster:
    """Without a path, with the credentials of the pod that we run in."""
    return Cluster(functools.partial(_endpoint, path, context), patience)


def insist_on_reply(cluster: Cluster) -> str:
    """The cluster's version, once it has shown that it knows who we are."""
    try:
        cluster.client.json("GET", "/api")
        return str(cluster.client.json("GET", "/version")["gitVersion"])
    except ApiError as error:
        if error.status in (401, 403):
            raise error.explained() from None
        raise SetupError(
            f"The cluster does not answer: {error}. Check that it is running and that the kubeconfig has its address."
        ) from None


def vet(path: Path, context: str = "") -> None:
    """Refuse a file for which the official loader has only a traceback, or an error that quotes its keys."""
    if os.pathsep in str(path) and not path.exists():  # Several files, of which none need be complete.
        for part in str(path).split(os.pathsep):
            yamlfile.read(Path(part))
        return
    documents = yamlfile.read(path)
    content = documents[0].value if documents else None
    listed = objects.dig(content, "contexts")
    names = [str(objects.dig(each, "name")) for each in listed] if isinstance(listed, list) else []
    if not names:
        raise SetupError(f"{path}: not a kubeconfig, since it has no contexts. Give the file that kubectl uses.")
    chosen = context or objects.dig(content, "current-context")
    if chosen not in names:
        problem = (
            f"has no context {chosen!r}.{did_you_mean(str(chosen), names)}" if chosen else "has no current-context."
        )
        raise SetupError(f"{path} {problem} Choose one of: {', '.join(names)}.")


def loaded(source: str, load: Callable[[], Any]) -> Endpoint:
    """`load` returns the official client's configuration. It has no deadline of its own for an exec plugin."""
    result: Future[Endpoint] = Future()

    def work() -> None:
        try:
            with _explaining(source):
                result.set_result(Endpoint.from_configuration(load()))
        except SetupError as error:
            result.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    try:
        return result.result(_LOGIN_SECONDS)
    except TimeoutError:
        raise SetupError(
            f"{source}: its exec command gave no credentials in {_LOGIN_SECONDS} s. Log in first."
        ) from None


@contextlib.contextmanager
def _explaining(source: str) -> Iterator[None]:
    """Translate whatever the official loader raises for bad credentials."""
    from kubernetes.config import ConfigException

    try:
        yield
    except (ConfigException, OSError, ValueError) as error:
        # After "in", the loader prints the object that it was reading.
        reason = str(error).splitlines()[0].partition("{")[0] if str(error) else type(error).__name__
        raise SetupError(f"{source} cannot be used: {reason.rstrip('. ')}. {_CURE}") from None
    except SetupError:
        raise
    except Exception as error:
        raise SetupError(f"{source} is not a valid kubeconfig ({type(error).__name__}). {_CURE}") from None


def _endpoint(path: Path | None, context: str) -> Endpoint:
    from kubernetes import client, config

    def load() -> Any:
        configuration = client.Configuration()
        if path:
            vet(path, context)
            config.load_kube_config(str(path), context or None, configuration, persist_config=False)
        else:
            config.load_incluster_config(configuration)
        return configuration

    return loaded(str(path or "The pod's service account"), load)
