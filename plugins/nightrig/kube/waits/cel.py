"""CEL conditions, in which `self` is the object."""

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

import celpy
from celpy import celtypes
from celpy.adapter import json_to_cel
from celpy.celparser import CELParseError
from celpy.evaluation import CELEvalError, Evaluator, base_functions

from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.api.schema import ANY, FieldPath
from nightrig.kube.objects import Object
from nightrig.kube.waits import fields
from nightrig.kube.waits.conditions import Evaluation

_WRAPPERS = (
    *("expr", "conditionalor", "conditionaland", "relation", "addition", "multiplication", "unary", "member"),
    *("primary", "paren_expr"),
)
_LOOPS = ("all", "exists", "exists_one", "filter", "map")
_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")
_FIELD = re.compile(r"(?<![\w.])self((?:\.\w+\b(?!\s*\())+)")
_LOOP_VARIABLE = re.compile(rf"\.(?:{'|'.join(_LOOPS)})\s*\(\s*(\w+)")
# celpy has one type of error, and tells the causes of a combined one only in its text.
_ABSENCE = re.compile(r"no such (member|key)|IndexError|NoneType")
_TYPE_MISMATCH = re.compile(r"'relation_\w+\\*'\) applied to \\*'\((?![^)]*(CELEvalError|NoneType))")
_SKIPPED = object()
_BAD_VALUE = re.compile(r"divide by zero|match error|error for overflow")


class Expression:
    """A compiled CEL condition. Raises ValueError for text that could never be evaluated."""

    def __init__(self, text: str, *, is_failure: bool) -> None:
        try:
            self._tree = _environment().compile(text)
        except CELParseError as error:
            raise ValueError(f"it is not valid CEL at column {error.column}") from None
        code = _QUOTED.sub("''", text)
        known = {"self", "args", "has", "dyn", *_LOOPS, *base_functions, *_LOOP_VARIABLE.findall(code)}
        used = [
            str(node.children[1 if node.data == "member_dot_arg" else 0])
            for node in self._tree.iter_subtrees()
            if node.data in ("ident", "ident_arg", "member_dot_arg")
        ]
        if unknown := [name for name in used if name not in known]:
            raise ValueError(f"CEL knows no {unknown[0]!r}; the object is called self")
        self._text, self._is_failure = text, is_failure
        self._program = _environment().program(self._tree)
        self._shown = list(dict.fromkeys(_FIELD.findall(code)))
        self.paths = _PathFinder(self._tree).paths

    def read(self, args: Mapping[str, Any], obj: Object) -> Evaluation:
        values = {field: objects.get_in(obj, *field.split(".")[1:]) for field in self._shown}
        seen = ", ".join(
            f"self{field} is {'absent' if value is None else objects.brief(value)}" for field, value in values.items()
        )
        presence = fields.presence(obj, self.paths)
        evaluator = (_FailureEvaluator if self._is_failure else Evaluator)(self._tree, self._program.new_activation())
        try:
            result: Any = evaluator.evaluate({"self": json_to_cel(obj), "args": json_to_cel(dict(args))})
        except (CELEvalError, TypeError) as error:  # A loop over a number raises TypeError.
            self._raise_unless_temporary(error, seen, lacks_a_field=not all(presence.values()))
            result = False
            seen += "" if None in values.values() else f" ({objects.shortened(str(error.args[0]), 80)})"
        if not isinstance(result, celtypes.BoolType | bool):
            raise SetupError(f"The condition {self._text!r} gives a value, not true or false. Compare it with one.")
        return Evaluation(bool(result), seen, presence, fields.include_status(self.paths))

    def _raise_unless_temporary(self, error: Exception, seen: str, *, lacks_a_field: bool) -> None:
        """An absent field may still come. `until` waits through most other errors too, since it then times out."""
        details = repr(error.args)
        if _TYPE_MISMATCH.search(details) and (self._is_failure or not lacks_a_field):
            raise SetupError(
                f"The condition {self._text!r} compares values of different types ({seen}). Correct it."
            ) from None
        is_absence = _ABSENCE.search(details) or (
            lacks_a_field and "_?_:_" in details
        )  # That operator drops its cause.
        if self._is_failure and (_BAD_VALUE.search(details) or not is_absence):
            problem = objects.shortened(str(error.args[0]), 80)
            raise SetupError(
                f"The fail_on {self._text!r} cannot be evaluated: {problem} ({seen}). Correct it."
            ) from None


class _FailureEvaluator(Evaluator):
    """Skips the items of a `filter` or a `map` that lack a field, or a healthy item would hide a failed one."""

    def sub_evaluator(self, ast: Any) -> Evaluator:
        return _FailureEvaluator(ast, self.activation)

    def build_macro_eval(self, child: Any) -> Callable[[celtypes.Value], Any]:
        evaluate = super().build_macro_eval(child)

        def evaluate_or_skip(item: celtypes.Value) -> Any:
            try:
                return evaluate(item)
            except CELEvalError as error:
                if _ABSENCE.search(repr(error.args)):
                    return _SKIPPED if child.children[1] == "map" else celtypes.BoolType(False)
                raise

        return evaluate_or_skip

    def member_dot_arg(self, tree: Any) -> Any:
        result = super().member_dot_arg(tree)
        if tree.children[1] == "map" and isinstance(result, list):
            return celtypes.ListType(each for each in result if each is not _SKIPPED)
        return result


class _PathFinder:
    """Collects the fields of `self` that an expression names, also through the variables of its loops."""

    def __init__(self, tree: Any) -> None:
        self.paths: list[FieldPath] = []
        self._collect(tree, {"self": ()})

    def _collect(self, node: Any, scope: Mapping[str, FieldPath | None]) -> None:
        if (path := self._path(node, scope)) is not None and path not in self.paths:
            self.paths.append(path)

    def _path(self, node: Any, scope: Mapping[str, FieldPath | None]) -> FieldPath | None:
        """Return the field that a node stands for, if any, and collect the others that are inside it."""
        if not hasattr(node := _unwrapped(node), "data"):
            return None
        if node.data == "ident":
            return scope.get(node.children[0])
        if node.data in ("member_dot", "member_index"):
            parent = self._path(node.children[0], scope)
            self._collect(node.children[1], scope)
            return None if parent is None else (*parent, _key(node))
        if node.data == "member_dot_arg" and node.children[1] in _LOOPS and len(node.children) > 2:
            items, (variable, *body) = self._path(node.children[0], scope), node.children[2].children
            inner = {**scope, str(_unwrapped(variable).children[0]): None if items is None else (*items, ANY)}
            for each in body:
                self._collect(each, inner)
            self._collect(node.children[0], scope)
            return items if node.children[1] == "filter" else None
        for each in node.children:
            self._collect(each, scope)
        return None


def _unwrapped(node: Any) -> Any:
    """Skip the levels of the grammar that hold only one node."""
    while getattr(node, "data", "") in _WRAPPERS and len(node.children) == 1:
        node = node.children[0]
    return node


def _key(member: Any) -> str:
    if member.data == "member_dot":
        return str(member.children[1])
    index = _unwrapped(member.children[1])
    is_text = index.data == "literal" and _QUOTED.fullmatch(index.children[0])
    return str(index.children[0][1:-1]) if is_text else ANY


@functools.cache
def _environment() -> celpy.Environment:
    return celpy.Environment()
