"""One plugin with all four roles, which uses all that the host offers."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from toolcrib_sdk import Backend, Listed, Plugin, Step, Steps, attach_image, http, log, storage, tools


@dataclass
class Settings:
    names: list[str] = field(default_factory=list)


class Page(TypedDict):
    status: int
    text: str


plugin = Plugin(version="0.1.0", description="Tests the Python SDK", config=Settings)


@plugin.tool
def crash() -> None:
    """Raises an ordinary exception."""
    raise RuntimeError("boom")


@plugin.tool
def chance() -> float:
    """Gives a random number."""
    return random.random()


@plugin.tool
def say(text: str) -> None:
    """Logs a text."""
    log.info(text)


@plugin.tool
def picture() -> str:
    """Attaches an image."""
    attach_image(b"pixels", "image/png")
    return "ok"


@plugin.tool
def remember(key: str, value: Any) -> Any:
    """Stores a value, and gives the one before."""
    previous = storage.get(key)
    storage.set(key, value)
    return previous


@plugin.tool
def keys(prefix: str) -> list[str]:
    """Lists the keys in storage."""
    return storage.keys(prefix)


@plugin.tool
def fetch(url: str, body: str | None = None) -> Page:
    """Gets a URL, or posts a body to it."""
    response = http.get(url) if body is None else http.post(url, body=body)
    return {"status": response.status, "text": response.text}


@plugin.tool
def write(path: str, text: str) -> None:
    """Writes a file."""
    Path(path).write_text(text)


@plugin.tool
def read(path: str) -> str:
    """Reads a file."""
    return Path(path).read_text()


@plugin.tool
def relay(id: str, args: dict[str, Any]) -> Any:
    """Calls another tool."""
    return tools.call(id, args)


@plugin.tool
def relay_all(id: str, each: list[dict[str, Any]]) -> list[Any]:
    """Calls another tool several times at once."""
    return tools.call_all((id, args) for args in each)


@plugin.tool
def find(query: str) -> list[str]:
    """Searches for tools."""
    return [match["id"] for match in tools.search(query)]


@plugin.backend
class Names(Backend):
    def list_tools(self) -> Iterator[Listed]:
        for name in plugin.config().names:
            yield Listed({"name": name, "description": "Echoes.", "inputSchema": {"type": "object"}}, name.upper())

    def call(self, name: str, data: Any, args: dict[str, Any]) -> object:
        return {"tool": name, "data": data, "args": args}


@plugin.executor("upper")
def upper(code: str) -> str:
    print("ran")
    return code.upper()


@plugin.skill
def twice(steps: Steps, id: str) -> None:
    """Calls a tool twice."""
    steps.call("first", id)
    steps.call("second", id)


@twice.planner
def plan_twice(id: str) -> list[Step]:
    return [Step("first", id), Step("second", id)]
