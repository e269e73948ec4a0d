"""Read credentials from a kubeconfig, with errors that never quote it."""

import functools
import os
import re
import threading
import urllib.parse
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nightrig import yamlfile
from nightrig.errors import SetupError, did_you_mean
from nightrig.kube import objects
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.endpoint import Endpoint
from nightrig.kube.api.errors import ApiError

_LOGIN_SECONDS = 20
_ADVICE = "Check it with: kubectl --kubeconfig FILE version"

_SAFE_IN_HEADER_NAME = "!#$&'*+^`|"


@dataclass(frozen=True)
class Context:
    """The context that kubectl would choose. The official loader merges files differently, and drops some keys."""

    name: str
    files: str = ""  # Those that are not empty, joined as in KUBECONFIG.
    cluster: Mapping[str, Any] = field(default_factory=dict, repr=False)
    user: Mapping[str, Any] = field(default_factory=dict, repr=False)


def default_path() -> Path | None:
    """Return the kubeconfig that kubectl would use, or several joined as in KUBECONFIG. Inside a pod, return None."""
    listed = [str(Path(each).absolute()) for each in os.environ.get("KUBECONFIG", "").split(os.pathsep) if each]
    existing = [each for each in listed or [str(Path.home() / ".kube/config")] if Path(each).exists()]
    if existing:
        return Path(os.pathsep.join(existing))
    if os.environ.get("KUBERNETES_SERVICE_HOST"):
        return None
    raise SetupError(f"There is no {' or '.join(listed) or '~/.kube/config'}. Set KUBECONFIG to your cluster's file.")


def open_cluster(path: Path | None, context: str = "", retry_seconds: float = 45) -> Cluster:
    """Return the cluster of a kubeconfig or, without a path, the one that this pod runs in."""
    return Cluster(functools.partial(_endpoint, path, context), retry_seconds)


def check_connection(cluster: Cluster) -> str:
    """Check that the cluster answers and accepts the credentials, and return its version."""
    try:
        cluster.client.json("GET", "/api")
        return str(cluster.client.json("GET", "/version")["gitVersion"])
    except ApiError as error:
        if error.status in (401, 403):
            raise error.explained() from None
        raise SetupError(
            f"The cluster does not answer: {error}. Check that it is running and that the kubeconfig has its address."
        ) from None


def read_context(path: Path, name: str = "") -> Context:
    """Read a context, by default the current one, from a file or from several that are joined as in KUBECONFIG."""
    is_list = os.pathsep in str(path) and not path.exists()
    files = [Path(each).expanduser() for each in str(path).split(os.pathsep) if each] if is_list else [path]
    contents = {str(file): documents[0].value for file in files if (documents := yamlfile.read(file))}
    return _select_context(list(contents.values()), name, str(path), os.pathsep.join(contents))


def parse_context(config: Any, name: str, source: str) -> Context:
    """Read a context from a kubeconfig's text, or from the same as a dict."""
    contents = [each.value for each in yamlfile.parse(config, source)] if isinstance(config, str) else [config]
    return _select_context(contents[:1], name, source)


def _select_context(contents: Sequence[Any], name: str, source: str, files: str = "") -> Context:
    contexts = _merge_section(contents, "context")
    if not contexts:
        raise SetupError(f"{source}: not a kubeconfig, since it has no contexts. Give the file that kubectl uses.")
    chosen = str(name or next(filter(None, (objects.get_in(each, "current-context") for each in contents)), ""))
    if chosen not in contexts:
        problem = f"has no context {chosen!r}.{did_you_mean(chosen, contexts)}" if chosen else "has no current-context."
        raise SetupError(f"{source} {problem} Choose one of: {', '.join(contexts)}.")
    cluster = _merge_section(contents, "cluster").get(str(contexts[chosen].get("cluster")), {})
    user = _merge_section(contents, "user").get(str(contexts[chosen].get("user")), {})
    return Context(chosen, files, cluster, user)


def _merge_section(contents: Sequence[Any], kind: str) -> dict[str, Mapping[str, Any]]:
    """Return the clusters, users or contexts by name. The first file that has a name wins."""
    merged: dict[str, Mapping[str, Any]] = {}
    for content in contents:
        entries = objects.get_in(content, f"{kind}s")
        if not isinstance(entries, list):
            continue
        for entry in entries:
            body = objects.get_in(entry, kind)
            merged.setdefault(str(objects.get_in(entry, "name")), body if isinstance(body, dict) else {})
    return merged


def new_configuration() -> Any:
    """Return an empty `Configuration` that takes no proxy.

    Each release of the official client chooses a proxy in its own way, and fails on some that kubectl accepts.
    """
    from kubernetes.client import Configuration

    no_proxy = property(lambda self: None, lambda self, value: None)
    return type("Configuration", (Configuration,), {"proxy": no_proxy})()


def load_endpoint(source: str, load: Callable[[], Any], context: Context | None = None) -> Endpoint:
    """Return the endpoint of the `Configuration` that `load` returns, with a time limit for exec plugins."""
    cluster, user = (context.cluster, context.user) if context else ({}, {})
    result: Future[Endpoint] = Future()

    def work() -> None:
        try:
            proxy_url, headers = str(cluster.get("proxy-url") or ""), _impersonation_headers(user)
            result.set_result(Endpoint.from_configuration(load(), proxy_url=proxy_url, extra_headers=headers))
        except Exception as error:
            result.set_exception(error if isinstance(error, SetupError) else _loader_error(source, error))

    threading.Thread(target=work, daemon=True).start()
    try:
        return result.result(_LOGIN_SECONDS)
    except TimeoutError:
        raise SetupError(
            f"{source}: its exec command gave no credentials in {_LOGIN_SECONDS} s. Log in first."
        ) from None


def _loader_error(source: str, error: Exception) -> SetupError:
    """Translate whatever the official loader raises for bad credentials."""
    from kubernetes.config import ConfigException

    if not isinstance(error, ConfigException | OSError | ValueError):
        return SetupError(f"{source} is not a valid kubeconfig ({type(error).__name__}). {_ADVICE}")
    # From the first brace on, the loader quotes the object that it was reading, which may hold credentials.
    reason = str(error).splitlines()[0].partition("{")[0] if str(error) else type(error).__name__
    return SetupError(f"{source} cannot be used: {reason.rstrip('. ')}. {_ADVICE}")


def _endpoint(path: Path | None, context: str) -> Endpoint:
    from kubernetes import config

    chosen = read_context(path, context) if path else None

    def load() -> Any:
        configuration = new_configuration()
        if chosen:
            config.load_kube_config(chosen.files, chosen.name, configuration, persist_config=False)
        else:
            config.load_incluster_config(configuration)
        return configuration

    return load_endpoint(str(path or "The pod's service account"), load, chosen)


def _impersonation_headers(user: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Return the Impersonate-* headers. A name repeats for each group and for each value of an extra."""
    extras = user.get("as-user-extra") or {}
    if not isinstance(extras, dict):
        raise ValueError("the user's as-user-extra must map each key to a list of strings")
    found = [("Impersonate-Group", each) for each in _header_values(user.get("as-groups"), "as-groups")]
    for key, values in extras.items():
        name = f"Impersonate-Extra-{urllib.parse.quote(str(key), safe=_SAFE_IN_HEADER_NAME)}"
        found += [(name, each) for each in _header_values(values, "as-user-extra")]
    if uid := _header_value(user.get("as-uid"), "as-uid"):
        found.append(("Impersonate-Uid", uid))
    if name := _header_value(user.get("as"), "as"):
        return [("Impersonate-User", name), *found]
    if found:
        raise ValueError("the user has as-groups, as-uid or as-user-extra but no `as`. Add the user to impersonate")
    return []


def _header_values(values: Any, key: str) -> list[str]:
    if not isinstance(values, list | None):
        raise ValueError(f"the user's {key} must hold a list of strings")
    return [_header_value(each, key) for each in values or []]


def _header_value(value: Any, key: str) -> str:
    if value is None:
        return ""
    if not isinstance(value, str) or re.search(r"[\x00-\x1f\x7f]", value):
        raise ValueError(f"the user's {key} has a value that is not one line of text. Put it in quotes")
    return value
