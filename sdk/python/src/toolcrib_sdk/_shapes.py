"""From a type hint to its JSON Schema and its reader."""

import contextlib
import dataclasses
import enum
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass
from typing import Annotated, Any, Literal, NamedTuple

from . import _docstring, _json, _readers
from ._errors import DefinitionError
from ._readers import Reader

Schema = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Bounds:
    """Narrows a type, as in `Annotated[int, Bounds(minimum=0)]`. Both ends are allowed.

    Attributes:
        minimum: The least that a number may be.
        maximum: The most that a number may be.
        min_length: The fewest characters, items or keys.
        max_length: The most characters, items or keys.
        pattern: A regular expression that must be found in a string.
    """

    minimum: float | None = None
    maximum: float | None = None
    min_length: int | None = None
    max_length: int | None = None
    pattern: str | None = None


class Shape(NamedTuple):
    schema: Schema
    read: Reader


class Field(NamedTuple):
    """A parameter, or a part of a dataclass or TypedDict."""

    name: str
    hint: Any
    is_required: bool
    default: Any = None


_SCALARS: dict[type, Shape] = {
    types.NoneType: Shape({"type": "null"}, _readers.exactly(types.NoneType, "null")),
    bool: Shape({"type": "boolean"}, _readers.exactly(bool, "true or false")),
    int: Shape({"type": "integer"}, _readers.integer),
    float: Shape({"type": "number"}, _readers.number),
    str: Shape({"type": "string"}, _readers.exactly(str, "a string")),
    bytes: Shape({"type": "string", "contentEncoding": "base64"}, _readers.binary),
}
# For each field of `Bounds`, its keyword for each JSON type to which it applies.
_KEYWORDS = {
    "minimum": {"integer": "minimum", "number": "minimum"},
    "maximum": {"integer": "maximum", "number": "maximum"},
    "min_length": {"string": "minLength", "array": "minItems", "object": "minProperties"},
    "max_length": {"string": "maxLength", "array": "maxItems", "object": "maxProperties"},
    "pattern": {"string": "pattern"},
}
_SUPPORTED = (
    "str, int, float, bool, None, bytes, list, tuple, dict, a union, Literal, an Enum, a dataclass, a TypedDict or Any"
)


def shape_of(hint: Any, *, is_output: bool = False) -> Shape:
    """The shape of a type. As output, a dataclass has all its fields, and an object may have more than it declares."""
    mapper = _Mapper(is_output)
    return mapper.finish(mapper.map(hint))


def shape_of_fields(fields: Iterable[Field], descriptions: Mapping[str, str]) -> Shape:
    """The shape of an object that is read as a dict of `fields`."""
    mapper = _Mapper(is_output=False)
    return mapper.finish(mapper.record(fields, descriptions, dict))


def hints_of(owner: Any) -> dict[str, Any]:
    """The type hints of a function or class."""
    try:
        return typing.get_type_hints(owner, include_extras=True)
    except NameError as error:
        raise DefinitionError(f"{error}; define or import a type above the function that uses it") from None


class _Mapper:
    """Spells types out where they are used, which models read better than references. Only a recursive one needs `$defs`."""

    def __init__(self, is_output: bool) -> None:
        self.is_output = is_output
        self.unfinished: set[Any] = set()
        self.names: dict[Any, str] = {}
        self.definitions: dict[str, Shape] = {}

    def finish(self, shape: Shape) -> Shape:
        definitions = {name: it.schema for name, it in self.definitions.items()}
        return Shape(shape.schema | _json.without_empty({"$defs": definitions}), shape.read)

    def map(self, hint: Any) -> Shape:
        hint = types.NoneType if hint is None else hint
        origin, args = typing.get_origin(hint) or hint, typing.get_args(hint)
        if hint is Any or hint is object:
            return Shape({}, _readers.anything)
        if origin is Annotated:
            return _annotate(self.map(args[0]), args[1:])
        if origin is Literal:
            return _choice(args)
        if origin in (typing.Union, types.UnionType):
            return self.union(args)
        if origin in (list, Sequence):
            return self.array(args[0] if args else Any, _readers.anything)
        if origin is tuple:
            return self.row(hint, args)
        if origin in (dict, Mapping):
            return self.mapping(*(args or (str, Any)))
        if isinstance(hint, typing.NewType):
            return self.map(hint.__supertype__)
        if type(hint).__name__ == "TypeAliasType":
            return self.named(hint, lambda alias: self.map(alias.__value__))
        if isinstance(hint, type):
            if hint in _SCALARS:
                return _SCALARS[hint]
            if issubclass(hint, enum.Enum) and not issubclass(hint, enum.Flag):
                return _choice(list(hint))
            if dataclasses.is_dataclass(hint):
                return self.named(hint, self.dataclass)
            if typing.is_typeddict(hint):
                return self.named(hint, self.typed_dict)
        raise DefinitionError(f"the type `{_name(hint)}` cannot be mapped to JSON Schema; use {_SUPPORTED}")

    def union(self, hints: Sequence[Any]) -> Shape:
        schemas, readers = zip(*(self.map(hint) for hint in hints), strict=True)
        read = _readers.union(readers, [hint for hint in hints if hint in (types.NoneType, bool, int, float, str)])
        if all(schema.keys() == {"type"} for schema in schemas):
            return Shape({"type": _kinds({"anyOf": schemas})}, read)
        return Shape({"anyOf": list(schemas)}, read)

    def array(self, hint: Any, make: Reader) -> Shape:
        item = self.map(hint)
        return Shape({"type": "array"} | _json.without_empty({"items": item.schema}), _readers.array(item.read, make))

    def row(self, hint: Any, args: Sequence[Any]) -> Shape:
        if not hasattr(hint, "__args__") or args[1:] == (...,):
            return self.array(args[0] if args else Any, tuple)
        items = [self.map(arg) for arg in args]
        schema = {"type": "array"} | _json.without_empty({"prefixItems": [item.schema for item in items]})
        length = {"minItems": len(items), "maxItems": len(items)}
        return Shape(schema | length, _readers.row([item.read for item in items]))

    def mapping(self, key: Any, value: Any) -> Shape:
        if key is not Any and self.map(key) != _SCALARS[str]:
            raise DefinitionError(f"JSON has no keys of the type `{_name(key)}`; use `str`")
        item = self.map(value)
        schema = {"type": "object"} | _json.without_empty({"additionalProperties": item.schema})
        return Shape(schema, _readers.mapping(item.read))

    def named(self, hint: Any, spell_out: Callable[[Any], Shape]) -> Shape:
        """Maps a type that may refer to itself."""
        if hint in self.unfinished:
            if hint not in self.names:
                is_taken = hint.__name__ in self.names.values()
                self.names[hint] = f"{hint.__name__}-{len(self.names)}" if is_taken else hint.__name__
            name = self.names[hint]
            return Shape({"$ref": f"#/$defs/{name}"}, lambda value: self.definitions[name].read(value))
        self.unfinished.add(hint)
        shape = spell_out(hint)
        self.unfinished.remove(hint)
        if hint in self.names:
            self.definitions[self.names[hint]] = shape
        return shape

    def dataclass(self, cls: Any) -> Shape:
        hints = hints_of(cls)
        if not self.is_output and any(isinstance(hint, dataclasses.InitVar) for hint in hints.values()):
            raise DefinitionError(f"`{cls.__name__}` has an InitVar; make that a field")
        fields = []
        for field in dataclasses.fields(cls):
            if self.is_output or (field.init and field.default is field.default_factory is MISSING):
                fields.append(Field(field.name, hints[field.name], True))
            elif field.init:
                default = None if field.default is MISSING else field.default
                fields.append(Field(field.name, hints[field.name], False, default))
        return self.documented(cls, fields)

    def typed_dict(self, cls: Any) -> Shape:
        fields = []
        for name, hint in hints_of(cls).items():
            # `__required_keys__` misses the qualifiers of hints that are strings.
            hint, qualifiers = _unqualified(hint)
            is_required = "Required" in qualifiers or (
                "NotRequired" not in qualifiers and name in cls.__required_keys__
            )
            fields.append(Field(name, hint, is_required))
        return self.documented(cls, fields)

    def documented(self, cls: Any, fields: Iterable[Field]) -> Shape:
        # A dataclass that has no docstring is given its signature as one.
        is_generated = (cls.__doc__ or "").startswith(f"{cls.__name__}(")
        docs = _docstring.parse(None if is_generated else cls.__doc__)
        schema, read = self.record(fields, docs.fields, cls)
        return Shape(schema | _json.without_empty({"description": docs.description}), read)

    def record(self, fields: Iterable[Field], descriptions: Mapping[str, str], make: Callable[..., Any]) -> Shape:
        properties, readers, required = {}, {}, []
        for name, hint, is_required, default in fields:
            try:
                schema, readers[name] = self.map(hint)
            except DefinitionError as error:
                raise DefinitionError(f"`{name}`: {error}") from None
            properties[name] = schema | _json.without_empty({"description": descriptions.get(name)})
            if is_required:
                required.append(name)
            elif default is not None:
                # A default that JSON cannot show, such as infinity, still applies.
                with contextlib.suppress(TypeError, ValueError):
                    properties[name]["default"] = _json.plain(default)
        schema = {"type": "object", "properties": properties} | _json.without_empty({"required": required})
        if not self.is_output:
            schema["additionalProperties"] = False
        return Shape(schema, _readers.record(readers, required, make))


def _choice(options: Sequence[Any]) -> Shape:
    values = [option.value if isinstance(option, enum.Enum) else option for option in options]
    if not values or any(type(value) not in _SCALARS or type(value) is bytes for value in values):
        raise DefinitionError("a Literal or Enum needs values, and each must be a string, number, bool or None")
    kinds = _kinds({"anyOf": [_SCALARS[type(value)].schema for value in values]})
    schema = {"type": kinds[0] if len(kinds) == 1 else kinds, "enum": values}
    return Shape(schema, _readers.choice(list(zip(values, options, strict=True))))


def _annotate(shape: Shape, notes: Iterable[object]) -> Shape:
    schema, read = dict(shape.schema), shape.read
    for note in notes:
        if isinstance(note, str):
            schema["description"] = note
        elif isinstance(note, Bounds):
            for name, bound in vars(note).items():
                if bound is None:
                    continue
                keywords = [_KEYWORDS[name][kind] for kind in _kinds(schema) if kind in _KEYWORDS[name]]
                if not keywords:
                    raise DefinitionError(f"the bound `{name}` needs the JSON type {' or '.join(_KEYWORDS[name])}")
                schema |= dict.fromkeys(keywords, bound)
                read = _readers.bounded(read, keywords[0], bound)
    return Shape(schema, read)


def _kinds(schema: Schema) -> list[str]:
    """The JSON types that `schema` names, each once."""
    own = schema.get("type", [])
    members = [kind for member in schema.get("anyOf", ()) for kind in _kinds(member)]
    return list(dict.fromkeys(([own] if isinstance(own, str) else own) + members))


def _unqualified(hint: Any) -> tuple[Any, set[str]]:
    """Takes `Required`, `NotRequired` and `ReadOnly` off a TypedDict's hint."""
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        inner, qualifiers = _unqualified(args[0])
        return Annotated[inner, *args[1:]], qualifiers
    if (name := getattr(origin, "__name__", "")) in ("Required", "NotRequired", "ReadOnly"):
        inner, qualifiers = _unqualified(args[0])
        return inner, qualifiers | {name}
    return hint, set()


def _name(hint: Any) -> str:
    return hint.__name__ if isinstance(hint, type) else repr(hint)
