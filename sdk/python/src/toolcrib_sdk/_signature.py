"""What a function's hints and docstring say about calling it with JSON."""

import inspect
from collections.abc import Callable
from typing import Any

from . import _docstring, _json
from ._errors import DefinitionError, ToolError
from ._readers import Mismatch
from ._shapes import Field, Schema, hints_of, shape_of, shape_of_fields


class Signature:
    def __init__(self, function: Callable[..., Any], *, skip: int = 0) -> None:
        """The first `skip` parameters are the SDK's to fill, and are no arguments."""
        self.name = function.__name__
        self.docs = _docstring.parse(function.__doc__)
        require_plain_function(function)
        if not self.docs.description:
            raise DefinitionError(f"`{self.name}` needs a docstring: it is how a model finds and understands it")
        self._hints = hints_of(function)
        parameters = inspect.signature(function).parameters
        for name in self.docs.fields:
            if name not in parameters:
                raise DefinitionError(f"the docstring of `{self.name}` describes `{name}`, which is no parameter")
        try:
            fields = [self._to_field(parameter) for parameter in list(parameters.values())[skip:]]
            self.input_schema, self._read = shape_of_fields(fields, self.docs.fields)
        except DefinitionError as error:
            raise DefinitionError(f"in the parameters of `{self.name}`, {error}") from None

    def _to_field(self, parameter: inspect.Parameter) -> Field:
        name = parameter.name
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise DefinitionError(f"`{name}` cannot be passed by name; use no `*args`, `**kwargs` or `/`")
        if name not in self._hints:
            raise DefinitionError(f"`{name}` needs a type hint; `Any` takes any JSON value")
        is_required = parameter.default is parameter.empty
        return Field(name, self._hints[name], is_required, parameter.default)

    def output_schema(self) -> Schema:
        """The schema of the function's result, which is empty if the function may return anything."""
        try:
            schema = shape_of(self._hints.get("return", Any), is_output=True).schema
        except DefinitionError as error:
            raise DefinitionError(f"in the result of `{self.name}`, {error}") from None
        if self.docs.returns:
            return schema | {"description": self.docs.returns}
        return schema

    def read(self, args: str) -> dict[str, Any]:
        """The keyword arguments that a JSON object stands for."""
        try:
            arguments: dict[str, Any] = self._read(_json.loads(args))
        except Mismatch as mismatch:
            raise ToolError.invalid_input(f"the arguments are not valid: {mismatch}") from None
        return arguments


def require_plain_function(function: Callable[..., Any]) -> None:
    """Refuses a function whose body would not run when it is called."""
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise DefinitionError(f"`{function.__name__}` cannot be async; `tools.call_all` overlaps calls without that")
    if inspect.isgeneratorfunction(function):
        raise DefinitionError(f"`{function.__name__}` cannot be a generator; stream with `progress.partial`")
