"""Redact what a task prints, logs and raises."""

import contextlib
import logging
import sys
import traceback
from collections.abc import Iterator
from typing import Any, TextIO

from nightrig.redaction import Redactor


@contextlib.contextmanager
def redacted(redactor: Redactor) -> Iterator[None]:
    """Pass the block's standard output and error, its log records and its exceptions through the redactor."""

    def redact_record(record: logging.LogRecord) -> bool:
        lines = [_message(record), *(traceback.format_exception(record.exc_info[1]) if record.exc_info else [])]
        record.msg, record.args = redactor.hide("\n".join(each.rstrip("\n") for each in lines)), ()
        record.exc_info = record.exc_text = None
        return True

    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stdout(stack.enter_context(_RedactedLines(sys.stdout, redactor))))
        stack.enter_context(contextlib.redirect_stderr(stack.enter_context(_RedactedLines(sys.stderr, redactor))))
        for handler in logging.getLogger().handlers:
            handler.addFilter(redact_record)
            stack.callback(handler.removeFilter, redact_record)
        try:
            yield
        except BaseException as error:
            _redact_exception(error, redactor)
            raise


def _message(record: logging.LogRecord) -> str:
    try:
        return record.getMessage()
    except (TypeError, ValueError, KeyError):  # A wrong format must not fail the task.
        return f"{record.msg} {record.args}"


def _redact_exception(error: BaseException | None, redactor: Redactor) -> None:
    """Redact the arguments of an exception and of those behind it. Airflow logs them after the task has ended."""
    seen: set[int] = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        error.args = tuple(redactor.hide(each) if isinstance(each, str | dict | list) else each for each in error.args)
        error = error.__cause__ or error.__context__


class _RedactedLines:
    """A stream that holds text back until its line is complete, since a credential may come in two writes."""

    def __init__(self, stream: TextIO, redactor: Redactor) -> None:
        self._stream, self._redactor = stream, redactor
        self._pending = ""

    def write(self, text: str) -> int:
        self._pending += text
        if end := max(self._pending.rfind("\n"), self._pending.rfind("\r")) + 1:
            complete, self._pending = self._pending[:end], self._pending[end:]
            self._stream.write(self._redactor.hide(complete))
        return len(text)

    def writelines(self, lines: list[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pending:
            self.write("\n")
