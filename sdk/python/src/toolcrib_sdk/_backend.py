"""The `backend` role: a plugin that lists its tools while it runs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Listed:
    """One of a backend's tools.

    Attributes:
        definition: An MCP tool definition: `name`, `description`, `inputSchema` and so on.
        data: What a call needs to know about its tool. A call has a fresh instance, so the host keeps this as JSON
            and hands it back.
    """

    definition: Mapping[str, Any]
    data: Any = None


class Backend(ABC):
    """A source of tools that depend on the config or on the world outside. Put `@plugin.backend` on a subclass."""

    @abstractmethod
    def list_tools(self) -> Iterable[Listed]:
        """The tools as they are now."""

    @abstractmethod
    def call(self, name: str, data: Any, args: dict[str, Any]) -> object:
        """Runs the tool `name`. `args` have passed its input schema."""

    def health(self) -> None:
        """Raises unless calls can be expected to work."""
