"""Readers, each of which checks a JSON value and converts it to one Python type.

The host has checked a call's arguments already. Readers check them again, because that is how a union finds its member,
and so that a native test refuses what the host would.
"""

import base64
import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from typing import Any

from . import _json

Reader = Callable[[Any], Any]

# Past this, a float may not be the integer that its sender wrote.
_EXACT = 2**53
_NUMBERS = (int, float, Decimal)
_TOO_MANY_DIGITS = "has more digits than a double holds"


class Mismatch(Exception):
    """A value does not fit its type."""

    def __init__(self, problem: str, *path: str | int) -> None:
        self.problem = problem
        self.path = path

    def __str__(self) -> str:
        return f"`{'.'.join(map(str, self.path))}` {self.problem}" if self.path else f"the value {self.problem}"


def _within(key: str | int, read: Reader, value: Any) -> Any:
    try:
        return read(value)
    except Mismatch as mismatch:
        raise Mismatch(mismatch.problem, key, *mismatch.path) from None


def anything(value: Any) -> Any:
    return value


def exactly(kind: type, name: str) -> Reader:
    def read(value: Any) -> Any:
        if type(value) is not kind:
            raise Mismatch(f"must be {name}")
        return value

    return read


_array = exactly(list, "an array")
_object = exactly(dict, "an object")


def integer(value: Any) -> int:
    # To JSON Schema, 3.0 is an integer.
    if type(value) is int or (type(value) is float and value.is_integer() and abs(value) < _EXACT):
        return int(value)
    raise Mismatch("must be an integer")


def number(value: Any) -> float:
    if type(value) not in _NUMBERS:
        raise Mismatch("must be a number")
    try:
        nearest = float(value)
    except OverflowError:
        raise Mismatch("is too large") from None
    if math.isinf(nearest):
        raise Mismatch("is too large")
    if type(value) is not float and not _json.fits_float(value):
        raise Mismatch(_TOO_MANY_DIGITS)
    return nearest


def binary(value: Any) -> bytes:
    try:
        return base64.b64decode(value, validate=True)
    except (TypeError, ValueError):
        raise Mismatch("must be a string in base64") from None


def choice(options: Sequence[tuple[Any, Any]]) -> Reader:
    """Each option is a JSON value and what it stands for."""
    problem = f"must be one of {', '.join(_json.dumps(written) for written, _ in options)}"

    def read(value: Any) -> Any:
        for written, meant in options:
            # To Python, True equals 1.
            if written == value and isinstance(written, bool) == isinstance(value, bool):
                return meant
        raise Mismatch(problem)

    return read


def array(item: Reader, make: Reader = anything) -> Reader:
    return lambda value: make([_within(index, item, it) for index, it in enumerate(_array(value))])


def row(items: Sequence[Reader]) -> Reader:
    def read(value: Any) -> tuple[Any, ...]:
        if len(_array(value)) != len(items):
            raise Mismatch(f"must have a length of {len(items)}")
        return tuple(_within(index, items[index], it) for index, it in enumerate(value))

    return read


def mapping(item: Reader) -> Reader:
    return lambda value: {key: _within(key, item, it) for key, it in _object(value).items()}


def record(fields: Mapping[str, Reader], required: Collection[str], make: Callable[..., Any]) -> Reader:
    def read(value: Any) -> Any:
        for key in _object(value):
            if key not in fields:
                raise Mismatch("is not known", key)
        for key in required:
            if key not in value:
                raise Mismatch("is missing", key)
        return make(**{key: _within(key, fields[key], it) for key, it in value.items()})

    return read


def union(members: Sequence[Reader], as_they_are: Collection[type]) -> Reader:
    """Takes the first member that fits. `as_they_are` come before all, so that `float | int` keeps an integer."""

    def read(value: Any) -> Any:
        if type(value) in as_they_are:
            return value
        mismatches = []
        for member in members:
            try:
                return member(value)
            except Mismatch as mismatch:
                mismatches.append(mismatch)
        # The member that got furthest is most likely the one that was meant. A float that refused only the
        # digits got further than a member of another type.
        raise max(mismatches, key=lambda mismatch: (len(mismatch.path), mismatch.problem == _TOO_MANY_DIGITS))

    return read


def _comparable(value: Any, bound: Any) -> Any:
    """A bound such as 0.1 is a rounded float, so a `Decimal` is rounded as well before it is compared with one."""
    return float(value) if type(value) is Decimal and type(bound) is float else value


def bounded(inner: Reader, keyword: str, bound: Any) -> Reader:
    """Adds one of JSON Schema's bounds. As there, it says nothing of a value of another type."""
    kinds: tuple[type, ...]
    fits: Callable[[Any], object]
    if keyword == "pattern":
        kinds, fits, problem = (str,), re.compile(bound).search, f"must match {bound}"
    elif keyword == "minimum":
        kinds, fits, problem = _NUMBERS, lambda it: _comparable(it, bound) >= bound, f"must be at least {bound}"
    elif keyword == "maximum":
        kinds, fits, problem = _NUMBERS, lambda it: _comparable(it, bound) <= bound, f"must be at most {bound}"
    elif keyword.startswith("min"):
        kinds, fits, problem = (str, list, dict), lambda it: len(it) >= bound, f"must have a length of {bound} or more"
    else:
        kinds, fits, problem = (str, list, dict), lambda it: len(it) <= bound, f"must have a length of {bound} or less"

    def read(value: Any) -> Any:
        if type(value) in kinds and not fits(value):
            raise Mismatch(problem)
        return inner(value)

    return read
