"""Write the docs that Airflow shows for a scenario and for each of its tasks."""

import inspect
import logging
import re
from collections.abc import Mapping
from typing import Any

from airflow.sdk import DAG

from nightrig.compat import tasks
from nightrig.operators import arguments, wording
from nightrig.operators.base import StepOperator
from nightrig.redaction import Redactor
from nightrig.runtime import boundary, scenario_spec, task_descriptions
from nightrig.runtime.run import Run

_log = logging.getLogger(__name__)

_VERDICT = (
    "Joins the results of all tasks into checks, stores the report and sends any notifications. "
    "It fails, and so fails the run, unless the verdict is green."
)
_MAY_HOLD_CREDENTIALS = ("manifest", "patch", "url", "args")
# Airflow's Markdown makes a link of an address however it is escaped, but not in a code span.
_MARKUP = re.compile(
    r"(?P<address>(?:https?://|www\.|(?<![\w.+-])[\w.+-]+@)[^\s`|]*[\w/…])|[\\`*\[\]<>|~$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])"
)


def add_to(dag: DAG, checks: Mapping[str, str]) -> None:
    """Add to the docs of the DAG and of its tasks. What the author wrote comes first."""
    params = {name: each.value for name in dag.params if (each := dag.params.get_param(name)).has_value}
    redactor = _redactor(dag, params)
    served = {each.task_id: each for each in scenario_spec.tasks_of(dag)}
    for task in dag.tasks:
        check = served[task.task_id].check if task.task_id in served else ""
        subject = served[task.task_id].subject if check and not tasks.mapped_group(task) else ""
        paragraphs = task_descriptions.paragraphs(checks, check, subject, _describe(task, params))
        tasks.set_doc(task, _after(task.doc_md, "\n\n".join(map(as_markdown, redactor.hide(paragraphs)))))
    rows = [f"| {as_markdown(check)} | {as_markdown(redactor.hide(title))} |" for check, title in checks.items()]
    dag.doc_md = _after(dag.doc_md, "\n".join(["| Check | Title |", "| --- | --- |", *rows]))


def log_description(context: Any) -> None:
    """Log what a task does, for one that is not a step and so does not log it. It is a callback."""
    run, task = Run.of(context), context["task"]
    check = getattr(task, "check", "")
    paragraphs = task_descriptions.paragraphs(run.scenario.checks, check, "", _describe(task, run.params))
    _log.info("%s", run.redactor.hide(" ".join(paragraphs)))


def as_markdown(text: str) -> str:
    """Return Markdown that shows the text as it is, on one line."""
    return _MARKUP.sub(lambda found: f"`{found[0]}`" if found["address"] else f"\\{found[0]}", " ".join(text.split()))


def _after(authors: str | None, ours: str) -> str:
    return f"{authors}\n\n{ours}" if authors else ours


def _redactor(dag: DAG, params: Mapping[str, Any]) -> Redactor:
    """Return one that knows the credentials in the tasks' arguments, since another task may look for one."""
    redactor = Redactor.from_environment(params)
    for given in map(tasks.arguments, dag.tasks):
        redactor.learn([{"command": given.get("command")}, *map(given.get, _MAY_HOLD_CREDENTIALS)])
    return redactor


def _describe(task: Any, params: Mapping[str, Any]) -> str:
    if task.task_id == scenario_spec.VERDICT:
        return _VERDICT
    if not boundary.is_ours(task):
        function = getattr(task, "python_callable", None)
        return f"Calls {wording.function(function)}." if function else f"Runs the scenario's own {task.task_type}."
    if not task.is_mapped:
        return task_descriptions.sentences(lambda: task.describe(params))
    return f"{task_descriptions.sentences(lambda: _stand_in(task).describe(params))} It is repeated for each input."


def _stand_in(task: Any) -> StepOperator:
    """Return an operator outside the DAG that is like one repetition of a mapped one, which has no instance yet."""
    classes = [each for each in task.operator_class.__mro__ if issubclass(each, StepOperator)]
    declared = {name: each for cls in classes[::-1] for name, each in inspect.signature(cls).parameters.items()}
    given, mapped = tasks.arguments(task), tasks.mapped_names(task)
    chosen: dict[str, Any] = {}
    for name, parameter in declared.items():
        is_required = parameter.default is parameter.empty and parameter.kind is parameter.KEYWORD_ONLY
        if name in mapped or (is_required and name not in given):
            chosen[name] = wording.Phrase(f"this repetition's {name}")
        elif name in given:
            chosen[name] = _without_placeholders(given[name])
    stand_in: StepOperator = task.operator_class(**chosen | {"task_id": task.task_id, "args": None})
    return stand_in


def _without_placeholders(given: Any) -> Any:
    """Return the argument with words in place of other tasks' outputs, on which the stand-in must not depend."""
    if tasks.is_placeholder(given):
        return wording.Phrase(wording.value(given))
    if not arguments.has_placeholder(given):
        return given
    if isinstance(given, dict):
        return {key: _without_placeholders(each) for key, each in given.items()}
    return list(map(_without_placeholders, given))
