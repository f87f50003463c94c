"""Maps a type hint to its shape: its JSON Schema, and the reader that converts JSON to the type."""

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
    """How a Python type looks in JSON."""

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
_BOUND_KEYWORDS = {
    "minimum": {"integer": "minimum", "number": "minimum"},
    "maximum": {"integer": "maximum", "number": "maximum"},
    "min_length": {"string": "minLength", "array": "minItems", "object": "minProperties"},
    "max_length": {"string": "maxLength", "array": "maxItems", "object": "maxProperties"},
    "pattern": {"string": "pattern"},
}
# JSON gives values of these types as they are, with no conversion.
_NATIVE_SCALARS = (types.NoneType, bool, int, float, str)
_SUPPORTED_TYPES = (
    "str, int, float, bool, None, bytes, list, tuple, dict, a union, Literal, an Enum, a dataclass, a TypedDict or Any"
)


def shape_of(hint: Any, *, is_output: bool = False) -> Shape:
    """The shape of a type. As output, a dataclass has all its fields, and an object may have more than it declares."""
    mapper = _TypeMapper(is_output=is_output)
    return mapper.add_definitions(mapper.map(hint))


def shape_of_fields(fields: Iterable[Field], descriptions: Mapping[str, str]) -> Shape:
    """The shape of an object that is read as a dict of `fields`."""
    mapper = _TypeMapper(is_output=False)
    return mapper.add_definitions(mapper.map_record(fields, descriptions, dict))


def hints_of(owner: Any) -> dict[str, Any]:
    """The type hints of a function or class."""
    try:
        return typing.get_type_hints(owner, include_extras=True)
    except NameError as error:
        raise DefinitionError(f"{error}; define or import a type above the function that uses it") from None


class _TypeMapper:
    """Spells types out where they are used, which models read better than references. Only a recursive one needs `$defs`."""

    def __init__(self, *, is_output: bool) -> None:
        self.is_output = is_output
        # The named types that are being mapped. A type that is met again while it is here is recursive.
        self.in_progress: set[Any] = set()
        # The key in `$defs` of each recursive type.
        self.definition_names: dict[Any, str] = {}
        self.definitions: dict[str, Shape] = {}

    def add_definitions(self, shape: Shape) -> Shape:
        schema = dict(shape.schema)
        if self.definitions:
            schema["$defs"] = {name: definition.schema for name, definition in self.definitions.items()}
        return Shape(schema, shape.read)

    def map(self, hint: Any) -> Shape:
        if hint is None:
            hint = types.NoneType
        origin = typing.get_origin(hint) or hint
        args = typing.get_args(hint)
        if hint is Any or hint is object:
            return Shape({}, _readers.anything)
        if origin is Annotated:
            return _apply_annotations(self.map(args[0]), args[1:])
        if origin is Literal:
            return _map_choice(args)
        if origin in (typing.Union, types.UnionType):
            return self.map_union(args)
        if origin in (list, Sequence):
            return self.map_array(args[0] if args else Any, _readers.anything)
        if origin is tuple:
            return self.map_tuple(hint, args)
        if origin in (dict, Mapping):
            key_and_value = args or (str, Any)
            return self.map_mapping(*key_and_value)
        if isinstance(hint, typing.NewType):
            return self.map(hint.__supertype__)
        # Python 3.11 has no `typing.TypeAliasType` to compare with.
        if type(hint).__name__ == "TypeAliasType":
            return self.map_named(hint, self.map_alias)
        if isinstance(hint, type):
            if hint in _SCALARS:
                return _SCALARS[hint]
            if issubclass(hint, enum.Enum) and not issubclass(hint, enum.Flag):
                return _map_choice(list(hint))
            if dataclasses.is_dataclass(hint):
                return self.map_named(hint, self.map_dataclass)
            if typing.is_typeddict(hint):
                return self.map_named(hint, self.map_typed_dict)
        raise DefinitionError(f"the type `{_type_name(hint)}` cannot be mapped to JSON Schema; use {_SUPPORTED_TYPES}")

    def map_union(self, hints: Sequence[Any]) -> Shape:
        members = [self.map(hint) for hint in hints]
        schemas = [member.schema for member in members]
        readers = [member.read for member in members]
        read = _readers.union(readers, [hint for hint in hints if hint in _NATIVE_SCALARS])
        if all(schema.keys() == {"type"} for schema in schemas):
            return Shape({"type": _json_types({"anyOf": schemas})}, read)
        return Shape({"anyOf": schemas}, read)

    def map_array(self, item_hint: Any, make: Reader) -> Shape:
        item = self.map(item_hint)
        schema: Schema = {"type": "array"}
        if item.schema:
            schema["items"] = item.schema
        return Shape(schema, _readers.array(item.read, make))

    def map_tuple(self, hint: Any, args: Sequence[Any]) -> Shape:
        # A bare `tuple` and `tuple[X, ...]` have any length. `tuple[()]` has no `args` either, but has `__args__`.
        has_any_length = not hasattr(hint, "__args__") or args[1:] == (...,)
        if has_any_length:
            return self.map_array(args[0] if args else Any, tuple)
        items = [self.map(arg) for arg in args]
        schema: Schema = {"type": "array"}
        if items:
            schema["prefixItems"] = [item.schema for item in items]
        schema["minItems"] = len(items)
        schema["maxItems"] = len(items)
        return Shape(schema, _readers.fixed_tuple([item.read for item in items]))

    def map_mapping(self, key_hint: Any, value_hint: Any) -> Shape:
        if key_hint is not Any and self.map(key_hint) != _SCALARS[str]:
            raise DefinitionError(f"JSON has no keys of the type `{_type_name(key_hint)}`; use `str`")
        value = self.map(value_hint)
        schema: Schema = {"type": "object"}
        if value.schema:
            schema["additionalProperties"] = value.schema
        return Shape(schema, _readers.mapping(value.read))

    def map_named(self, hint: Any, map_body: Callable[[Any], Shape]) -> Shape:
        """Maps a type that may refer to itself."""
        if hint in self.in_progress:
            return self.map_reference(hint)
        self.in_progress.add(hint)
        shape = map_body(hint)
        self.in_progress.remove(hint)
        if hint in self.definition_names:
            self.definitions[self.definition_names[hint]] = shape
        return shape

    def map_reference(self, hint: Any) -> Shape:
        """A `$ref` to a type that is still being mapped."""
        if hint not in self.definition_names:
            new_name = hint.__name__
            if new_name in self.definition_names.values():
                new_name = f"{new_name}-{len(self.definition_names)}"
            self.definition_names[hint] = new_name
        name = self.definition_names[hint]
        # The definition does not exist yet, so it is looked up when a value is read.
        return Shape({"$ref": f"#/$defs/{name}"}, lambda value: self.definitions[name].read(value))

    def map_alias(self, alias: Any) -> Shape:
        return self.map(alias.__value__)

    def map_dataclass(self, cls: Any) -> Shape:
        hints = hints_of(cls)
        if not self.is_output and any(isinstance(hint, dataclasses.InitVar) for hint in hints.values()):
            raise DefinitionError(f"`{cls.__name__}` has an InitVar; make that a field")
        fields = []
        for field in dataclasses.fields(cls):
            if not self.is_output and not field.init:
                continue
            has_default = field.default is not MISSING or field.default_factory is not MISSING
            if self.is_output or not has_default:
                fields.append(Field(field.name, hints[field.name], is_required=True))
            else:
                default = None if field.default is MISSING else field.default
                fields.append(Field(field.name, hints[field.name], is_required=False, default=default))
        return self.map_class(cls, fields)

    def map_typed_dict(self, cls: Any) -> Shape:
        fields = []
        for name, qualified_hint in hints_of(cls).items():
            # `__required_keys__` misses the qualifiers of hints that are strings.
            hint, qualifiers = _strip_qualifiers(qualified_hint)
            if "Required" in qualifiers:
                is_required = True
            elif "NotRequired" in qualifiers:
                is_required = False
            else:
                is_required = name in cls.__required_keys__
            fields.append(Field(name, hint, is_required))
        return self.map_class(cls, fields)

    def map_class(self, cls: Any, fields: Iterable[Field]) -> Shape:
        """Maps a class that has `fields`, with the descriptions in its docstring."""
        # A dataclass that has no docstring is given its signature as one.
        is_generated = (cls.__doc__ or "").startswith(f"{cls.__name__}(")
        docs = _docstring.parse(None if is_generated else cls.__doc__)
        shape = self.map_record(fields, docs.fields, cls)
        if docs.description:
            shape.schema["description"] = docs.description
        return shape

    def map_record(self, fields: Iterable[Field], descriptions: Mapping[str, str], make: Callable[..., Any]) -> Shape:
        properties = {}
        readers = {}
        required = []
        for field in fields:
            shape = self.map_field(field, descriptions.get(field.name))
            properties[field.name] = shape.schema
            readers[field.name] = shape.read
            if field.is_required:
                required.append(field.name)
        schema: Schema = {"type": "object", "properties": properties}
        if required:
            schema["required"] = required
        if not self.is_output:
            schema["additionalProperties"] = False
        return Shape(schema, _readers.record(readers, required, make))

    def map_field(self, field: Field, description: str | None) -> Shape:
        try:
            shape = self.map(field.hint)
        except DefinitionError as error:
            raise DefinitionError(f"`{field.name}`: {error}") from None
        # The type's schema is copied, because other fields may share it.
        schema = dict(shape.schema)
        if description:
            schema["description"] = description
        if not field.is_required and field.default is not None:
            # A default that JSON cannot show, such as infinity, still applies.
            with contextlib.suppress(TypeError, ValueError):
                schema["default"] = _json.round_trip(field.default)
        return Shape(schema, shape.read)


def _map_choice(options: Sequence[Any]) -> Shape:
    """Maps the values of a `Literal`, or the members of an `Enum`."""
    values = [option.value if isinstance(option, enum.Enum) else option for option in options]
    if not values or any(type(value) not in _NATIVE_SCALARS for value in values):
        raise DefinitionError("a Literal or Enum needs values, and each must be a string, number, bool or None")
    json_types = _json_types({"anyOf": [_SCALARS[type(value)].schema for value in values]})
    schema = {"type": json_types[0] if len(json_types) == 1 else json_types, "enum": values}
    return Shape(schema, _readers.choice(list(zip(values, options, strict=True))))


def _apply_annotations(shape: Shape, annotations: Iterable[object]) -> Shape:
    """Adds what an `Annotated` hint says: a string is a description, and `Bounds` narrow the type."""
    for annotation in annotations:
        if isinstance(annotation, str):
            shape = Shape(shape.schema | {"description": annotation}, shape.read)
        elif isinstance(annotation, Bounds):
            for name, bound in vars(annotation).items():
                if bound is not None:
                    shape = _apply_bound(shape, name, bound)
    return shape


def _apply_bound(shape: Shape, name: str, bound: Any) -> Shape:
    """Narrows `shape` by the field `name` of a `Bounds`."""
    keyword_by_type = _BOUND_KEYWORDS[name]
    keywords = [keyword_by_type[json_type] for json_type in _json_types(shape.schema) if json_type in keyword_by_type]
    if not keywords:
        raise DefinitionError(f"the bound `{name}` needs the JSON type {' or '.join(keyword_by_type)}")
    schema = shape.schema | dict.fromkeys(keywords, bound)
    # All the keywords of one bound are checked alike, so the reader needs only one of them.
    return Shape(schema, _readers.bounded(shape.read, keywords[0], bound))


def _json_types(schema: Schema) -> list[str]:
    """The JSON types that `schema` names, each once."""
    declared = schema.get("type", [])
    json_types = [declared] if isinstance(declared, str) else list(declared)
    for member in schema.get("anyOf", ()):
        json_types.extend(_json_types(member))
    return list(dict.fromkeys(json_types))


def _strip_qualifiers(hint: Any) -> tuple[Any, set[str]]:
    """Takes `Required`, `NotRequired` and `ReadOnly` off a TypedDict's hint, and gives the hint and their names."""
    origin = typing.get_origin(hint)
    args = typing.get_args(hint)
    if origin is Annotated:
        inner, qualifiers = _strip_qualifiers(args[0])
        return Annotated[inner, *args[1:]], qualifiers
    origin_name = getattr(origin, "__name__", "")
    if origin_name in ("Required", "NotRequired", "ReadOnly"):
        inner, qualifiers = _strip_qualifiers(args[0])
        return inner, qualifiers | {origin_name}
    return hint, set()


def _type_name(hint: Any) -> str:
    return hint.__name__ if isinstance(hint, type) else repr(hint)
