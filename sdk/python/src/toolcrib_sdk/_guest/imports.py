"""The real host, behind the component's imports."""

from collections.abc import Callable
from typing import Any

from componentize_py_types import Err
from wit_world.imports import config, log, progress, storage, tools

from .. import _json
from .._errors import ToolError
from . import wasi_http

_LEVELS = {level.name.lower(): level for level in log.Level}
_KEYS_PER_PAGE = 1000


def _to_tool_error(error: Any) -> ToolError:
    details = _json.loads(error.details) if error.details else None
    return ToolError(error.message, code=error.code, details=details)


def _raising_tool_error(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a static method of an imported function, which raises the host's error as a `ToolError`."""

    def call(*args: object) -> Any:
        try:
            return function(*args)
        except Err as failure:
            raise _to_tool_error(failure.value) from None

    return staticmethod(call)


def _list_keys(prefix: str, after: str | None) -> Any:
    return storage.keys(prefix, after, _KEYS_PER_PAGE)


class Imports:
    """Implements `_host.Host`."""

    read_config = staticmethod(config.get)
    report = staticmethod(progress.report)
    partial = staticmethod(progress.partial)

    storage_get = _raising_tool_error(storage.get)
    storage_set = _raising_tool_error(storage.set)
    storage_delete = _raising_tool_error(storage.delete)
    storage_swap = _raising_tool_error(storage.swap)
    storage_keys = _raising_tool_error(_list_keys)

    search = _raising_tool_error(tools.search)
    describe = _raising_tool_error(tools.describe)
    namespaces = _raising_tool_error(tools.namespaces)
    call = _raising_tool_error(tools.call)
    start = staticmethod(tools.start)
    start_chain = staticmethod(tools.start_chain)
    cancel = staticmethod(tools.cancel)

    send = staticmethod(wasi_http.send)

    def write_log(self, level: str, message: str) -> None:
        log.write(_LEVELS[level], message)

    def wait(self, timeout_ms: int | None) -> tuple[int, str | ToolError] | None:
        finished = tools.wait(timeout_ms)
        if finished is None:
            return None
        outcome = finished.outcome
        if isinstance(outcome, Err):
            return finished.ticket, _to_tool_error(outcome.value)
        return finished.ticket, outcome.value
