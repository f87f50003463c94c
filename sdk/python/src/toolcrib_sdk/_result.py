"""From what a tool returned to an MCP result."""

from collections.abc import Callable
from typing import Any

from . import _json

_attached: list[dict[str, Any]] = []


def attach_image(data: bytes, mime_type: str) -> None:
    """Sends an image, with a type such as `image/png`, beside the result of the running call."""
    _attached.append({"type": "image", "data": data, "mimeType": mime_type})


def attach_audio(data: bytes, mime_type: str) -> None:
    """Sends a sound, with a type such as `audio/wav`, beside the result of the running call."""
    _attached.append({"type": "audio", "data": data, "mimeType": mime_type})


def attach_link(uri: str, name: str) -> None:
    """Sends a link to a resource beside the result of the running call."""
    _attached.append({"type": "resource_link", "uri": uri, "name": name})


def result_of(call: Callable[[], object]) -> str:
    """The MCP result that holds what `call` returns, and whatever it attaches."""
    # A kept instance may still have what a failed call attached.
    _attached.clear()
    structured = _json.dumps(call(), "result")
    content = f',"content":{_json.dumps(_attached, "content")}' if _attached else ""
    return f'{{"structuredContent":{structured}{content}}}'
