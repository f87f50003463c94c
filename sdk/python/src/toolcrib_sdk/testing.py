"""Testing a plugin natively, with no WebAssembly and no host.

A tool can be called as the function that it is. These functions also take it through JSON, as a caller would. They let
any exception through as it is, so that a test shows its traceback.
"""

from collections.abc import Mapping
from typing import Any

from . import _host, _json
from ._plugin import Plugin, find_entry
from ._skill import Skill, Step, Steps
from ._stand_in import StandIn

__all__ = ["StandIn", "call", "call_for_result", "check_examples", "definition", "plan", "run", "use"]


def use(host: StandIn) -> StandIn:
    """Has `host` answer from now on, and returns it. Its storage starts empty, so give each test a new one."""
    _host.current = host
    return host


def call(plugin: Plugin[Any], name: str, args: Mapping[str, Any] | None = None) -> Any:
    """Calls a tool with JSON arguments, and returns its structured result."""
    return call_for_result(plugin, name, args)["structuredContent"]


def call_for_result(plugin: Plugin[Any], name: str, args: Mapping[str, Any] | None = None) -> Any:
    """Like `call`, but returns the whole MCP result, whose `content` has what the tool attached."""
    tool = find_entry(plugin._tools, "tool", name)
    return _json.loads(tool.call(_json.dumps(args or {})))


def definition(plugin: Plugin[Any], name: str) -> Any:
    """The MCP definition of a tool."""
    return _json.loads(find_entry(plugin._tools, "tool", name).definition)


def check_examples(plugin: Plugin[Any]) -> None:
    """Runs the examples of every tool. It fails if there are none, or one gives another `result` than it declares."""
    examples = []
    for name in plugin._tools:
        meta = definition(plugin, name).get("_meta", {})
        for example in meta.get("toolcrib/examples", ()):
            examples.append((name, example))
    if not examples:
        raise AssertionError("no tool has an example")
    for name, example in examples:
        label = f"the example {example['title']!r} of `{name}`"
        try:
            result = call(plugin, name, example["args"])
        except Exception as error:
            raise AssertionError(f"{label} failed: {error}") from error
        if "result" in example and result != example["result"]:
            raise AssertionError(f"{label} gives {_json.dumps(result)}, not {example['resultHint']}")


def plan(skill: Skill, input: Mapping[str, Any] | None = None) -> list[Step]:
    """The steps that a skill would take."""
    return skill._plan(_json.dumps(input or {}))


def run(skill: Skill, input: Mapping[str, Any] | None = None) -> list[dict[str, Any]]:
    """Runs a skill, and returns its results, each `{step_id, value}` or `{step_id, error}`."""
    steps = Steps()
    skill._run(_json.dumps(input or {}), steps)
    return steps.results
