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
from .._plugin import Plugin, find
from .._result import result_of
from .._skill import Steps, error_json
from .._source import FAILURE_MARK, Source
from . import library
from .imports import Imports

__all__ = ["Backend", "Executor", "Manifest", "Skill", "ToolProvider", "prepare"]

Params = ParamSpec("Params")
Value = TypeVar("Value")

# componentize-py mounts each folder of its Python path under its number.
_SOURCE, _PACKAGES = Source("/0"), "/1"

_plugin: Plugin[Any]
_manifest: str


def prepare(name: str) -> None:
    """Loads the plugin. It runs once, in the build, and every instance starts from the memory that it leaves."""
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


def _for_caller(error: BaseException) -> ToolError:
    """What the caller may see of `error`. The place of an unexpected one goes to the log."""
    if isinstance(error, ToolError):
        try:
            _json.dumps(error.details)
            return error
        except (TypeError, ValueError) as cause:
            log.error(f"{_SOURCE.place(error)}: the error's details were left out: {cause}")
            return ToolError(error.message, code=error.code)
    kind = type(error).__name__
    log.error(f"{_SOURCE.place(error)}: {kind}: {error}")
    # Their messages are a bare key and a bare status.
    is_cryptic = isinstance(error, KeyError | SystemExit)
    return ToolError(f"{kind}: {error}" if is_cryptic else str(error) or kind)


def _fallible(export: Callable[Params, Value]) -> Callable[Params, Value]:
    """Turns any exception into the export's error. Left alone, it would trap."""

    @functools.wraps(export)
    def guarded(*args: Params.args, **kwargs: Params.kwargs) -> Value:
        try:
            return export(*args, **kwargs)
        except BaseException as cause:
            error = _for_caller(cause)
        finally:
            # The instance is dropped, not shut down, so an unfinished line would be lost.
            sys.stdout.flush()
            sys.stderr.flush()
        details = _json.dumps(error.details) if error.details else None
        raise Err(Error(_json.text(error.code), _json.text(error.message), details))

    return guarded


class Manifest:
    def get(self) -> str:
        return _manifest


class ToolProvider:
    def list_tools(self) -> list[str]:
        return [tool.definition for tool in _plugin._tools.values()]

    @_fallible
    def call_tool(self, name: str, args: str) -> str:
        return find(_plugin._tools, "tool", name).call(args)


class Backend:
    def __init__(self) -> None:
        assert _plugin._backend is not None, "only a plugin that has a backend exports one"
        self._backend = _plugin._backend

    @_fallible
    def list_tools(self) -> list[Any]:
        listed = self._backend.list_tools()
        return [exports.backend.Tool(_json.dumps(it.definition), _json.dumps(it.data).encode()) for it in listed]

    @_fallible
    def health(self) -> None:
        self._backend.health()

    @_fallible
    def call_tool(self, name: str, data: bytes, args: str) -> str:
        return result_of(lambda: self._backend.call(name, _json.loads(data), _json.loads(args)))


class Executor:
    def languages(self) -> list[str]:
        return [_json.dumps({"name": language}) for language in _plugin._executors]

    @_fallible
    def execute(self, request: str) -> str:
        program = _json.loads(request)
        return _json.dumps({"value": find(_plugin._executors, "language", program["language"])(program["code"])})


class Skill:
    def describe(self) -> list[str]:
        return [skill._definition for skill in _plugin._skills.values()]

    @_fallible
    def plan(self, name: str, input: str) -> str:
        return _json.dumps({"steps": find(_plugin._skills, "skill", name)._plan(input)})

    @_fallible
    def run(self, name: str, input: str) -> str:
        steps = Steps()
        try:
            find(_plugin._skills, "skill", name)._run(input, steps)
        except Exception as error:
            return _json.dumps({"results": steps.results, "error": error_json(_for_caller(error))})
        return _json.dumps({"results": steps.results})
