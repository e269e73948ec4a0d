"""The values that kubectl gives to YAML scalars. Its rules are go-yaml v2's, which are neither YAML 1.1 nor 1.2."""

import base64
import math
import re
import struct
from decimal import Decimal

Scalar = str | int | float | bool | None

_TAG_PREFIX = "tag:yaml.org,2002:"
_INT64 = range(-(2**63), 2**63)
_KEYWORDS: dict[str, Scalar] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **dict.fromkeys((".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF"), math.inf),
    **dict.fromkeys(("-.inf", "-.Inf", "-.INF"), -math.inf),
}
_INTEGERS = (
    (re.compile(r"([-+]?)(0|[1-9][0-9]{0,19})"), 10),
    (re.compile(r"([-+]?)0[oO]?([0-7]+)"), 8),
    (re.compile(r"([-+]?)0[xX]([0-9a-fA-F]+)"), 16),
    (re.compile(r"([-+]?)0[bB]([01]+)"), 2),
    (re.compile(r"0b([-+])([01]+)"), 2),
)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")
_TYPES_BY_TAG = {"bool": (bool,), "int": (int,), "float": (float, int), "null": (type(None),)}


def resolve(text: str) -> Scalar:
    """Return the value of a scalar that has no quotes and no tag."""
    if text in _KEYWORDS:
        return _KEYWORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if (integer := _integer(digits)) is not None:
        return integer
    # After a leading dot, an underscore must stand between two digits. Otherwise it may stand anywhere.
    is_float = _FRACTION.fullmatch(text) if text[0] == "." else _FLOAT.fullmatch(digits)
    return float(digits) if is_float and math.isfinite(float(digits)) else text


def resolve_tagged(text: str, tag: str) -> Scalar:
    """Return the value of a scalar with a tag. Raise ValueError if it does not fit; an unknown tag gives text."""
    name = tag.removeprefix(_TAG_PREFIX)
    if name == "binary":
        return base64.b64decode(text.replace("\n", ""), validate=True).decode(errors="replace")
    if name not in _TYPES_BY_TAG:
        return text
    value = resolve(text)
    if type(value) not in _TYPES_BY_TAG[name]:
        raise ValueError(f"not a {name}")
    if name != "float" or not isinstance(value, int):
        return value
    if value not in _INT64:
        raise ValueError("not a float")
    return float(value)


def json_number(number: int | float) -> int | float:
    """Return the number as kubectl sends it: a whole one is an integer if 64 bits hold it, so `1e3` counts replicas."""
    if isinstance(number, float) and number.is_integer():
        number = int(Decimal(repr(number)))
    return number if isinstance(number, int) and number in _INT64 else float(number)


def json_key(value: Scalar) -> str:
    """Return the text that a mapping's key becomes. Raise ValueError for one that kubectl refuses."""
    if value is None or (isinstance(value, int) and value not in _INT64):
        raise ValueError("not a JSON key")
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, float):
        return str(value)
    single = _float32(value)
    if not math.isfinite(single):
        return str(single).replace("inf", ".inf").replace("nan", ".nan")
    roundings = (float(f"{single:.{digits}e}") for digits in range(9))
    return format_float(next(each for each in roundings if _float32(each) == single))


def format_float(number: float) -> str:
    """Return a finite number as Go prints it, such as `0.5`, `1e-05` or `1.5e+06`."""
    shortest = Decimal(repr(number)).normalize()
    exponent = shortest.adjusted()
    return f"{shortest:f}" if -4 <= exponent < 6 else f"{shortest.scaleb(-exponent):f}e{exponent:+03d}"


def _integer(text: str) -> int | None:
    for pattern, base in _INTEGERS:
        if match := pattern.fullmatch(text):
            value = int(match[1] + match[2], base)
            return value if value in _INT64 or (not match[1] and value < 2**64) else None
    return None


def _float32(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)
