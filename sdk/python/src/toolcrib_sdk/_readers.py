"""Readers, each of which checks a JSON value and converts it to one Python type.

The host has checked a call's arguments already. Readers check them again, because that is how a union finds its member,
and so that a native test refuses what the host would.
"""

import base64
import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from . import _json

Reader = Callable[[Any], Any]

# Past this, a float may not be the integer that its sender wrote.
_EXACT_INTEGER_LIMIT = 2**53
_NUMBER_TYPES = (int, float, Decimal)
_SIZED_TYPES = (str, list, dict)


class Mismatch(Exception):
    """A value does not fit its type.

    Attributes:
        problem: What is wrong, as the rest of a sentence about the value.
        path: The keys and indexes that lead to the value.
        is_only_too_precise: Whether the value is a number whose one fault is that a float would round it.
    """

    def __init__(self, problem: str, *path: str | int, is_only_too_precise: bool = False) -> None:
        self.problem = problem
        self.path = path
        self.is_only_too_precise = is_only_too_precise

    def __str__(self) -> str:
        if not self.path:
            return f"the value {self.problem}"
        dotted_path = ".".join(map(str, self.path))
        return f"`{dotted_path}` {self.problem}"


def _read_member(key: str | int, read: Reader, value: Any) -> Any:
    """Reads the member `key` of an array or object, and puts the key into the path of a mismatch."""
    try:
        return read(value)
    except Mismatch as mismatch:
        path = (key, *mismatch.path)
        raise Mismatch(mismatch.problem, *path, is_only_too_precise=mismatch.is_only_too_precise) from None


def anything(value: Any) -> Any:
    return value


def exactly(kind: type, name: str) -> Reader:
    def read(value: Any) -> Any:
        if type(value) is not kind:
            raise Mismatch(f"must be {name}")
        return value

    return read


_require_array = exactly(list, "an array")
_require_object = exactly(dict, "an object")


def integer(value: Any) -> int:
    if type(value) is int:
        return value
    # To JSON Schema, 3.0 is an integer.
    if type(value) is float and value.is_integer() and abs(value) < _EXACT_INTEGER_LIMIT:
        return int(value)
    raise Mismatch("must be an integer")


def number(value: Any) -> float:
    if type(value) not in _NUMBER_TYPES:
        raise Mismatch("must be a number")
    try:
        nearest = float(value)
    except OverflowError:
        raise Mismatch("is too large") from None
    if math.isinf(nearest):
        raise Mismatch("is too large")
    if type(value) is not float and not _json.fits_float(value):
        raise Mismatch("has more digits than a double holds", is_only_too_precise=True)
    return nearest


def binary(value: Any) -> bytes:
    try:
        return base64.b64decode(value, validate=True)
    except (TypeError, ValueError):
        raise Mismatch("must be a string in base64") from None


def choice(options: Sequence[tuple[Any, Any]]) -> Reader:
    """Reads a `Literal` or an `Enum`. Each option is a JSON value and the Python value that it stands for."""
    allowed = ", ".join(_json.dumps(json_value) for json_value, _ in options)
    problem = f"must be one of {allowed}"

    def read(value: Any) -> Any:
        for json_value, python_value in options:
            # To Python, True equals 1.
            if json_value == value and isinstance(json_value, bool) == isinstance(value, bool):
                return python_value
        raise Mismatch(problem)

    return read


def array(read_item: Reader, make: Reader = anything) -> Reader:
    """Reads an array of any length. `make` turns the list of its items into the wanted type."""

    def read(value: Any) -> Any:
        items = _require_array(value)
        return make([_read_member(index, read_item, item) for index, item in enumerate(items)])

    return read


def fixed_tuple(item_readers: Sequence[Reader]) -> Reader:
    """Reads an array that has one item for each reader."""

    def read(value: Any) -> tuple[Any, ...]:
        items = _require_array(value)
        if len(items) != len(item_readers):
            raise Mismatch(f"must have a length of {len(item_readers)}")
        return tuple(_read_member(index, item_readers[index], item) for index, item in enumerate(items))

    return read


def mapping(read_item: Reader) -> Reader:
    """Reads an object that may have any keys."""

    def read(value: Any) -> dict[str, Any]:
        members = _require_object(value)
        return {key: _read_member(key, read_item, item) for key, item in members.items()}

    return read


def record(fields: Mapping[str, Reader], required: Collection[str], make: Callable[..., Any]) -> Reader:
    """Reads an object that has known keys, and passes its members to `make` as keyword arguments."""

    def read(value: Any) -> Any:
        for key in _require_object(value):
            if key not in fields:
                raise Mismatch("is not known", key)
        for key in required:
            if key not in value:
                raise Mismatch("is missing", key)
        members = {key: _read_member(key, fields[key], item) for key, item in value.items()}
        return make(**members)

    return read


def union(members: Sequence[Reader], unconverted_types: Collection[type]) -> Reader:
    """Takes the first member that fits. `unconverted_types` come before all, so that `float | int` keeps an integer."""

    def read(value: Any) -> Any:
        if type(value) in unconverted_types:
            return value
        mismatches = []
        for member in members:
            try:
                return member(value)
            except Mismatch as mismatch:
                mismatches.append(mismatch)
        raise max(mismatches, key=_closeness)

    return read


def _closeness(mismatch: Mismatch) -> tuple[int, bool]:
    """Ranks the mismatches of a union's members. The member that got furthest is most likely the one that was meant.

    A float that refused only the digits got further than a member of another type.
    """
    return len(mismatch.path), mismatch.is_only_too_precise


def _comparable(value: Any, bound: Any) -> Any:
    """A bound such as 0.1 is a rounded float, so a `Decimal` is rounded as well before it is compared with one."""
    if type(value) is Decimal and type(bound) is float:
        return float(value)
    return value


class _Constraint(NamedTuple):
    applies_to: tuple[type, ...]
    is_met: Callable[[Any], object]
    problem: str


def _constraint(keyword: str, bound: Any) -> _Constraint:
    if keyword == "pattern":
        return _Constraint((str,), re.compile(bound).search, f"must match {bound}")
    if keyword == "minimum":
        return _Constraint(_NUMBER_TYPES, lambda value: _comparable(value, bound) >= bound, f"must be at least {bound}")
    if keyword == "maximum":
        return _Constraint(_NUMBER_TYPES, lambda value: _comparable(value, bound) <= bound, f"must be at most {bound}")
    if keyword in ("minLength", "minItems", "minProperties"):
        return _Constraint(_SIZED_TYPES, lambda value: len(value) >= bound, f"must have a length of {bound} or more")
    return _Constraint(_SIZED_TYPES, lambda value: len(value) <= bound, f"must have a length of {bound} or less")


def bounded(inner: Reader, keyword: str, bound: Any) -> Reader:
    """Adds one of JSON Schema's bounds to `inner`. As in JSON Schema, a bound lets a value of another type pass."""
    applies_to, is_met, problem = _constraint(keyword, bound)

    def read(value: Any) -> Any:
        if type(value) in applies_to and not is_met(value):
            raise Mismatch(problem)
        return inner(value)

    return read
