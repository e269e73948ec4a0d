"""Find the values over which `for_each` repeats steps, where they are known only at run time."""

import collections
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from nightrig.compat import tasks
from nightrig.errors import CheckFailed, SetupError
from nightrig.kube import manifests, objects
from nightrig.operators import arguments, wording
from nightrig.operators.apply import ApplyOperator
from nightrig.operators.resources import ResourceOperator
from nightrig.redaction import Redactor
from nightrig.runtime import functions
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Mode, Plan, Run

_EXAMPLE_NAME = "example"


class Value:
    """Stands for the value of one repetition. Airflow resolves it when a task starts."""

    def __init__(self, argument: Any) -> None:
        self._argument = argument

    def iter_references(self) -> Iterator[Any]:
        yield from self._argument.iter_references()

    def resolve(self, context: Any) -> Any:
        return self._argument.resolve(context)

    def __repr__(self) -> str:
        return "<the value of for_each>"

    def __format__(self, _: str) -> str:
        raise SetupError(
            "This for_each has its values only at run time, so they cannot go into an f-string. Pass the value "
            "whole, or give the step args={'value': value} and a function that takes it."
        )


class ValuesOperator(ResourceOperator):
    """The output has a `value` and a `subject` for each repetition.

    :param values: a kind, for the names of its objects; another task's output; or a function that returns a list.
    """

    _verbs = ("list",)

    def __init__(self, *, values: Any, **kwargs: Any) -> None:
        super().__init__(resource=values if isinstance(values, str) else [], **kwargs)
        self._function = values if callable(values) else None
        self.args = {"values": values} if tasks.is_placeholder(values) else {}
        self._source = wording.value(values)  # Once the task starts, an output no longer says where it came from.
        self.repeated: list[str] = []  # The ids of the tasks that take the values.

    def describe(self, params: Mapping[str, Any]) -> str:
        values = f"the names of {self._describe_resource()}" if self.resource else self._source
        return f"Finds the values for which the steps of {self.task_id.removesuffix('_values')} are repeated: {values}."

    def validate(self, run: Run) -> None:
        super().validate(run)
        if self._function:
            functions.validate(self._function, {})

    def plan(self, run: Run, mode: Mode) -> Plan:
        """Include what the first repetition would create, since its own tasks cannot tell before the run."""
        plan, example = super().plan(run, mode), _EXAMPLE_NAME
        if self._function and functions.can_call_before_the_run(self._function, run, {}, mode):
            given = functions.call(self._function, run, {})
            subjects_of(given)
            example = given[0]
        elif not self.resource:
            return plan
        for task in (each for each in run.tasks if each.task_id in self.repeated and isinstance(each, ApplyOperator)):
            if not task.plan(run, mode).manifests and (source := _manifest_with(example, task, run, mode)):
                plan.manifests += manifests.load(source, run.manifest_folders)
        return plan

    def execute(self, context: Any) -> Any:
        """If this task is not applicable, return one repetition whose steps are not applicable either."""
        output = super().execute(context)
        return output if isinstance(output, list) else [{"value": output, "subject": output}]

    def perform(self, attempt: Attempt) -> Any:
        run = attempt.run
        if self.resource:
            (target,) = [self._target(run, each) for each in self._resolve_references(attempt)]
            values = sorted(map(objects.name, run.cluster.iter_objects(target, metadata_only=True)))
            if not values:
                attempt.is_about_a_result = True
                raise CheckFailed(f"There are no {target}, so there is nothing to check.")
        elif self._function:
            values = functions.to_xcom(functions.call(self._function, run, {}), self._function)
        else:
            values = self.args["values"]
        subjects = [", ".join(filter(None, [self.subject, each])) for each in subjects_of(values)]
        attempt.step.summary = f"Repeating for: {objects.shortened(', '.join(subjects), 500)}."
        return [{"value": value, "subject": subject} for value, subject in zip(values, subjects, strict=True)]


def subjects_of(values: Any) -> list[str]:
    """Return the subject of each value: its text or, for a dict, its name. They must all differ."""
    if not isinstance(values, Sequence) or isinstance(values, str | bytes):
        raise SetupError(f"for_each was given a {type(values).__name__}. Give a list, or a kind such as 'nodes'.")
    if not values:
        raise SetupError("for_each was given an empty list, so its steps would prove nothing. Give it a value.")
    subjects = list(map(_subject, values))
    ((commonest, count),) = collections.Counter(subjects).most_common(1)
    if count > 1:
        raise SetupError(f"for_each has {commonest!r} {count} times, and each needs a result of its own. Keep one.")
    return subjects


def _subject(value: Any) -> str:
    value = Redactor().hide(value)  # A subject becomes part of a task's id.
    if not isinstance(value, dict):
        return str(value) or '""'
    return str(value.get("name") or objects.get_in(value, "metadata", "name") or json.dumps(value, default=str))


def _manifest_with(example: Any, task: ApplyOperator, run: Run, mode: Mode) -> Any:
    """Return a task's manifest for an example of the value, or None if it needs more than that."""
    source, args = _filled(task.manifest, example), _filled(task.args, example)
    if not callable(source):
        return None if arguments.has_placeholder(source) else source
    unknown = [name for name, each in args.items() if arguments.has_placeholder(each)]
    return functions.call(source, run, args) if functions.can_call_before_the_run(source, run, unknown, mode) else None


def _filled(content: Any, example: Any) -> Any:
    if isinstance(content, dict):
        return {key: _filled(each, example) for key, each in content.items()}
    if isinstance(content, list | tuple):
        return [_filled(each, example) for each in content]
    return example if isinstance(content, Value) else content
