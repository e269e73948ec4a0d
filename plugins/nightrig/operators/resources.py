"""Tasks that act on a `resource=`: an object, `kind/name`, a list of these, or a kind with a selector."""

import re
from collections.abc import Sequence
from typing import Any

from airflow.sdk import XComArg

from nightrig.compat import tasks
from nightrig.errors import CheckFailed, SetupError
from nightrig.kube import objects
from nightrig.kube.api.access import Permission
from nightrig.kube.api.kinds import Kind, Target
from nightrig.kube.objects import Object
from nightrig.operators import wording
from nightrig.operators.base import StepOperator
from nightrig.runtime import functions
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Mode, Plan, Run

_REFERENCE = re.compile(r"[A-Za-z][A-Za-z0-9.-]*(/[^/\s,=]+)?")
_WATCHED = re.compile(rf"{_REFERENCE.pattern}(\?\S+)?")  # It may end in a field selector.
_FORMS = "Give another task's .output, 'kind/name', a list of these, or a kind together with selector=."


class ResourceOperator(StepOperator):
    """The base of the operators that act on existing objects.

    :param resource: what to act on, or a function that returns it.
    :param selector: labels, as for `kubectl -l`, when `resource` is a kind; or a function that returns them.
    """

    template_fields: Sequence[str] = (*StepOperator.template_fields, "resource", "selector")
    _verbs: Sequence[str] = ("get", "list")
    _subresource = ""
    _namespace = ""

    def __init__(self, *, resource: Any, selector: Any = "", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # Kept apart, since Airflow would call a function in a template field with arguments of its own.
        given = {"resource": resource, "selector": selector}
        self._computed = {field: value for field, value in given.items() if callable(value)}
        self.resource: Any = [] if callable(resource) else resource
        self.selector: Any = "" if callable(selector) else selector

    def validate(self, run: Run) -> None:
        for function in self._computed.values():
            functions.validate(function, self.args)
        validate_references(self.resource)

    def plan(self, run: Run, mode: Mode) -> Plan:
        plan = Plan(kind_names=kind_names(self.resource))
        if mode is Mode.ONLINE:
            namespace, plan.output_kinds = self._namespace or run.namespace, self._kinds(run)
            plan.permissions = self._permissions(run, plan.output_kinds)
            if self.selector and not tasks.is_placeholder(self.selector):
                plan.selections = [Target(kind, namespace, labels=_labels(self.selector)) for kind in plan.output_kinds]
        return plan

    def _describe_resource(self) -> str:
        given = {"resource": self.resource, "selector": self.selector} | self._computed
        return wording.resource(given["resource"], given["selector"], self._namespace)

    def _permissions(self, run: Run, kinds: Sequence[Kind]) -> list[Permission]:
        namespace = self._namespace or run.namespace
        return [
            Permission(kind, self._subresource if verb == "patch" else "", namespace, verb)
            for kind in kinds
            for verb in self._verbs
        ]

    def _kinds(self, run: Run) -> list[Kind]:
        """Return the kinds that the task reads and passes on."""
        return kinds_of(self.resource, run)

    def _resolve_references(self, attempt: Attempt) -> list[Any]:
        """Return `resource` as a list, after calling any function in it or in `selector`."""
        for field, function in self._computed.items():
            setattr(self, field, functions.call(function, attempt.run, self.args))
        references = as_list(self.resource)
        if not references:
            raise SetupError(f"resource is an empty list, so {self.task_id} would prove nothing. {_FORMS}")
        validate_references(references)
        related = [each for value in (self.resource, *self.args.values()) for each in as_list(value)]
        attempt.seen = [each for each in related if is_object(each)]
        return references

    def _target(self, run: Run, reference: Any) -> Target:
        namespace = self._namespace or run.namespace
        if isinstance(reference, dict):
            kind = run.cluster.kinds.of(reference)
            return Target.of(kind, reference, namespace if kind.namespaced else "")
        reference, _, fields = reference.partition("?")
        kind_name, _, name = reference.partition("/")
        kind = run.cluster.kinds.named(kind_name)
        labels = "" if name or fields else _labels(self.selector)
        return Target(kind, namespace if kind.namespaced else "", name, labels=labels, fields=fields)

    def _get_objects(self, attempt: Attempt, *, may_be_absent: bool = False) -> list[Object]:
        """Return the objects that `resource` refers to. The outputs of other tasks are not read again."""
        found: list[Object] = []
        for reference in self._resolve_references(attempt):
            if isinstance(reference, dict) and objects.uid(reference):
                found.append(reference)
                continue
            target = self._target(attempt.run, reference)
            matches = list(attempt.run.cluster.iter_objects(target))
            if not matches and not may_be_absent:
                raise CheckFailed(f"There is no {target}." if target.name else f"There are no {target}.")
            found += matches
        attempt.seen += found
        return found

    def _one_or_list(self, found: list[Object]) -> Any:
        """Return one object if `resource` names one, and otherwise the list."""
        named = isinstance(self.resource, dict) or (isinstance(self.resource, str) and "/" in self.resource)
        return (found[0] if found else None) if named else found


def kinds_of(resource: Any, run: Run) -> list[Kind]:
    """Return the kinds that a `resource` refers to, as far as they are known before the run."""
    found: list[Kind] = []
    for each in as_list(resource):
        if isinstance(each, XComArg):
            producers = [task for task in tasks.producers(each) if isinstance(task, StepOperator)]
            found += [kind for task in producers for kind in run.plan_of(task, Mode.ONLINE).output_kinds]
        elif _is_reference(each) and (kind := run.cluster.kinds.served(_kind_name(each))):
            found.append(kind)
    return found


def kind_names(resource: Any) -> list[str]:
    """Return the kinds that a `resource` spells out."""
    return [_kind_name(each) for each in as_list(resource) if _is_reference(each)]


def validate_references(resource: Any, argument: str = "resource") -> None:
    form = _WATCHED if argument == "also_watch" else _REFERENCE
    for each in as_list(resource):
        if not (tasks.is_placeholder(each) or is_object(each) or (isinstance(each, str) and form.fullmatch(each))):
            shown = repr(each) if each is None or isinstance(each, str) else f"a {type(each).__name__}"
            raise SetupError(f"{argument} is {shown}, which names no object. {_FORMS}")


def validate_seconds(name: str, seconds: Any) -> None:
    if not isinstance(seconds, int | float) or not 0 <= seconds < float("inf"):
        raise SetupError(f"{name} is {seconds!r}. Give a number of seconds.")


def as_list(value: Any) -> list[Any]:
    """Return a value as a flat list, since several tasks' outputs may each be a list."""
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [each for part in value for each in as_list(part)]
    return [value]


def is_object(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and {"apiVersion", "kind"} <= value.keys()
        and bool(objects.get_in(value, "metadata", "name"))
    )


def _is_reference(value: Any) -> bool:
    return isinstance(value, str) or is_object(value)


def _labels(selector: Any) -> str:
    return ",".join(f"{key}={value}" for key, value in selector.items()) if isinstance(selector, dict) else selector


def _kind_name(reference: str | Object) -> str:
    return re.split("[/?]", reference)[0] if isinstance(reference, str) else objects.group_kind(reference)
