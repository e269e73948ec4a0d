"""Run a command in a pod."""

import asyncio
import functools
import shlex
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from airflow.sdk import XComArg

from nightrig.errors import CheckFailed, Inconclusive
from nightrig.kube import objects
from nightrig.kube.api.cluster import drop_cut_word
from nightrig.kube.patterns import Scanner
from nightrig.operators import arguments, wording
from nightrig.operators.pods import PodsOperator
from nightrig.reports.exhibits import Text
from nightrig.runtime import functions
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Run

if TYPE_CHECKING:
    from nightrig.kube.pods.commands import Command, Execution

_KEPT_BYTES = 16 * 1024
_SHOWN_BYTES = 1500


class ExecOperator(PodsOperator):
    """Run a command in one running pod of this run. The output has `exit_code`, `stdout`, `stderr` and named groups.

    :param command: the program and its arguments, or a function that returns them. No shell reads them.
    :param pattern: a regular expression that stdout or stderr must match.
    :param exit_code: the code with which it must end.
    """

    template_fields: Sequence[str] = (*PodsOperator.template_fields, "pattern", "exit_code")
    _pod_access = (("exec", "get"), ("exec", "create"))  # A WebSocket is a GET. Newer servers ask for both.

    def __init__(
        self, *, command: Any, pattern: Any = None, exit_code: Any = 0, timeout: float = 120, **kwargs: Any
    ) -> None:
        super().__init__(timeout=timeout, **kwargs)
        self.command = command  # Not a template field: Airflow would store and show it, passwords included.
        self.pattern = pattern
        self.exit_code = exit_code
        self._supplied = arguments.placeholders(pattern=pattern)
        XComArg.apply_upstream_relationship(self, command)

    def describe(self, params: Mapping[str, Any]) -> str:
        printed = f", and print a match for {wording.pattern(self.pattern)}" if self.pattern else ""
        return (
            f"Runs {wording.command(self.command)} in {self._describe_pod('a running pod')}. It must end within "
            f"{wording.seconds(self.timeout, params)} with exit code {wording.value(self.exit_code)}{printed}."
        )

    def validate(self, run: Run) -> None:
        super().validate(run)
        if callable(self.command):
            functions.validate(self.command, self.args)
        elif not arguments.has_placeholder(self.command):
            arguments.command_words(self.command)
        arguments.optional_pattern(self.pattern)
        arguments.validate_number("exit_code", self.exit_code, 0, 255)

    def perform(self, attempt: Attempt) -> Any:
        from nightrig.kube.pods import commands  # aiohttp is too slow to import while a DAG is parsed.

        run, cluster = attempt.run, attempt.run.cluster
        arguments.require_supplied(self, self._supplied)
        self.validate(run)
        given = self._resolve_argument(attempt, self.command)
        words = arguments.command_words(functions.call(given, run, self.args) if callable(given) else given)
        run.redactor.learn({"command": words})
        pattern, timeout = arguments.optional_pattern(self.pattern), run.timeout_or(self.timeout)
        command = commands.Command(self._scope(attempt), words, self.container, pattern, timeout)
        begun = attempt.checkpoint("begun")
        if begun.read():
            raise Inconclusive(
                "An earlier try was cut off, and may have run the command. Clear the task to run it again."
            )
        begun.write(True)
        require_owned = functools.partial(run.owner.require_owned, cluster, action="run a command in")
        return self._wait_then(
            attempt,
            lambda: asyncio.run(commands.run(command, cluster.client.connector(), require_owned)),
            functools.partial(self._finish, attempt, command),
        )

    def _finish(self, attempt: Attempt, command: "Command", ended: "Execution") -> Any:
        attempt.seen.insert(0, ended.pod)
        attempt.is_about_a_result = ended.exit_code is not None
        what = (
            f"`{objects.shortened(shlex.join(command.words), 200)}` in {objects.title(ended.pod)} ({ended.container})"
        )
        streams = {"stdout": ended.stdout, "stderr": ended.stderr}
        shown = {name: _end_of(each, _SHOWN_BYTES).rstrip() for name, each in streams.items() if each.size}
        matching = f", and output that matches {command.pattern}" if command.pattern else ""
        details: dict[str, Any] = {
            "expected": f"exit code {self.exit_code}{matching}",
            "last_seen": "\n".join(f"{name}: {text}" for name, text in shown.items()) or "no output",
        }
        if ended.has_timed_out:
            raise CheckFailed(f"Timed out after {command.timeout:g} s: {what} has not ended.", **details)
        if ended.status is None:
            raise Inconclusive(f"Cannot tell how {what} ended: the connection was lost.", **details)
        if ended.exit_code is None:
            raise CheckFailed(f"{what} could not be run: {ended.status.get('message')}", **details)
        if ended.exit_code != self.exit_code:
            raise CheckFailed(f"{what} ended with code {ended.exit_code}.", **details)
        match = ended.stdout.result() or ended.stderr.result()
        if command.pattern and not match:
            raise CheckFailed(f"The output of {what} does not match {command.pattern}.", **details)
        attempt.step.summary = f"{what} ended with code {ended.exit_code}{matching}."
        attempt.step.exhibits = [Text(title=name, text=text, verbatim=True) for name, text in shown.items()]
        kept = {name: _end_of(each, _KEPT_BYTES) for name, each in streams.items()}
        return {"exit_code": ended.exit_code, **kept, **(match.groups if match else {})}


def _end_of(stream: Scanner, limit: int) -> str:
    text = stream.end[-limit:].decode(errors="replace").replace("\0", "\ufffd")  # PostgreSQL cannot store a NUL.
    return drop_cut_word(text) if stream.size > limit else text
