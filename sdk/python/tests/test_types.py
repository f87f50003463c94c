import enum
import json
import random
import unittest
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, make_dataclass
from typing import Annotated, Any, Literal, NewType, NotRequired, TypedDict

from toolcrib_sdk import Bounds, DefinitionError, _json
from toolcrib_sdk._readers import Mismatch
from toolcrib_sdk._shapes import shape_of


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"


@dataclass
class Tree:
    """A node.

    Attributes:
        size: How big.
    """

    size: int = 1
    children: list["Tree"] = field(default_factory=list)


class Query(TypedDict):
    text: str
    limit: "Annotated[NotRequired[int], Bounds(minimum=1)]"


class Schemas(unittest.TestCase):
    def test_each_type_has_its_schema(self):
        integer = {"type": "integer"}
        for hint, schema in [
            (Any, {}),
            (None, {"type": "null"}),
            (NewType("Id", int), integer),
            (bytes, {"type": "string", "contentEncoding": "base64"}),
            (str | None, {"type": ["string", "null"]}),
            (list[int] | int, {"anyOf": [{"type": "array", "items": integer}, integer]}),
            (list, {"type": "array"}),
            (tuple, {"type": "array"}),
            (Sequence[int], {"type": "array", "items": integer}),
            (tuple[int], {"type": "array", "prefixItems": [integer], "minItems": 1, "maxItems": 1}),
            (Mapping[str, int], {"type": "object", "additionalProperties": integer}),
            (Literal["a", 1], {"type": ["string", "integer"], "enum": ["a", 1]}),
            (Colour, {"type": "string", "enum": ["red", "green"]}),
            (Annotated[list, Bounds(max_length=2), "Few."], {"type": "array", "maxItems": 2, "description": "Few."}),
            (Annotated[int | None, Bounds(minimum=0)], {"type": ["integer", "null"], "minimum": 0}),
        ]:
            with self.subTest(hint):
                self.assertEqual(shape_of(hint).schema, schema)

    def test_a_recursive_type_refers_to_itself(self):
        schema, read = shape_of(Tree)
        self.assertEqual(schema["description"], "A node.")
        self.assertEqual(schema["properties"]["size"], {"type": "integer", "description": "How big.", "default": 1})
        self.assertEqual(schema["$defs"]["Tree"]["properties"]["children"]["items"], {"$ref": "#/$defs/Tree"})
        self.assertEqual(read({"children": [{"children": [{"size": 3}]}]}), Tree(1, [Tree(1, [Tree(3)])]))

    def test_only_what_may_be_absent_is_optional(self):
        self.assertEqual(shape_of(Query).schema["required"], ["text"])
        self.assertNotIn("required", shape_of(Tree).schema)
        self.assertEqual(shape_of(Tree, is_output=True).schema["required"], ["size", "children"])

    def test_a_type_that_json_cannot_hold_is_refused(self):
        for hint in [complex, set[int], dict[int, str], list[range], Literal[b"x"], Annotated[str, Bounds(minimum=1)]]:
            with self.subTest(hint), self.assertRaises(DefinitionError):
                shape_of(hint)


class Reading(unittest.TestCase):
    def test_values_become_their_types(self):
        for hint, value, expected in [
            (int, 3.0, 3),
            (float, 3, 3.0),
            (float | int, 2**53 + 1, 2**53 + 1),
            (Literal[1, True], True, True),
            (Colour | None, "red", Colour.RED),
            (tuple[bytes, ...], ["aGk="], (b"hi",)),
            (Query | Tree, {"size": 2}, Tree(2)),
        ]:
            with self.subTest(hint):
                self.assertEqual(repr(shape_of(hint).read(value)), repr(expected))

    def test_a_mismatch_says_where_it_is(self):
        for hint, value, message in [
            (int, True, "the value must be an integer"),
            (str | float, 2**53 + 1, "the value has more digits than a double holds"),
            (bytes, "é", "the value must be a string in base64"),
            (Query, {}, "`text` is missing"),
            (Query, {"text": "", "limit": 0}, "`limit` must be at least 1"),
            (Tree | None, {"children": [{"sise": 1}]}, "`children.0.sise` is not known"),
            (Annotated[str, Bounds(pattern="^a")], "b", "the value must match ^a"),
        ]:
            with self.subTest(hint), self.assertRaises(Mismatch) as caught:
                shape_of(hint).read(value)
            self.assertEqual(str(caught.exception), message)


def random_type(rng, depth=3):
    """A random type, and a function that makes a random value of it."""
    leaves = [
        (bool, lambda: rng.random() < 0.5),
        (int, lambda: rng.randint(-(2**63), 2**64 - 1)),
        (float, lambda: rng.uniform(-1e9, 1e9)),
        (str, lambda: "".join(rng.choices('a"\\\n\0é日🙂', k=rng.randrange(5)))),
        (bytes, lambda: rng.randbytes(rng.randrange(5))),
        (Colour, lambda: rng.choice(list(Colour))),
        (Literal["a", 1], lambda: rng.choice(["a", 1])),
        (Annotated[int, Bounds(minimum=0, maximum=5)], lambda: rng.randint(0, 5)),
    ]
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(leaves)
    first, make_first = random_type(rng, depth - 1)
    second, make_second = random_type(rng, depth - 1)
    pair = make_dataclass("Pair", [("z", first), ("a", second)])

    class Partial(TypedDict):
        z: first
        a: NotRequired[second]

    return rng.choice(
        [
            (first | None, lambda: rng.choice([make_first(), None])),
            (list[first], lambda: [make_first() for _ in range(rng.randrange(3))]),
            (tuple[first, second], lambda: (make_first(), make_second())),
            (dict[str, first], lambda: {key: make_first() for key in rng.sample("zyx", rng.randrange(3))}),
            (pair, lambda: pair(make_first(), make_second())),
            (Partial, lambda: rng.choice([{"z": make_first()}, {"z": make_first(), "a": make_second()}])),
        ]
    )


def mutate(rng, value):
    """`value` with one part of it replaced, dropped or added."""
    if isinstance(value, dict | list) and value and rng.random() < 0.8:
        keys = list(value) if isinstance(value, dict) else range(len(value))
        key = rng.choice(keys)
        value = value.copy()
        if rng.random() < 0.2:
            del value[key]
        else:
            value[key] = mutate(rng, value[key])
        return value
    if isinstance(value, dict) and rng.random() < 0.5:
        return value | {"extra": 1}
    return rng.choice([None, True, -1, 1, 6, 2.0, 2.5, "", "aGk=", [], [1], {}])


def json_types_of(value):
    if value is None:
        return {"null"}
    if isinstance(value, bool):
        return {"boolean"}
    if isinstance(value, str):
        return {"string"}
    if isinstance(value, list):
        return {"array"}
    if isinstance(value, dict):
        return {"object"}
    if value == int(value):
        return {"number", "integer"}
    return {"number"}


def fits(schema, value):
    """Validates by JSON Schema's rules, with none of the SDK's code."""
    json_types = json_types_of(value)
    if "type" in schema:
        allowed = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
        if json_types.isdisjoint(allowed):
            return False
    if "anyOf" in schema and not any(fits(member, value) for member in schema["anyOf"]):
        return False
    # No enum in these tests has a boolean, but to Python, True equals 1.
    if "enum" in schema and (value not in schema["enum"] or isinstance(value, bool)):
        return False
    if "number" in json_types:
        return schema.get("minimum", value) <= value <= schema.get("maximum", value)
    if "array" in json_types:
        return array_fits(schema, value)
    if "object" in json_types:
        return object_fits(schema, value)
    return True


def array_fits(schema, items):
    if not schema.get("minItems", 0) <= len(items) <= schema.get("maxItems", len(items)):
        return False
    if "prefixItems" in schema:
        return all(fits(item_schema, item) for item_schema, item in zip(schema["prefixItems"], items))
    return all(fits(schema.get("items", {}), item) for item in items)


def object_fits(schema, members):
    for key in schema.get("required", ()):
        if key not in members:
            return False
    properties = schema.get("properties", {})
    for key, member in members.items():
        member_schema = properties.get(key, schema.get("additionalProperties", {}))
        if member_schema is False or not fits(member_schema, member):
            return False
    return True


class Properties(unittest.TestCase):
    def test_a_value_fits_its_schemas_and_survives_the_trip(self):
        for seed in range(300):
            hint, make = random_type(random.Random(seed))
            schema, read = shape_of(hint)
            value = make()
            written = json.loads(_json.dumps(value))
            with self.subTest(seed=seed):
                self.assertTrue(fits(schema, written))
                self.assertTrue(fits(shape_of(hint, is_output=True).schema, written))
                self.assertEqual(repr(read(written)), repr(value))

    def test_a_reader_takes_just_what_its_schema_allows(self):
        for seed in range(600):
            rng = random.Random(seed)
            hint, make = random_type(rng)
            schema, read = shape_of(hint)
            value = mutate(rng, _json.round_trip(make()))
            with self.subTest(seed=seed):
                if fits(schema, value):
                    read(value)
                else:
                    self.assertRaises(Mismatch, read, value)
