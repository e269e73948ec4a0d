"""Tell people, through any Airflow notifier, when a scenario turns red or green again."""

import contextlib
import html
import importlib
import json
from collections.abc import Callable
from typing import Any

from nightrig import storage
from nightrig.errors import SetupError
from nightrig.reports.history import ledger, overview, terminal
from nightrig.reports.history.entry import Entry
from nightrig.reports.history.overview import Streak
from nightrig.reports.record import Record, Status
from nightrig.runtime import links
from nightrig.settings import Settings

SETTING = "NIGHTRIG_NOTIFY"

_FORM = """Write {"classpath": "package.module.SomeNotifier", "kwargs": {...}}, or a list of these."""


def configured() -> list[Callable[[Any], None]]:
    """New ones each time, since a notifier renders its templates in place. No error quotes the setting's secrets."""
    try:
        parsed = json.loads(Settings().notify or "[]")
    except ValueError as error:
        raise SetupError(f"{SETTING} is not valid JSON: {error}. {_FORM}") from None
    return [_notifier(each) for each in (parsed if isinstance(parsed, list) else [parsed])]


def announce(record: Record, context: Any) -> None:
    """It compares with what each notifier last delivered, so news that could not be sent goes with the next run."""
    if record.verdict is Status.INTERRUPTED:
        return
    state = "green" if record.verdict is Status.PASSED else "red"
    problems = []
    for number, notifier in enumerate(configured()):
        memo = storage.url("history", record.dag_id, f"notified-{number}")
        if _last_told(memo) == state:
            continue
        try:
            notifier({**context, "nightrig": _news(record, state)})
        except Exception as error:  # Its text may hold a webhook's secret address. Airflow has logged it, masked.
            problems.append(f"{type(notifier).__name__} raised {type(error).__name__}")
        else:
            with ledger.explaining():
                storage.write(memo, state.encode())
    if problems:
        raise SetupError(f"A notification was not sent: {'; '.join(problems)}. The next run tries again.")


def _notifier(described: Any) -> Callable[[Any], None]:
    fields = described if isinstance(described, dict) else {}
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


def _last_told(memo: str) -> str:
    """People assume green until they are told otherwise."""
    with contextlib.suppress(Exception):  # With the storage broken the run is red, and that is worth telling.
        return storage.read(memo).decode()
    return "green"


def _news(record: Record, state: str) -> dict[str, str]:
    cause, breakage = Entry.of(record).cause, None
    with contextlib.suppress(SetupError):
        breakage = overview.breakage_of(Streak.of(ledger.verdicts_of(record.dag_id))) if cause else None
    said = terminal.one_line(": ".join(filter(None, [cause.check, cause.summary]))) if cause else ""
    details = list(terminal.explanation(cause, breakage)) if breakage else [said or record.tally]
    subject = f"{record.dag_id} is {'red' if cause else 'green again'}"
    link = links.to_report(record.dag_id, record.run_id)
    paragraphs = [f"<b>{html.escape(subject)}</b>", *map(html.escape, details)]
    paragraphs.append(f'<a href="{html.escape(link)}">Open the report</a>')
    return {
        "dag_id": record.dag_id,
        "state": state,
        "cause": said,
        "link": link,
        "subject": subject,
        "text": "\n".join([subject, *details, link]),
        "html": "".join(f"<p>{each}</p>" for each in paragraphs),
    }
