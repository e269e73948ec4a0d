"""Build a kustomization with the kubectl or kustomize on PATH, within limits of time and size."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import IO

from nightrig import yamlfile
from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.api.endpoint import without_credentials

FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
TIMEOUT_SECONDS = 60.0

_PROGRAMS = (("kubectl", "kustomize"), ("kustomize", "build"))
# Errors quote literals, patches and whole objects, Secrets among them. File names are in single quotes.
_QUOTED_INPUT = re.compile(r"""[\[{`\n]|(?<!unknown field )(?<!\w)"|(?<=key name:)|(?<=invalid utf8)""")


def is_kustomization(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in FILE_NAMES)  # noqa: PTH113 (Path.is_file may raise)


def command(folder: Path) -> list[str] | None:
    """Return the command that builds the folder, or None if neither program is on PATH."""
    return next(([program, verb, str(folder.absolute())] for program, verb in _PROGRAMS if shutil.which(program)), None)


def build(folder: Path) -> str:
    """Return the YAML that the kustomization in `folder` renders."""
    argv = command(folder)
    if argv is None:
        raise SetupError(
            f"{folder} is a kustomization, and neither kubectl nor kustomize is on PATH. Install one where the tasks "
            f"run, or render it and give that file: kubectl kustomize {shlex.quote(str(folder))} > rendered.yaml"
        )
    with tempfile.TemporaryFile() as errors:
        try:
            output, code = _run(argv, errors)
        except OSError as error:
            raise SetupError(f"{folder}: cannot run {argv[0]} ({error.strerror}). Install it again.") from None
        except subprocess.TimeoutExpired:
            raise SetupError(
                f"{folder}: the kustomization was not built within {TIMEOUT_SECONDS:g} s. Copy its remote resources "
                f"into it, or render it and give that file: {shlex.join(argv)} > rendered.yaml"
            ) from None
        if len(output) > yamlfile.MAX_TOTAL_BYTES:
            raise SetupError(f"{folder}: the kustomization renders over {yamlfile.MAX_TOTAL_SIZE}. Give a smaller one.")
        if code != 0:
            errors.seek(0)
            raise SetupError(
                f"{folder}: the kustomization does not build: {_reason(errors.read(2**16)) or f'exit code {code}'}. "
                f"Correct it; for the whole error, run: {shlex.join(argv)}"
            )
    return output.decode(errors="replace")


def _run(argv: list[str], errors: IO[bytes]) -> tuple[bytes, int]:
    """Return the output, cut just past the size limit, and the exit code."""
    # In a session of its own, the git that fetches a remote base cannot ask for a password, and is killed with it.
    with subprocess.Popen(
        argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, start_new_session=True
    ) as process:

        def kill() -> None:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

        deadline, timer = time.monotonic() + TIMEOUT_SECONDS, threading.Timer(TIMEOUT_SECONDS, kill)
        timer.start()
        try:
            output = process.stdout.read(yamlfile.MAX_TOTAL_BYTES + 1) if process.stdout else b""
            if len(output) <= yamlfile.MAX_TOTAL_BYTES:
                process.wait()
        finally:
            timer.cancel()
            kill()
    if time.monotonic() >= deadline:
        raise subprocess.TimeoutExpired(argv, TIMEOUT_SECONDS)
    return output, process.returncode


def _reason(errors: bytes) -> str:
    """Return the error without the warnings before it, up to where it begins to quote the input."""
    message = re.split(r"(?im)^error: ", errors.decode(errors="replace").strip(), maxsplit=1)[-1]
    message = without_credentials(message)  # A remote base's address may have some.
    return objects.shortened(_QUOTED_INPUT.split(message, maxsplit=1)[0].rstrip(" :."), 600)
