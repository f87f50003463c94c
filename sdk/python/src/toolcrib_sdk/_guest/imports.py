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


def _tool_error(error: Any) -> ToolError:
    return ToolError(error.message, code=error.code, details=error.details and _json.loads(error.details))


def _fallible(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: object) -> Any:
        try:
            return function(*args)
        except Err as failure:
            raise _tool_error(failure.value) from None

    return staticmethod(call)


class Imports:
    read_config = staticmethod(config.get)
    report = staticmethod(progress.report)
    partial = staticmethod(progress.partial)

    storage_get = _fallible(storage.get)
    storage_set = _fallible(storage.set)
    storage_delete = _fallible(storage.delete)
    storage_swap = _fallible(storage.swap)
    storage_keys = _fallible(lambda prefix, after: storage.keys(prefix, after, _KEYS_PER_PAGE))

    search = _fallible(tools.search)
    describe = _fallible(tools.describe)
    namespaces = _fallible(tools.namespaces)
    call = _fallible(tools.call)
    start = staticmethod(tools.start)
    start_chain = staticmethod(tools.start_chain)
    cancel = staticmethod(tools.cancel)

    send = staticmethod(wasi_http.send)

    def write_log(self, level: str, message: str) -> None:
        log.write(_LEVELS[level], message)

    def wait(self, timeout_ms: int | None) -> tuple[int, str | ToolError] | None:
        if (finished := tools.wait(timeout_ms)) is None:
            return None
        outcome = finished.outcome
        return finished.ticket, _tool_error(outcome.value) if isinstance(outcome, Err) else outcome.value
