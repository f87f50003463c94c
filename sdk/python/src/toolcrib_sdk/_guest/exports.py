"""The component's exports. componentize-py looks for a class named after each interface in the world."""

import functools
import gc
import json
import os
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports.toolcrib_plugin_types import Error

from .. import _host, _json, log
from .._errors import ToolError
from .._plugin import Plugin, find_entry
from .._result import call_and_build_result
from .._skill import Steps, error_to_json
from .._source import FAILURE_MARK, Source
from . import library
from .imports import Imports

__all__ = ["Backend", "Executor", "Manifest", "Skill", "ToolProvider", "prepare"]

Params = ParamSpec("Params")
Value = TypeVar("Value")

# componentize-py mounts each folder of its Python path under its number.
_SOURCE = Source("/0")
_PACKAGES = "/1"

_plugin: Plugin[Any]
_manifest: str


def prepare(name: str) -> None:
    """Loads the plugin. This runs once, in the build, and every instance starts from the memory that it leaves."""
    global _plugin, _manifest
    try:
        _plugin = _SOURCE.load()
    except BaseException as error:
        print(FAILURE_MARK + json.dumps(_SOURCE.explain(error)), file=sys.stderr, flush=True)
        raise
    _manifest = _json.dumps({"name": name} | _plugin._manifest)
    _host.current = Imports()
    library.bundle(_PACKAGES)
    os.environ.clear()
    # Otherwise an import could find code in a granted folder.
    sys.path.clear()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    # A collection would otherwise write to every page of the snapshot, and each would have to be copied.
    gc.collect()
    gc.freeze()


def _to_tool_error(error: BaseException) -> ToolError:
    """What the caller may see of `error`. The place of an unexpected one goes to the log."""
    if isinstance(error, ToolError):
        try:
            _json.dumps(error.details)
            return error
        except (TypeError, ValueError) as cause:
            log.error(f"{_SOURCE.locate(error)}: the error's details were left out: {cause}")
            return ToolError(error.message, code=error.code)
    kind = type(error).__name__
    log.error(f"{_SOURCE.locate(error)}: {kind}: {error}")
    # The message of a `KeyError` is a bare key, and that of a `SystemExit` a bare status.
    if isinstance(error, KeyError | SystemExit):
        return ToolError(f"{kind}: {error}")
    return ToolError(str(error) or kind)


def _catch_errors(export: Callable[Params, Value]) -> Callable[Params, Value]:
    """Turns any exception into the export's error. An exception that escaped would trap."""

    @functools.wraps(export)
    def guarded(*args: Params.args, **kwargs: Params.kwargs) -> Value:
        try:
            return export(*args, **kwargs)
        except BaseException as cause:
            error = _to_tool_error(cause)
        finally:
            # The instance is dropped, not shut down, so an unfinished line would be lost.
            sys.stdout.flush()
            sys.stderr.flush()
        details = _json.dumps(error.details) if error.details else None
        raise Err(Error(_json.safe_text(error.code), _json.safe_text(error.message), details))

    return guarded


class Manifest:
    def get(self) -> str:
        return _manifest


class ToolProvider:
    def list_tools(self) -> list[str]:
        return [tool.definition for tool in _plugin._tools.values()]

    @_catch_errors
    def call_tool(self, name: str, args: str) -> str:
        return find_entry(_plugin._tools, "tool", name).call(args)


class Backend:
    def __init__(self) -> None:
        assert _plugin._backend is not None, "only a plugin that has a backend exports one"
        self._backend = _plugin._backend

    @_catch_errors
    def list_tools(self) -> list[Any]:
        tools = []
        for listed in self._backend.list_tools():
            definition = _json.dumps(listed.definition)
            data = _json.dumps(listed.data).encode()
            tools.append(exports.backend.Tool(definition, data))
        return tools

    @_catch_errors
    def health(self) -> None:
        self._backend.health()

    @_catch_errors
    def call_tool(self, name: str, data: bytes, args: str) -> str:
        return call_and_build_result(lambda: self._backend.call(name, _json.loads(data), _json.loads(args)))


class Executor:
    def languages(self) -> list[str]:
        return [_json.dumps({"name": language}) for language in _plugin._executors]

    @_catch_errors
    def execute(self, request: str) -> str:
        program = _json.loads(request)
        run_program = find_entry(_plugin._executors, "language", program["language"])
        return _json.dumps({"value": run_program(program["code"])})


class Skill:
    def describe(self) -> list[str]:
        return [skill._definition for skill in _plugin._skills.values()]

    @_catch_errors
    def plan(self, name: str, input: str) -> str:
        skill = find_entry(_plugin._skills, "skill", name)
        return _json.dumps({"steps": skill._plan(input)})

    @_catch_errors
    def run(self, name: str, input: str) -> str:
        steps = Steps()
        try:
            skill = find_entry(_plugin._skills, "skill", name)
            skill._run(input, steps)
        except Exception as error:
            return _json.dumps({"results": steps.results, "error": error_to_json(_to_tool_error(error))})
        return _json.dumps({"results": steps.results})
