"""Send a notification, through any Airflow notifier, when a scenario turns red or green again."""

import contextlib
import html
import importlib
import json
from collections.abc import Callable
from typing import Any

from nightrig import storage
from nightrig.errors import SetupError
from nightrig.reports import history, overview, terminal
from nightrig.reports.history import Entry, Streak
from nightrig.reports.record import Record, Status
from nightrig.settings import Settings

SETTING = "NIGHTRIG_NOTIFY"

_FORM = """Write {"classpath": "package.module.SomeNotifier", "kwargs": {...}}, or a list of these."""


def notifiers() -> list[Callable[[Any], None]]:
    """Return new notifiers, since each renders its templates in place. No error quotes the setting's secrets."""
    try:
        parsed = json.loads(Settings().notify or "[]")
    except ValueError as error:
        raise SetupError(f"{SETTING} is not valid JSON: {error}. {_FORM}") from None
    return [_notifier(each) for each in (parsed if isinstance(parsed, list) else [parsed])]


def send(record: Record, link: str, context: Any) -> None:
    """Call each notifier whose last delivered state differs from this run's, so the next run retries a failure."""
    if record.verdict is Status.INTERRUPTED:
        return
    state = "green" if record.verdict is Status.PASSED else "red"
    problems = []
    for number, notifier in enumerate(notifiers()):
        address = storage.url("history", record.dag_id, f"notified-{number}")
        if _last_sent(address) == state:
            continue
        try:
            notifier({**context, "nightrig": _template_values(record, state, link)})
        except Exception as error:  # Its text may hold a webhook's secret address. Airflow has logged it, masked.
            problems.append(f"{type(notifier).__name__} raised {type(error).__name__}")
        else:
            with storage.translate_errors():
                storage.write(address, state.encode())
    if problems:
        raise SetupError(f"A notification was not sent: {'; '.join(problems)}. The next run tries again.")


def _notifier(spec: Any) -> Callable[[Any], None]:
    fields = spec if isinstance(spec, dict) else {}
    classpath, kwargs = fields.get("classpath"), fields.get("kwargs", {})
    if not (isinstance(classpath, str) and isinstance(kwargs, dict)) or fields.keys() - {"classpath", "kwargs"}:
        raise SetupError(f"{SETTING} does not describe a notifier. {_FORM}")
    module, _, name = classpath.rpartition(".")
    try:
        notifier_class = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError):
        raise SetupError(f"{SETTING}: cannot import {classpath!r}. Correct it, or install its provider.") from None
    if not hasattr(notifier_class, "notify"):
        raise SetupError(f"{SETTING}: {classpath} is not a notifier. Name a subclass of Airflow's BaseNotifier.")
    try:
        notifier: Callable[[Any], None] = notifier_class(**kwargs)
    except (TypeError, ValueError, OSError) as error:
        raise SetupError(f"{SETTING}: {name} refuses its kwargs: {error}. Correct them.") from None
    return notifier


def _last_sent(address: str) -> str:
    """Return the state that a notifier last delivered, or green if it has delivered none."""
    with contextlib.suppress(Exception):  # With the storage broken the run is red, which is worth a notification.
        return storage.read(address).decode()
    return "green"


def _template_values(record: Record, state: str, link: str) -> dict[str, str]:
    cause, breakage = Entry.of(record).cause, None
    with contextlib.suppress(SetupError):
        breakage = overview.breakage_of(Streak.of(history.verdicts_of(record.dag_id))) if cause else None
    headline = terminal.one_line(cause.headline) if cause else ""
    details = list(terminal.explanation(cause, breakage)) if breakage else [headline or record.tally]
    subject = f"{record.dag_id} is {'red' if cause else 'green again'}"
    paragraphs = [f"<b>{html.escape(subject)}</b>", *map(html.escape, details)]
    paragraphs.append(f'<a href="{html.escape(link)}">Open the report</a>')
    return {
        "dag_id": record.dag_id,
        "state": state,
        "cause": headline,
        "link": link,
        "subject": subject,
        "text": "\n".join([subject, *details, link]),
        "html": "".join(f"<p>{each}</p>" for each in paragraphs),
    }
