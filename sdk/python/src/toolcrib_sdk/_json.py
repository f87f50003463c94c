"""The text that crosses to the host and back."""

import binascii
import dataclasses
import enum
import json
from collections.abc import Mapping, Sequence
from typing import Any


def _simplify(value: object) -> object:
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


def text(value: object) -> str:
    """`value` as a string that the host can take. A lone surrogate would trap, so it becomes `?`."""
    string = str(value)
    return string if string.isascii() else string.encode(errors="replace").decode()


def dumps(value: object) -> str:
    """`value` as JSON. A dataclass is an object, an enum's member is its value, and bytes are base64."""
    return text(_ENCODER.encode(value))


def plain(value: object) -> Any:
    """`value` as its reader will see it."""
    return json.loads(dumps(value))


def without_empty(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `fields` that have something in them."""
    return {key: value for key, value in fields.items() if value}
