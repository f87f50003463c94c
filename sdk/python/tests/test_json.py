import unittest
from decimal import Decimal
from typing import Annotated, Any

from toolcrib_sdk import Bounds, Plugin, ToolError, _json, storage, testing, tools

LONG = "0.1234567890123456789012"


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

    def test_a_number_is_rounded_only_for_a_float_parameter(self):
        plugin = Plugin()

        @plugin.tool
        def both(rounded: Annotated[float, Bounds(minimum=0)], kept: Any) -> Any:
            """Gives its arguments back, by way of storage."""
            storage.set("both", [rounded, kept])
            return storage.get("both")

        testing.use(testing.StandIn())
        result = testing.call(plugin, "both", {"rounded": Decimal(LONG), "kept": Decimal(LONG)})
        self.assertEqual(result, [float(LONG), Decimal(LONG)])
        for rounded, problem in [("1e400", "is too large"), ("-" + LONG, "must be at least 0")]:
            with self.assertRaisesRegex(ToolError, f"`rounded` {problem}"):
                testing.call(plugin, "both", {"rounded": Decimal(rounded), "kept": 1})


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
