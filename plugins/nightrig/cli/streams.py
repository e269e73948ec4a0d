"""Keep a closed pipe or an ASCII locale from ending a command with a traceback."""

import contextlib
import io
import os
import sys
from pathlib import Path
from typing import Any


class _Output(io.FileIO):
    def write(self, data: Any) -> int:
        """Drop what nobody reads any more. The command still has files to write, or a cluster to clean."""
        with contextlib.suppress(BrokenPipeError):
            return super().write(data)
        return len(data)


def leave_ascii_locale() -> None:
    """Start this process again in Python's UTF-8 mode, if it could otherwise read only ASCII files and arguments."""
    if sys.getfilesystemencoding() == "ascii":
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})


def protect() -> None:
    """Make standard output and standard error take any text, whether or not it can be encoded or delivered."""
    if encoding := os.environ.get("PYTHONIOENCODING", "").partition(":")[0]:
        os.environ["PYTHONIOENCODING"] = f"{encoding}:backslashreplace"  # For child processes.
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # It was closed before we started.
            setattr(sys, name, Path(os.devnull).open("w", encoding="utf-8"))  # noqa: SIM115
        elif stream is getattr(sys, f"__{name}__"):
            stream.flush()
            buffer = io.BufferedWriter(_Output(stream.fileno(), "w", closefd=False))
            by_line = stream.line_buffering or stream.write_through
            setattr(sys, name, io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", line_buffering=by_line))
