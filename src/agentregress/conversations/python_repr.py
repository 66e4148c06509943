"""Read what Python prints for a value as JSON data. The text is parsed, and never run."""

import ast
import re
import warnings
from datetime import UTC, date, datetime, time, timedelta, timezone
from typing import Any

CLASS_KEY = "__class__"  # holds the class name of an object, which may be the news: `Declined(id=7)`

_LONGEST = 2_000_000  # Python's parser needs about a hundred bytes of memory per character
_STRING = r"""'(?:\\.|[^'\\\n])*+'|"(?:\\.|[^"\\\n])*+\""""
# What is not Python syntax: an enum member, and the space between the fields of a Pydantic model.
_ENUM = re.compile(rf"{_STRING}|<[\w.]+: ({_STRING}|-?\d+)>")
_FIELD_GAP = re.compile(rf"{_STRING}|(?<=[^,(\s])( )(?=\w+=)")
_FIRST_FIELD = re.compile(r"\w+=")
_TIMES: dict[str, Any] = {"date": date, "datetime": datetime, "time": time}


def read_repr(text: str) -> Any:
    """The data in the `repr` or `str` of a value. Raises `ValueError` for any other text."""
    if len(text) > _LONGEST:
        raise ValueError("too long")
    if "<" in text:
        text = _ENUM.sub(lambda match: match[1] or match[0], text)
    if _FIRST_FIELD.match(text):
        text = f"dict({_FIELD_GAP.sub(lambda match: ', ' if match[1] else match[0], text)})"
    try:
        with warnings.catch_warnings(action="ignore"):  # about escapes in text that is not Python after all
            return _value(ast.parse(text, mode="eval").body)
    except (SyntaxError, TypeError, OverflowError, MemoryError, RecursionError) as error:
        raise ValueError("not a Python value") from error


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(str() as text):
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        case ast.Constant(int() | float() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand)
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return [_value(item) for item in items]
        case ast.Dict(keys, values):
            return {str(_value(key)): _value(value) for key, value in zip(keys, values, strict=True)}
        case ast.Name("nan"):
            return None
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return _object(name, node)
    raise ValueError("not a Python value")


def _object(name: str, call: ast.Call) -> Any:
    given = [_value(argument) for argument in call.args]
    if name in _TIMES:
        zone = next((_zone(one.value) for one in call.keywords if one.arg == "tzinfo"), None)
        return _TIMES[name](*given, **({"tzinfo": zone} if zone else {})).isoformat()
    fields = {str(one.arg): _value(one.value) for one in call.keywords}
    if fields and not given:
        return fields if name == "dict" else {**fields, CLASS_KEY: name}
    match name, given:
        case "Decimal", [str() as digits]:
            return float(digits)
        case "set", []:
            return []
        case _, [value] if not fields or name == "Timestamp":  # UUID('...'), np.int64(3), OrderedDict({...})
            return value
    raise ValueError("not a Python value")


def _zone(node: ast.expr) -> timezone:
    """Only a zone that is printed with its offset."""
    match node:
        case ast.Call(args=[ast.Call(keywords=parts), *_]):
            return timezone(timedelta(**{str(one.arg): _value(one.value) for one in parts}))
        case _ if re.search(r"utc\b|TzInfo\(0\)", ast.unparse(node), re.IGNORECASE):
            return UTC
    raise ValueError("unknown time zone")
