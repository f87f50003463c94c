"""The tool provider's role."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypedDict

from . import _json
from ._errors import DefinitionError
from ._result import result_of
from ._signature import Signature

_HINTS = {
    "read_only": "readOnlyHint",
    "destructive": "destructiveHint",
    "idempotent": "idempotentHint",
    "open_world": "openWorldHint",
}


@dataclass(frozen=True)
class Example:
    """A call that shows how a tool is used. `toolcrib plugin test` and `testing.check_examples` run it.

    Attributes:
        title: What it shows, in a few words.
        args: The arguments.
        result: The exact result, if that is always the same.
        hint: What the result is like, if it is not.
        description: More about it.
    """

    title: str
    args: Mapping[str, Any]
    _: KW_ONLY
    result: Any = ...
    hint: str = ""
    description: str = ""


class Options(TypedDict, total=False):
    """What `Plugin.tool` takes."""

    name: str
    title: str
    tags: Sequence[str]
    examples: Sequence[Example]
    read_only: bool
    destructive: bool
    idempotent: bool
    open_world: bool


class Tool:
    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        if unknown := [key for key in options if key not in Options.__annotations__]:
            raise DefinitionError(f"a tool has no option `{unknown[0]}`; it has {', '.join(Options.__annotations__)}")
        if isinstance(options.get("tags"), str):
            raise DefinitionError("`tags` must be a list of strings")
        self._function = function
        self._signature = signature = Signature(function)
        self.name = options.get("name", signature.name)
        meta = {
            "toolcrib/tags": options.get("tags"),
            "toolcrib/notes": signature.docs.notes,
            "toolcrib/examples": [_declare(example) for example in options.get("examples", ())],
        }
        definition = {
            "name": self.name,
            "title": options.get("title"),
            "description": signature.docs.description,
            "inputSchema": signature.input_schema,
            "outputSchema": signature.output_schema(),
            "annotations": {hint: options.get(key) for key, hint in _HINTS.items() if key in options},
            "_meta": _json.without_empty(meta),
        }
        self.definition = _json.dumps(_json.without_empty(definition))

    def call(self, args: str) -> str:
        return result_of(lambda: self._function(**self._signature.read(args)))


def _declare(example: Example) -> dict[str, Any]:
    declared = {"title": example.title, "args": example.args}
    declared |= _json.without_empty({"description": example.description, "resultHint": example.hint})
    if example.result is not ...:
        declared |= {"result": example.result, "resultHint": _json.dumps(example.result)}
    return declared
