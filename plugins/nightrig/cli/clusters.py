"""The cluster for a batch of scenarios: the user's own, or the sandbox."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from nightrig.errors import SetupError
from nightrig.kube.api import kubeconfig
from nightrig.runner.messages import Go
from nightrig.runner.process import Child
from nightrig.sandbox import AddonRequest, Sandbox, addons_serving, throwaway

_PATIENCE_SECONDS = 5


@contextlib.contextmanager
def own(path: Path, context: str, chosen: Sequence[AddonRequest], children: Sequence[Child]) -> Iterator[None]:
    """Unlike the sandbox, it gets only the add-ons that are asked for by name."""
    kubeconfig.check_connection(kubeconfig.open_cluster(path, context, _PATIENCE_SECONDS))
    if chosen:
        throwaway.install(path, context, chosen)
    for child in children:
        child.go(Go(connection={"kube_config_path": str(path.resolve()), "cluster_context": context}))
    yield


@contextlib.contextmanager
def sandboxed(chosen: Sequence[AddonRequest], children: Sequence[Child]) -> Iterator[None]:
    """Each scenario starts as soon as its own add-ons are there."""
    sandbox = Sandbox()

    def start(child: Child) -> None:
        problem = "The sandbox could not be prepared."
        try:
            sandbox.install([*chosen, *addons_serving(kind for plan in child.plans for kind in plan.kinds)])
            child.go(Go(connection={"kube_config_path": str(sandbox.kubeconfig)}))
            problem = ""
        except SetupError as error:
            problem = str(error)
        finally:
            if problem:
                child.interrupt(problem)

    with sandbox.borrowed():
        for child in children:
            threading.Thread(target=start, args=(child,), daemon=True).start()
        yield
