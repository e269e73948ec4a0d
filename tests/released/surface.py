"""List what users can depend on, one fact a line. It finds all of it by public names, so a private rename is free."""

import argparse
import ast
import functools
import importlib
import inspect
import os
import pkgutil
import re
from importlib.metadata import entry_points
from pathlib import Path
from unittest import mock

import nightrig
from nightrig import settings

PACKAGES = ("nightrig", "nightrig.search", "nightrig.simulator", "nightrig.sandbox")
ROOT = Path(nightrig.__file__).parents[2]

_DEMAND = " requires "


def lines():
    return sorted({*exports(), *commands(), *dags(), *names_in_source(), *settings_read(), *routes()})


def breaks(released, present):
    """Return what would break a user of the release: a fact that is gone, or a new demand of something released."""
    released, present = set(released), set(present)
    gone = [f"gone: {line}" for line in released - present if _DEMAND not in line]
    demands = [line for line in present - released if _DEMAND in line]
    return sorted(gone + [f"new: {line}" for line in demands if line.partition(_DEMAND)[0] in released])


def exports():
    for package in map(importlib.import_module, PACKAGES):
        for name in package.__all__:
            value, title = getattr(package, name), f"python {package.__name__}.{name}"
            yield title
            yield from _class(title, value) if inspect.isclass(value) else _signature(title, [value])


def _class(title, cls):
    ours = [each for each in cls.__mro__ if each.__module__.startswith("nightrig")]
    if hasattr(cls, "template_fields"):  # An operator passes keywords on to its bases, and its hooks are private.
        yield from _signature(title, [each.__init__ for each in ours if "__init__" in vars(each)])
        return
    yield from _signature(title, [cls])
    for name in {name for each in ours for name in vars(each) if not name.startswith(("_", "model_"))}:
        if name in inspect.signature(cls).parameters:
            continue
        yield f"{title}.{name}"
        if inspect.isroutine(member := getattr(cls, name)) and not isinstance(member, functools.cached_property):
            yield from _signature(f"{title}.{name}", [member])


def _signature(title, functions):
    """Describe the parameters of the first function, and those keywords of the others that it does not have itself."""
    parameters = {}
    for function in functions:
        listed = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
        for position, each in enumerate(listed):
            parameters.setdefault(each.name, (position, each))
    for name, (position, each) in parameters.items():
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{title} takes any {each.kind.description} argument"
            continue
        yield f"{title} takes {name}"
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{title} takes {name} at position {position}"
        if each.default is each.empty and name in inspect.signature(functions[0]).parameters:  # It may fill in others.
            yield f"{title}{_DEMAND}{name}"
        elif type(each.default) in (bool, int, float, str) and each.default != "":  # None, "" and () all mean "unset".
            yield f"{title} takes {name} with the default {each.default!r}"


def commands():
    yield from _parser("command nightrig", _parser_for([]))
    for name in _subcommands(_parser_for([])):
        yield from _parser(f"command nightrig {name}", _subcommands(_parser_for([name]))[name])


def _parser_for(arguments):
    (script,) = entry_points(group="console_scripts", name="nightrig")
    parse = argparse.ArgumentParser.parse_known_args

    def stop_at_ours(parser, *args, **kwargs):
        if parser.prog == "nightrig":
            raise SystemExit(parser)
        return parse(parser, *args, **kwargs)

    try:
        with mock.patch.object(argparse.ArgumentParser, "parse_known_args", stop_at_ours):
            return script.load()(arguments)
    except SystemExit as stopped:
        return stopped.code


def _subcommands(parser):
    return next((each.choices for each in parser._actions if each.nargs == argparse.PARSER), {})


def _parser(title, parser):
    yield title
    positionals = [each for each in parser._actions if not each.option_strings]
    for action in (each for each in parser._actions if each.dest != "help"):
        names = action.option_strings or [f"argument {positionals.index(action) + 1}"]
        for name in names:
            yield f"{title} takes {name}"
            yield from (f"{title} takes {name} as {choice}" for choice in action.choices or ())
        if action.required and action.nargs not in ("*", argparse.REMAINDER):
            yield f"{title}{_DEMAND}{names[0]}"
    for name, subparser in _subcommands(parser).items():
        yield from _parser(f"{title} {name}", subparser)


@functools.cache
def bundled_dags():
    from airflow.dag_processing.dagbag import DagBag

    bag = DagBag(ROOT / "dags")
    assert not bag.import_errors, bag.import_errors
    return bag.dags


def dags():
    for dag in bundled_dags().values():
        title = f"dag {dag.dag_id}"
        yield title
        yield from (f"{title} param {name}" for name in dag.params)
        for task in dag.tasks:
            yield f"{title} task {task.task_id}"
            if check := getattr(task, "partial_kwargs", {}).get("check") or getattr(task, "check", ""):
                yield f"{title} check {check}"
            # Airflow stores a link under the name of its class, and an asset's events under its URI.
            yield from (f"{title} task {task.task_id} link {each.xcom_key}" for each in task.operator_extra_links)
            yield from (f"{title} task {task.task_id} asset {each.uri}" for each in task.outlets)


def names_in_source():
    """Yield the variables, labels and annotations that the code has in its strings. A docstring does not count."""
    for file in (file for folder in ("plugins", "dags") for file in (ROOT / folder).rglob("*.py")):
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        text = " ".join(str(node.value) for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
        yield from (f"variable {name}" for name in re.findall(r"NIGHTRIG_[A-Z_]*[A-Z]", text))
        yield from (f"label or annotation {name}" for name in re.findall(r"nightrig\.io/[a-z-]+", text))


def settings_read():
    """Yield the variables that the properties of the settings model read."""
    models = [each for each in vars(settings).values() if getattr(each, "__module__", "") == settings.__name__]
    environ = type(os.environ)
    with mock.patch.object(environ, "__getitem__", autospec=True, side_effect=environ.__getitem__) as read:
        for model in filter(inspect.isclass, models):
            inspect.getmembers(model())
    yield from (f"variable {call.args[1]}" for call in read.call_args_list if call.args[1].startswith("NIGHTRIG_"))


def routes():
    from fastapi import FastAPI

    (entry,) = entry_points(group="airflow.plugins", name="nightrig")
    plugin = entry.load()
    (prefix,) = (each["url_prefix"] for each in plugin.fastapi_apps)
    yield from (f"view {each['url_route']} of {each['href']}" for each in plugin.external_views)
    pages = importlib.import_module(entry.module.rpartition(".")[0])
    modules = [
        importlib.import_module(each.name) for each in pkgutil.iter_modules(pages.__path__, f"{pages.__name__}.")
    ]
    for app in {each for module in modules for each in vars(module).values() if isinstance(each, FastAPI)}:
        for route in app.routes:
            for title in (f"route {method} {prefix}{route.path}" for method in route.methods):
                yield title
                yield from (f"{title} takes {each.alias}" for each in route.dependant.query_params)
