"""CEL conditions, in which `self` is the object."""

import functools
import re
from collections.abc import Mapping
from typing import Any

import celpy
from celpy import celtypes
from celpy.adapter import json_to_cel
from celpy.celparser import CELParseError
from celpy.evaluation import CELEvalError, base_functions

from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.kube.waits.conditions import Evaluation

_MACROS = {"all", "exists", "exists_one", "filter", "map", "has", "dyn"}
_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")
_FIELD = re.compile(r"(?<![\w.])self((?:\.\w+\b(?!\s*\())+)")
_LOOP_VARIABLE = re.compile(r"\.(?:all|exists|exists_one|filter|map)\s*\(\s*(\w+)")


class Expression:
    """A compiled CEL condition. Raises ValueError for text that could never be evaluated."""

    def __init__(self, text: str) -> None:
        try:
            tree = _environment().compile(text)
        except CELParseError as error:
            raise ValueError(f"it is not valid CEL at column {error.column}") from None
        code = _QUOTED.sub("''", text)
        known = {"self", "args", *_MACROS, *base_functions, *_LOOP_VARIABLE.findall(code)}
        used = [
            str(node.children[1 if node.data == "member_dot_arg" else 0])
            for node in tree.iter_subtrees()
            if node.data in ("ident", "ident_arg", "member_dot_arg")
        ]
        if unknown := [name for name in used if name not in known]:
            raise ValueError(f"CEL knows no {unknown[0]!r}; the object is called self")
        self._text = text
        self._program = _environment().program(tree)
        self._fields = list(dict.fromkeys(_FIELD.findall(code)))

    def read(self, args: Mapping[str, Any], obj: Object) -> Evaluation:
        values = {field: objects.get_in(obj, *field.split(".")[1:]) for field in self._fields}
        seen = ", ".join(
            f"self{field} is {'absent' if value is None else objects.brief(value)}" for field, value in values.items()
        )
        try:
            result = self._program.evaluate({"self": json_to_cel(obj), "args": json_to_cel(dict(args))})
        except CELEvalError as error:
            problem = str(error.args[0])
            if None in values.values():
                return Evaluation(False, seen)
            if "overload for Token('RULE', 'relation_" in problem and not re.search("CELEvalError|None", problem):
                raise SetupError(
                    f"The condition {self._text!r} compares values of different types ({seen}). Correct it."
                ) from None
            return Evaluation(False, f"{seen} ({objects.shortened(problem, 80)})")
        if not isinstance(result, celtypes.BoolType | bool):
            raise SetupError(f"The condition {self._text!r} gives a value, not true or false. Compare it with one.")
        return Evaluation(bool(result), seen)


@functools.cache
def _environment() -> celpy.Environment:
    return celpy.Environment()
