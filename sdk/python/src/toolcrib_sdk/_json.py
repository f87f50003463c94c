"""Reads and writes the JSON that passes between a plugin and the host, with no loss of digits."""

import binascii
import dataclasses
import enum
import json
import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

# A float has at most this many significant digits.
_MAX_FLOAT_DIGITS = 17
# A float holds every decimal of this many significant digits, within its range.
_SAFE_FLOAT_DIGITS = 15
# What the encoder makes of a key that is not a string. Only such a key can turn out the same as another.
_CONVERTED_KEY = re.compile(r'"(?:-?\d[\d.e+-]*|true|false|null)":')


def _read_decimal(text: str) -> float | Decimal:
    """A JSON number that has a fraction or an exponent. It is a float only if that loses nothing."""
    number = float(text)
    if len(text) <= _SAFE_FLOAT_DIGITS and "e" not in text and "E" not in text:
        return number
    if repr(number) == text:
        return number
    try:
        exact = Decimal(text)
    except InvalidOperation:
        raise ValueError(f"the exponent of {text} is too large for Python") from None
    if Decimal(repr(number)) == exact:
        return number
    # The text may be a float that was printed with more digits than it needs, as 0.10000000000000001 is.
    significant_digits = "".join(map(str, exact.as_tuple().digits)).rstrip("0")
    digit_count = len(significant_digits)
    if digit_count <= _MAX_FLOAT_DIGITS and Decimal(f"{number:.{digit_count - 1}e}") == exact:
        return number
    return exact


def fits_float(number: int | Decimal) -> bool:
    """Whether making `number` a float loses nothing."""
    return type(_read_decimal(str(Decimal(number)))) is float


_DECODER = json.JSONDecoder(parse_float=_read_decimal)


def loads(text: str | bytes) -> Any:
    """The value of JSON text. An integer of any size is an `int`, and a number that a float cannot hold a `Decimal`."""
    if isinstance(text, bytes):
        text = text.decode(json.detect_encoding(text), "surrogatepass")
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError:
        raise
    except ValueError:
        # `int` refuses text of over 4300 digits, which `Decimal` takes.
        return json.loads(text, parse_float=_read_decimal, parse_int=lambda digits: int(Decimal(digits)))


def _simplify(value: object) -> object:
    """Converts a value that the encoder does not know to a type that it does."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, bytes | bytearray | memoryview):
        return binascii.b2a_base64(value, newline=False).decode()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence):
        return list(value)
    raise TypeError(f"a value of the type `{type(value).__name__}` cannot be written as JSON")


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_simplify)


def safe_text(value: object) -> str:
    """`value` as a string that the host can take. A lone surrogate would trap, so it becomes `?`."""
    string = str(value)
    if string.isascii():
        return string
    return string.encode(errors="replace").decode()


def dumps(value: object, name: str = "value") -> str:
    """`value` as JSON. A dataclass is an object, an enum's member is its value, and bytes are base64.

    What would not arrive as it is raises `ValueError` or `TypeError`, with a path that begins with `name`.
    """
    # The standard encoder is fast, but it cannot write a `Decimal`, names no path, and lets two keys be the same.
    try:
        written = _ENCODER.encode(value)
    except (TypeError, ValueError):
        return _write_checked(value, name, set())
    if _has_surrogate(written) or _CONVERTED_KEY.search(written):
        return _write_checked(value, name, set())
    return written


def _has_surrogate(string: str) -> bool:
    if string.isascii():
        return False
    try:
        string.encode()
    except UnicodeEncodeError:
        return True
    return False


def _write_checked(value: object, path: str, ancestor_ids: set[int]) -> str:
    """Writes the value at `path`, and checks each part of it. `ancestor_ids` are those of the values around it."""
    if isinstance(value, str):
        if _has_surrogate(value):
            raise ValueError(f"`{path}` has half of a character (a lone surrogate)")
        return _ENCODER.encode(value)
    if value is None or isinstance(value, bool):
        return _ENCODER.encode(value)
    if isinstance(value, int):
        # `str` refuses an integer of over 4300 digits.
        return str(Decimal(value))
    if isinstance(value, float) and math.isfinite(value):
        return float.__repr__(value)
    if isinstance(value, Decimal) and value.is_finite():
        return str(value)
    if isinstance(value, float | Decimal):
        raise ValueError(f"`{path}` is {value}, which JSON does not have")  # noqa: TRY004
    if id(value) in ancestor_ids:
        raise ValueError(f"`{path}` contains itself (a circular reference), so it cannot be JSON")

    ids_with_value = ancestor_ids | {id(value)}
    if isinstance(value, dict):
        return _write_object(value, path, ids_with_value)
    if isinstance(value, list | tuple):
        items = [_write_checked(item, f"{path}[{index}]", ids_with_value) for index, item in enumerate(value)]
        return "[" + ",".join(items) + "]"
    try:
        simpler = _simplify(value)
    except TypeError as error:
        raise TypeError(f"at `{path}`, {error}") from None
    return _write_checked(simpler, path, ids_with_value)


def _write_object(members: dict[object, object], path: str, ancestor_ids: set[int]) -> str:
    written: dict[str, str] = {}
    for key, item in members.items():
        if key is not None and not isinstance(key, str | int | float):
            raise TypeError(f"`{path}` has a key of the type `{type(key).__name__}`, which cannot be written as JSON")
        quoted = _write_checked(key, path, ancestor_ids)
        if not isinstance(key, str):
            quoted = f'"{quoted}"'
        if quoted in written:
            raise ValueError(f"`{path}` has two keys that are both {quoted} as text")
        name = quoted[1:-1]
        item_path = f"{path}.{name}" if name.isidentifier() else f"{path}[{quoted}]"
        written[quoted] = _write_checked(item, item_path, ancestor_ids)
    return "{" + ",".join(f"{quoted}:{item}" for quoted, item in written.items()) + "}"


def round_trip(value: object) -> Any:
    """A copy of `value` as it would be after being written as JSON and read back."""
    return loads(dumps(value))


def without_empty(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `fields` that have something in them."""
    return {key: value for key, value in fields.items() if value}
