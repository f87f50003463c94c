"""The `tool-provider` role: a fixed list of tools, each made from a function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypedDict

from . import _json
from ._errors import DefinitionError
from ._result import call_and_build_result
from ._signature import Signature

# The key in MCP's `annotations` for each option that is a hint.
_ANNOTATION_KEYS = {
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
    """A function that is offered as a tool, with its MCP definition as JSON."""

    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        known_options = Options.__annotations__
        for option in options:
            if option not in known_options:
                raise DefinitionError(f"a tool has no option `{option}`; it has {', '.join(known_options)}")
        if isinstance(options.get("tags"), str):
            raise DefinitionError("`tags` must be a list of strings")
        signature = Signature(function)
        self._function = function
        self._signature = signature
        self.name = options.get("name", signature.name)
        meta = {
            "toolcrib/tags": options.get("tags"),
            "toolcrib/notes": signature.docs.notes,
            "toolcrib/examples": [_example_to_json(example) for example in options.get("examples", ())],
        }
        definition = {
            "name": self.name,
            "title": options.get("title"),
            "description": signature.docs.description,
            "inputSchema": signature.input_schema,
            "outputSchema": signature.output_schema(),
            "annotations": {key: options.get(option) for option, key in _ANNOTATION_KEYS.items() if option in options},
            "_meta": _json.without_empty(meta),
        }
        self.definition = _json.dumps(_json.without_empty(definition))

    def call(self, args: str) -> str:
        return call_and_build_result(lambda: self._function(**self._signature.read(args)))


def _example_to_json(example: Example) -> dict[str, Any]:
    fields: dict[str, Any] = {"title": example.title, "args": example.args}
    if example.description:
        fields["description"] = example.description
    if example.hint:
        fields["resultHint"] = example.hint
    # `...` stands for no result, because None is a result like any other.
    if example.result is not ...:
        fields["result"] = example.result
        fields["resultHint"] = _json.dumps(example.result)
    return fields
