"""A stand-in for the host, so that a plugin runs in ordinary unit tests."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from . import _json
from ._errors import ToolError

if TYPE_CHECKING:
    from .http import Request, Response


@dataclass(kw_only=True)
class StandIn:
    """What a plugin finds in place of the host in a native test. Give one to `testing.use`.

    Attributes:
        config: The operator's `config`.
        on_call: Stands in for other tools. It is given a tool's ID and the arguments.
        on_request: Stands in for the network. Each redirect is a request of its own.
        catalogue: What `tools.search` gives for any query: dicts with an `id`.
        logs: The level and message of each line that was logged.
        progress: The `done`, `total` and `message` of each report.
        partials: Each piece of partial output.
    """

    config: Mapping[str, Any] = field(default_factory=dict)
    on_call: Callable[[str, dict[str, Any]], object] | None = None
    on_request: "Callable[[Request], Response] | None" = None
    catalogue: Sequence[Mapping[str, Any]] = ()
    logs: list[tuple[str, str]] = field(default_factory=list, init=False)
    progress: list[tuple[float, float | None, str | None]] = field(default_factory=list, init=False)
    partials: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self._storage: dict[str, bytes] = {}
        self._finished: dict[int, str | ToolError] = {}
        self._tickets = itertools.count()

    def read_config(self) -> str:
        return _json.dumps(self.config)

    def write_log(self, level: str, message: str) -> None:
        self.logs.append((level, message))

    def report(self, done: float, total: float | None, message: str | None) -> None:
        self.progress.append((done, total, message))

    def partial(self, text: str) -> None:
        self.partials.append(text)

    def storage_get(self, key: str) -> bytes | None:
        return self._storage.get(key)

    def storage_set(self, key: str, value: bytes) -> None:
        self._storage[key] = value

    def storage_delete(self, key: str) -> None:
        self._storage.pop(key, None)

    def storage_swap(self, key: str, expected: bytes | None, value: bytes) -> bool:
        if self._storage.get(key) != expected:
            return False
        self._storage[key] = value
        return True

    def storage_keys(self, prefix: str, after: str | None) -> list[str]:
        return sorted(key for key in self._storage if key.startswith(prefix) and (after is None or key > after))

    def search(self, query: str, limit: int) -> str:
        return _json.dumps(self.catalogue[:limit])

    def describe(self, tool_id: str) -> str:
        for tool in self.catalogue:
            if tool["id"] == tool_id:
                return _json.dumps(tool)
        raise _not_available(f"tool `{tool_id}`; set the stand-in's `catalogue`")

    def namespaces(self) -> list[str]:
        return sorted({tool["id"].partition(":")[0] for tool in self.catalogue})

    def call(self, tool_id: str, args: str) -> str:
        if self.on_call is None:
            raise _not_available("other tools; set the stand-in's `on_call`")
        return _json.dumps(self.on_call(tool_id, _json.loads(args)))

    def start(self, tool_id: str, args: str) -> int:
        try:
            return self._store_outcome(self.call(tool_id, args))
        except ToolError as error:
            return self._store_outcome(error)

    def start_chain(self, steps: str) -> int:
        return self._store_outcome(_not_available("chains"))

    def _store_outcome(self, outcome: str | ToolError) -> int:
        ticket = next(self._tickets)
        self._finished[ticket] = outcome
        return ticket

    def wait(self, timeout_ms: int | None) -> tuple[int, str | ToolError] | None:
        if not self._finished:
            return None
        # The call that started last ends first, so that a test notices code which relies on the order.
        return self._finished.popitem()

    def cancel(self, ticket: int) -> None:
        self._finished.pop(ticket, None)

    def send(self, request: "Request") -> "Response":
        if self.on_request is None:
            raise _not_available("network; set the stand-in's `on_request`")
        return self.on_request(request)


def _not_available(what: str) -> ToolError:
    """The error for what a test has not set up. Its code is that of a host that has granted nothing."""
    return ToolError(f"a native test has no {what}", code="permission_denied")
