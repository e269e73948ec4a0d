"""Run programs, concurrent steps and waits that all end when the step that started them is cancelled."""

import asyncio
import contextlib
import os
import shlex
import signal
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, TypeVar

from nightrig import disk
from nightrig.errors import SetupError
from nightrig.sandbox import progress
from nightrig.settings import Settings

T = TypeVar("T")
Probe = Callable[[], Awaitable[object]]

_SHOWN_OUTPUT = 3000


class CommandFailed(SetupError):
    """A program ended with an error. `output` is the end of its output."""

    def __init__(self, command: list[str], output: str) -> None:
        self.output = output.strip()[-_SHOWN_OUTPUT:]
        super().__init__(f"`{shlex.join([Path(command[0]).name, *command[1:]])}` failed:\n{self.output}")


async def run(
    *command: str | Path,
    stdin: str | None = None,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> str:
    """Run a program to its end and return its standard output. `env` adds to our own environment."""
    argv = [str(each) for each in command]
    launch = asyncio.create_subprocess_exec(
        *argv,
        stdin=asyncio.subprocess.DEVNULL if stdin is None else asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        cwd=cwd,
        env={**os.environ, **(env or {})},
        umask=0o022,  # Pods of any user read what these programs install.
        start_new_session=True,  # A group of its own, so that compilers and downloaders can be ended with it.
    )
    # Cancelled halfway through a launch, asyncio would kill the program alone and then wait for its children.
    launching = asyncio.ensure_future(launch)
    try:
        process = await asyncio.shield(launching)
        output, errors = await process.communicate(None if stdin is None else stdin.encode())
    except BaseException:
        process = await launching
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.communicate()
        raise
    if process.returncode:
        raise CommandFailed(argv, (errors or output).decode(errors="replace"))
    return output.decode(errors="replace")


@contextlib.contextmanager
def explain_failure(problem: str, fix: str) -> Iterator[None]:
    """Report a program that fails in the block as `problem`, then its output, then `fix`."""
    try:
        yield
    except CommandFailed as error:
        raise SetupError(f"{problem}{error.output}\n{fix}") from error


async def gather(*steps: Coroutine[Any, Any, Any]) -> list[Any]:
    """Run steps concurrently. The first failure cancels the others and is raised without an ExceptionGroup."""
    try:
        async with asyncio.TaskGroup() as group:
            started = [group.create_task(step) for step in steps]
    except ExceptionGroup as failures:
        first = failures.exceptions[0]
        raise first from first.__cause__
    return [task.result() for task in started]


def locked(path: Path, *, shared: bool = False) -> contextlib.AbstractAsyncContextManager[IO[bytes]]:
    """Hold a file lock. A wait for another process is announced, since its progress does not show here."""
    notice = f"waiting for another nightrig process, which holds {path}"
    return disk.lock_async(path, shared=shared, on_wait=lambda: progress.say(notice))


async def wait_until(probe: Probe, what: str, *, every: float = 0.1, seconds: int = 0) -> None:
    """Wait until `probe` returns a true value."""
    seconds, began = seconds or timeout(), time.monotonic()
    try:
        async with asyncio.timeout(seconds):
            while not await probe():  # noqa: ASYNC110
                # Back off: on a slow machine the probes themselves delay what they wait for.
                await asyncio.sleep(max(every, (time.monotonic() - began) / 50))
    except TimeoutError:
        raise SetupError(
            f"nightrig waited {seconds} s for {what}. On a slow machine, raise NIGHTRIG_SANDBOX_TIMEOUT."
        ) from None


def timeout(default: int = 240) -> int:
    """Return the seconds that any one part of the sandbox may take to start."""
    return Settings().sandbox_timeout or default


class Runner:
    """Runs coroutines for blocking callers, in any thread, and can cancel them all from another."""

    def __init__(self) -> None:
        self._active: dict[asyncio.Task[Any], threading.Event] = {}

    def run(self, step: Coroutine[Any, Any, T]) -> T:
        ended = threading.Event()

        async def tracked() -> T:
            task = asyncio.current_task()
            assert task is not None
            self._active[task] = ended
            try:
                return await step
            finally:
                del self._active[task]

        try:
            return asyncio.run(tracked())
        except asyncio.CancelledError:
            raise SetupError("the sandbox was stopped or given back before this step ended.") from None
        except OSError as error:
            raise SetupError(
                f"the sandbox cannot go on: {error}\n"
                "Check permissions and free space. NIGHTRIG_HOME and NIGHTRIG_CACHE choose the folders that it writes."
            ) from error
        finally:
            ended.set()

    def start(self, step: Coroutine[Any, Any, object]) -> None:
        """Run a step in a thread of its own, and ignore its failure. It returns once `cancel_all` would reach it."""
        has_started = threading.Event()

        async def announced() -> None:
            has_started.set()
            await step

        def run_quietly() -> None:
            with contextlib.suppress(SetupError):
                self.run(announced())

        threading.Thread(target=run_quietly, daemon=True).start()
        has_started.wait()

    def cancel_all(self) -> None:
        for task, ended in self._active.copy().items():
            with contextlib.suppress(RuntimeError):  # Its loop has closed since.
                task.get_loop().call_soon_threadsafe(task.cancel)
            ended.wait()
