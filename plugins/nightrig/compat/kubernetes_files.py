"""The temporary files into which the Kubernetes client copies a kubeconfig's certificates and private key.

It removes them only at an orderly exit, which a task's process never has.
"""

import contextlib
import functools
import tempfile
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

_open_files: ContextVar[contextlib.ExitStack] = ContextVar("open_files")


@contextlib.contextmanager
def removed_afterwards() -> Iterator[None]:
    """Give the client files that last only for this block. Other threads get its own, as before."""
    _install()
    with contextlib.ExitStack() as files:
        files.callback(_open_files.reset, _open_files.set(files))
        yield


@functools.cache
def _install() -> None:
    from kubernetes.config import kube_config

    original: Any = kube_config._create_temp_file_with_content

    def create(content: str | bytes, *args: Any, **options: Any) -> str:
        if (files := _open_files.get(None)) is None:
            return str(original(content, *args, **options))
        file = files.enter_context(tempfile.NamedTemporaryFile(buffering=0))  # noqa: SIM115 (the block closes it)
        file.write(content.encode() if isinstance(content, str) else content)
        return file.name

    kube_config._create_temp_file_with_content = create
