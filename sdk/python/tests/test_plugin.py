import unittest
from dataclasses import dataclass

from toolcrib_sdk import DefinitionError, Example, Plugin, Step, Steps, ToolError, attach_image, testing


class Tools(unittest.TestCase):
    def test_the_definition_comes_from_the_function(self):
        plugin = Plugin()

        @plugin.tool(name="nothing", tags=["demo"], destructive=False, examples=[Example("One", {}, result=None)])
        def rest(hours: int = 8) -> None:
            """Rests.

            Args:
                hours (int): How long: at
                    most a day.

            Returns:
                Nothing.

            Notes:
                Lie down.
            """

        hours = {"type": "integer", "description": "How long: at most a day.", "default": 8}
        example = {"title": "One", "args": {}, "result": None, "resultHint": "null"}
        expected = {
            "name": "nothing",
            "description": "Rests.",
            "inputSchema": {"type": "object", "properties": {"hours": hours}, "additionalProperties": False},
            "outputSchema": {"type": "null", "description": "Nothing."},
            "annotations": {"destructiveHint": False},
            "_meta": {"toolcrib/tags": ["demo"], "toolcrib/notes": "Lie down.", "toolcrib/examples": [example]},
        }
        self.assertEqual(testing.definition(plugin, "nothing"), expected)

    def test_a_function_that_cannot_be_a_tool_is_refused(self):
        def undocumented(): ...

        def unhinted(a):
            """Text."""

        def starred(*a: int):
            """Text."""

        async def later():
            """Text."""

        def misspelt(a: int):
            """Text.

            Args:
                b: Text.
            """

        for function, advice in [
            (undocumented, "needs a docstring"),
            (unhinted, "needs a type hint"),
            (starred, "cannot be passed by name"),
            (later, "cannot be async"),
            (misspelt, "is no parameter"),
            ("name", "options by name"),
        ]:
            with self.subTest(advice), self.assertRaisesRegex(DefinitionError, advice):
                Plugin().tool(function)

    def test_a_failed_call_leaves_no_attachment_behind(self):
        plugin = Plugin()

        @plugin.tool
        def draw(fail: bool) -> None:
            """Draws."""
            attach_image(b"pixels", "image/png")
            if fail:
                raise ToolError("no")

        self.assertRaises(ToolError, testing.call, plugin, "draw", {"fail": True})
        content = testing.call_for_result(plugin, "draw", {"fail": False})["content"]
        self.assertEqual(content, [{"type": "image", "data": "cGl4ZWxz", "mimeType": "image/png"}])

    def test_a_false_example_fails(self):
        plugin = Plugin()

        @plugin.tool(examples=[Example("Wrong", {}, result=2)])
        def one() -> int:
            """Gives 1."""
            return 1

        self.assertRaisesRegex(AssertionError, "gives 1, not 2", testing.check_examples, plugin)

    def test_the_config_has_its_declared_type(self):
        @dataclass
        class Settings:
            size: int

        plugin = Plugin(config=Settings)
        testing.use(testing.StandIn(config={"size": 2}))
        self.assertEqual(plugin.config(), Settings(2))
        testing.use(testing.StandIn())
        self.assertRaisesRegex(ToolError, "`size` is missing", plugin.config)


class Skills(unittest.TestCase):
    def setUp(self):
        @Plugin().skill(outline=[Step("usual", "a:b")])
        def ask(steps: Steps, times: int = 1) -> None:
            """Asks."""
            steps.call("ask", "a:b", {"times": times}).clear()
            steps.note("own", ToolError("no", details={"line": 1}))

        self.skill = ask

    def test_a_run_notes_each_step_as_it_ended(self):
        testing.use(testing.StandIn(on_call=lambda _, args: args))
        error = {"code": "execution_failed", "message": "no", "details": {"line": 1}}
        expected = [{"step_id": "ask", "value": {"times": 1}}, {"step_id": "own", "error": error}]
        self.assertEqual(testing.run(self.skill), expected)

    def test_a_planner_replaces_the_outline_and_is_given_defaults(self):
        self.assertEqual(testing.plan(self.skill), [Step("usual", "a:b")])
        self.skill.planner(lambda times: [Step("ask", "a:b", {"times": times})])
        self.assertEqual(testing.plan(self.skill), [Step("ask", "a:b", {"times": 1})])
