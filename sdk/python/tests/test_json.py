import unittest
from decimal import Decimal
from typing import Annotated, Any

from toolcrib_sdk import Bounds, Plugin, ToolError, _json, storage, testing, tools

LONG = "0.1234567890123456789012"

plugin = Plugin()


@plugin.tool
def keep(value: Any) -> Any:
    """Gives its argument back, by way of storage."""
    storage.set("value", value)
    return storage.get("value")


@plugin.tool
def weigh(weights: list[Annotated[float, Bounds(minimum=0)]]) -> list[float]:
    """Gives its argument back."""
    return weights


class Numbers(unittest.TestCase):
    def test_a_decimal_is_a_float_only_if_that_loses_nothing(self):
        for held in ["1.50", "0.10000000000000001", "1e20", "5e-324", "0e999", "1.5000000000000000000"]:
            self.assertIs(type(_json.loads(held)), float, held)
        for digits in [LONG, "1E+400", "-1E-400", "9007199254740993.0", "3E-324"]:
            self.assertEqual(_json.dumps(_json.loads(f'{{"a": [{digits}]}}')), f'{{"a":[{digits}]}}')

    def test_an_integer_of_any_size_keeps_its_digits(self):
        for digits in ["20000000000000000001", "-" + "7" * 5000]:
            self.assertIs(type(_json.loads(digits)), int)
            self.assertEqual(_json.dumps(_json.loads(f"[{digits}]")), f"[{digits}]")

    def test_a_parameter_of_any_type_keeps_every_digit(self):
        testing.use(testing.StandIn())
        self.assertEqual(testing.call(plugin, "keep", {"value": Decimal(LONG)}), Decimal(LONG))

    def test_a_float_parameter_takes_what_a_double_holds(self):
        for held in ["0.1", "1.50", "0.10000000000000001", "1e300", "9007199254740992", "100000000000000000000"]:
            self.assertEqual(testing.call(plugin, "weigh", {"weights": [Decimal(held)]}), [float(held)])

    def test_a_float_parameter_refuses_what_it_would_round(self):
        for digits in ["20000000000000000001", "9007199254740993", "12345678901234567.89", "1e-400", str(2**60), LONG]:
            with self.subTest(digits), self.assertRaises(ToolError) as caught:
                testing.call(plugin, "weigh", {"weights": [1, Decimal(digits)]})
            self.assertEqual(caught.exception.code, "validation_input")
            self.assertIn("`weights.1` has more digits than a double holds", str(caught.exception))

    def test_a_float_parameter_refuses_what_is_out_of_range(self):
        for digits, problem in [("1e400", "is too large"), ("-" + LONG, "must be at least 0")]:
            with self.assertRaisesRegex(ToolError, f"`weights.0` {problem}"):
                testing.call(plugin, "weigh", {"weights": [Decimal(digits)]})


class Refusals(unittest.TestCase):
    def test_what_would_be_lost_or_changed_is_refused_with_its_path(self):
        for value in [float("nan"), float("-inf"), Decimal("NaN"), "\ud800", {1: 1, "1": 2}, {(1, 2): 3}, {1}]:
            with self.assertRaisesRegex((TypeError, ValueError), r'`value\["a b"\]\[1\]\.c`'):
                _json.dumps({"a b": [0, {"c": value}]})

    def test_keys_that_stay_apart_are_written_as_text(self):
        self.assertEqual(_json.dumps({1: b"a", None: (1.5,), "é": True}), '{"1":"YQ==","null":[1.5],"é":true}')

    def test_a_tool_is_not_called_with_nan(self):
        calls = []
        testing.use(testing.StandIn(on_call=lambda *call: calls.append(call)))
        with self.assertRaisesRegex(ValueError, r"`args\.amount` is nan"):
            tools.call("a:b", {"amount": float("nan")})
        self.assertEqual(calls, [])
