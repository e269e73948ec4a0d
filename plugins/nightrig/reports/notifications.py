"""Send a notification, through any Airflow notifier, when a check starts to fail or passes again."""

import contextlib
import datetime
import html
import importlib
import json
from collections.abc import Callable
from typing import Any

from nightrig import storage
from nightrig.errors import SetupError
from nightrig.reports import history, news, scenario_loading, terminal
from nightrig.reports.entry import Entry
from nightrig.reports.news import News, Told
from nightrig.reports.record import Record, Status
from nightrig.reports.scenario_state import Scenario
from nightrig.settings import Settings

SETTING = "NIGHTRIG_NOTIFY"

_FORM = """Write {"classpath": "package.module.SomeNotifier", "kwargs": {...}}, or a list of these."""
_MAX_LINES = 80  # Slack cuts a long message, and the link comes last.

Notifier = Callable[[Any], None]


def notifiers() -> list[Notifier]:
    """Return all the notifiers, or raise for the first that cannot be loaded."""
    loaded, problems = load()
    if problems:
        raise SetupError(problems[0])
    return list(loaded.values())


def load() -> tuple[dict[int, Notifier], list[str]]:
    """Return the notifiers by their place in the setting, and why any others cannot be loaded.

    They are new ones, since each renders its templates in place. No message quotes the setting's secrets.
    """
    try:
        parsed = json.loads(Settings().notify or "[]")
    except ValueError as error:
        return {}, [f"{SETTING} is not valid JSON: {error}. {_FORM}"]
    loaded, problems = {}, []
    for number, spec in enumerate(parsed if isinstance(parsed, list) else [parsed]):
        try:
            loaded[number] = _notifier(spec)
        except SetupError as error:
            problems.append(str(error))
    return loaded, problems


def send(record: Record, link: str, context: Any) -> None:
    """Tell each notifier what it has not delivered yet, so the next run retries a failure."""
    loaded, _ = load()
    if not loaded or record.verdict is Status.INTERRUPTED or not _is_counted(record):
        return
    scenario, problems = _scenario(record), []
    for number, notifier in loaded.items():
        address = storage.url("history", record.dag_id, f"notified-{number}")
        found = news.news_of(record, _told(address, scenario))
        try:
            if found.is_worth_sending:
                values = _template_values(record, found, scenario, link)
                notifier({**context, "params": record.params, "nightrig": values})
        except Exception as error:  # Its text may hold a webhook's secret address. Airflow has logged it, masked.
            problems.append(f"{type(notifier).__name__} raised {type(error).__name__}")
            continue
        if found.after != found.before:
            with contextlib.suppress(Exception):  # It is then sent again, and the other notifiers still get their turn.
                storage.write(address, found.after.model_dump_json().encode())
    if problems:
        raise SetupError(f"A notification was not sent: {'; '.join(problems)}. The next run tries again.")


def _notifier(spec: Any) -> Notifier:
    fields = spec if isinstance(spec, dict) else {}
    classpath, kwargs = fields.get("classpath"), fields.get("kwargs", {})
    if not (isinstance(classpath, str) and isinstance(kwargs, dict)) or fields.keys() - {"classpath", "kwargs"}:
        raise SetupError(f"{SETTING} does not describe a notifier. {_FORM}")
    module, _, name = classpath.rpartition(".")
    try:
        notifier_class = getattr(importlib.import_module(module), name)
    except Exception:  # Importing runs the module, which may raise anything.
        raise SetupError(f"{SETTING}: cannot import {classpath!r}. Correct it, or install its provider.") from None
    if not hasattr(notifier_class, "notify"):
        raise SetupError(f"{SETTING}: {classpath} is not a notifier. Name a subclass of Airflow's BaseNotifier.")
    try:
        notifier: Notifier = notifier_class(**kwargs)
    except (TypeError, ValueError, OSError) as error:
        raise SetupError(f"{SETTING}: {name} refuses its kwargs: {error}. Correct them.") from None
    except Exception as error:
        raise SetupError(f"{SETTING}: {name} raised {type(error).__name__}. Check its kwargs.") from None
    return notifier


def _is_counted(record: Record) -> bool:
    with contextlib.suppress(SetupError):  # With the storage broken the run is red, which is worth a notification.
        listing, stamp = history.listing_of(record.dag_id), history.stamp_of(record.ended)
        if any(each.stamp == stamp for each in set(listing.dated).difference(listing.counted)):
            return False
    return not (record.is_refused or record.is_uncounted)


def _scenario(record: Record) -> Scenario | None:
    """Return the scenario's state, unless the history cannot be read or lacks this run."""
    with contextlib.suppress(SetupError):
        zone, stamp = Settings().timezone, history.stamp_of(record.ended)
        if any(each.stamp == stamp for each in history.verdicts_of(record.dag_id)):
            return scenario_loading.load(record.dag_id, datetime.datetime.now(zone).date(), zone)
    return None


def _told(address: str, scenario: Scenario | None) -> Told:
    """Return what a notifier has delivered. If that is not known, it is taken to be nothing."""
    with contextlib.suppress(Exception):  # Each of fsspec's back ends has errors of its own.
        content = storage.read(address)
        if content != b"red":
            return Told.model_validate_json(content)
        # Earlier releases stored only the colour, and told only of the first red run.
        told = Told(state="red")
        if scenario and scenario.breakage:
            first = scenario.breakage.first_red.ended
            told.failing = {(each.check, each.subject) for each in scenario.failing if each.since <= first}
        return told
    return Told()


def _template_values(record: Record, found: News, scenario: Scenario | None, link: str) -> dict[str, str]:
    names = {(check.id, check.subject): check.name for check in record.checks}
    cause = Entry.of(record).cause
    headline = cause.headline if cause else ""
    newly = [
        each
        for each in record.problems
        if (each.check, each.subject if each.check else each.task_id) in found.newly_failing
    ]
    if newly:
        headline = f"{record.heading(newly[0])}: {newly[0].summary}"
    details = [f"Newly failing: {names.get(key, news.label(key))}" for key in found.newly_failing]
    details += [f"Passes again: {names[key]}" for key in found.recovered]
    details += (list(terminal.explanation(scenario)) if scenario else []) or [headline or record.tally]
    details += [f"This was a partial run: {record.tally}."] if record.is_partial else []
    details = list(map(terminal.one_line, [*details, *record.warnings]))
    if len(details) > _MAX_LINES:
        details[_MAX_LINES:] = ["The overview has the rest."]
    subject = terminal.one_line(found.subject(record.dag_id))
    paragraphs = [f"<b>{html.escape(subject)}</b>", *map(html.escape, details)]
    paragraphs.append(f'<a href="{html.escape(link)}">Open the report</a>')
    return {
        "dag_id": record.dag_id,
        "state": found.after.state,
        "cause": terminal.one_line(headline),
        "link": link,
        "subject": subject,
        "text": "\n".join([subject, *details, link]),
        "slack": "\n".join([*(html.escape(each, quote=False) for each in (subject, *details)), link]),
        "html": "".join(f'<p style="margin:0;white-space:pre-wrap">{each}</p>' for each in paragraphs),
    }
