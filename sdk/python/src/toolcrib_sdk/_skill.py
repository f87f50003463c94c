"""The `skill` role: workflows that call other tools, step by step."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from . import _json, tools
from ._errors import DefinitionError, ToolError
from ._shapes import hints_of
from ._signature import Signature


@dataclass(frozen=True)
class Step:
    """A call that a skill means to make. `inputs` has those of the arguments that are known."""

    id: str
    tool_id: str
    inputs: Mapping[str, Any] = field(default_factory=dict)


class Steps:
    """The results of a run so far. The caller is given them, after a failure too.

    Attributes:
        results: Each is `{step_id, value}` or `{step_id, error}`.
    """

    def __init__(self) -> None:
        self.results: list[dict[str, Any]] = []

    def call(self, id: str, tool_id: str, args: Mapping[str, Any] | None = None) -> Any:
        """Calls a tool as the step `id`, and notes how that ends. A failure is also raised."""
        try:
            value = tools.call(tool_id, args)
        except ToolError as error:
            self.note(id, error)
            raise
        self.note(id, value)
        return value

    def note(self, id: str, outcome: object) -> None:
        """Notes the value of the step `id`, or the `ToolError` with which it failed."""
        result: dict[str, Any] = {"step_id": id}
        if isinstance(outcome, ToolError):
            result["error"] = error_to_json(outcome)
        else:
            result["value"] = outcome
        # The result is copied, since the skill may go on to change the value.
        self.results.append(_json.round_trip(result))


def error_to_json(error: ToolError) -> dict[str, Any]:
    fields: dict[str, Any] = {"code": error.code, "message": _json.safe_text(error.message)}
    if error.details:
        fields["details"] = error.details
    return fields


Planner = TypeVar("Planner", bound=Callable[..., Iterable[Step]])


class Skill:
    """A workflow that can branch and loop, as `@plugin.skill` makes it.

    The host may stop a run to ask a person about a call, and run it again from the start, answering the calls that it
    had made from a journal. So what it calls should follow from its input and from earlier results alone.
    """

    def __init__(self, function: Callable[..., None], name: str | None, outline: Sequence[Step]) -> None:
        hints = hints_of(function)
        parameter_names = list(inspect.signature(function).parameters)
        if not parameter_names or hints.get(parameter_names[0]) is not Steps:
            raise DefinitionError(f"the first parameter of the skill `{function.__name__}` must be `steps: Steps`")
        self._function = function
        self._signature = Signature(function, skip=1)
        self._planner: Callable[..., Iterable[Step]] = lambda **_: outline
        self.name = name or function.__name__
        self._definition = _json.dumps(
            {
                "name": self.name,
                "description": self._signature.docs.description,
                "instructions": self._signature.docs.notes,
                "inputSchema": self._signature.input_schema,
                "steps": outline,
            }
        )

    def planner(self, function: Planner) -> Planner:
        """Has a function say which steps one input would take, in place of the outline.

        It is given the skill's arguments, defaults included. It can look tools up, and do nothing else.
        """
        self._planner = function
        return function

    def _plan(self, input: str) -> list[Step]:
        parameters = list(inspect.signature(self._function).parameters.values())[1:]
        arguments = {}
        for parameter in parameters:
            if parameter.default is not parameter.empty:
                arguments[parameter.name] = parameter.default
        arguments.update(self._signature.read(input))
        return list(self._planner(**arguments))

    def _run(self, input: str, steps: Steps) -> None:
        self._function(steps, **self._signature.read(input))
