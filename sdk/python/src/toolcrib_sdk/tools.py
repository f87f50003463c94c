"""The other tools in the catalogue: those that `allow.tools` names and that the plugin's own caller may use.

A tool's failure is raised as a `ToolError`, which keeps its code if it is not caught.
"""

import math
import time
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _host, _json
from ._errors import ToolError

__all__ = ["Call", "call", "call_all", "describe", "namespaces", "search", "start", "start_chain", "wait"]

_MAX_U32 = 2**32 - 1


class Call:
    """A call that `start` has begun. One that is still running when the plugin returns is cancelled."""

    def __init__(self, ticket: int) -> None:
        self._ticket = ticket
        self._outcome: str | ToolError | None = None
        _calls_by_ticket[ticket] = self

    def result(self) -> Any:
        """Waits for the call to end, and returns its result or raises its failure."""
        wait([self])
        if isinstance(self._outcome, str):
            return _json.loads(self._outcome)
        if self._outcome is None:
            raise ToolError("the call was cancelled when the call that started it returned")
        raise self._outcome

    def cancel(self) -> None:
        """Gives the call up, unless it has ended."""
        if self._outcome is None:
            _host.current.cancel(self._ticket)
            self._outcome = ToolError("the call was cancelled")


_calls_by_ticket: weakref.WeakValueDictionary[int, Call] = weakref.WeakValueDictionary()


def call(tool_id: str, args: Mapping[str, Any] | None = None) -> Any:
    """Calls a tool, and returns its structured result."""
    return _json.loads(_host.current.call(_json.safe_text(tool_id), _json.dumps(args or {}, "args")))


def call_all(calls: Iterable[tuple[str, Mapping[str, Any]]]) -> list[Any]:
    """Makes all the calls at the same time, and returns their results in the order of the calls.

    The first in that order to fail is raised, and the rest are cancelled. To see each outcome, use `start`.
    """
    started = [start(tool_id, args) for tool_id, args in calls]
    try:
        return [started_call.result() for started_call in started]
    finally:
        for started_call in started:
            started_call.cancel()


def start(tool_id: str, args: Mapping[str, Any] | None = None) -> Call:
    """Begins a call without waiting for it."""
    return Call(_host.current.start(_json.safe_text(tool_id), _json.dumps(args or {}, "args")))


def start_chain(steps: Sequence[Mapping[str, Any]]) -> Call:
    """Begins a chain of calls. `steps` and the result are those of the meta-tool `run_chain`."""
    return Call(_host.current.start_chain(_json.dumps(steps, "steps")))


def wait(calls: Sequence[Call], timeout: float | None = None) -> Call | None:
    """One of `calls` that has ended, as soon as there is one. After `timeout` seconds it is None."""
    deadline = None if timeout is None else time.monotonic() + timeout
    while calls:
        for candidate in calls:
            if candidate._outcome is not None:
                return candidate
        timeout_ms = None
        if deadline is not None:
            timeout_ms = _clamp_to_u32((deadline - time.monotonic()) * 1000)
        finished = _host.current.wait(timeout_ms)
        if finished is None:
            break
        # The host reports whichever call ends next, which need not be one of `calls`.
        ticket, outcome = finished
        ended_call = _calls_by_ticket.pop(ticket, None)
        if ended_call is not None:
            ended_call._outcome = outcome
    return None


def search(query: str, limit: int = 10) -> list[dict[str, Any]]:
    """The best matches for `query`, each `{id, name, namespace, shortDescription, tags}`. `limit` is 1 to 100."""
    matches: list[dict[str, Any]] = _json.loads(_host.current.search(_json.safe_text(query), _clamp_to_u32(limit)))
    return matches


def describe(tool_id: str) -> dict[str, Any]:
    """All that is known of a tool. Its MCP definition is under `tool`."""
    description: dict[str, Any] = _json.loads(_host.current.describe(_json.safe_text(tool_id)))
    return description


def namespaces() -> list[str]:
    """The namespaces that have tools, sorted."""
    return _host.current.namespaces()


def _clamp_to_u32(number: float) -> int:
    """Rounds `number` up and into the range of a `u32`. Any other number would trap on its way to the host."""
    return math.ceil(min(max(number, 0), _MAX_U32))
