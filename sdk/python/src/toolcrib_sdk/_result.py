"""Makes an MCP result of what a tool returned and attached."""

from collections.abc import Callable
from typing import Any

from . import _json

_attachments: list[dict[str, Any]] = []


def attach_image(data: bytes, mime_type: str) -> None:
    """Sends an image, with a type such as `image/png`, beside the result of the running call."""
    _attachments.append({"type": "image", "data": data, "mimeType": mime_type})


def attach_audio(data: bytes, mime_type: str) -> None:
    """Sends a sound, with a type such as `audio/wav`, beside the result of the running call."""
    _attachments.append({"type": "audio", "data": data, "mimeType": mime_type})


def attach_link(uri: str, name: str) -> None:
    """Sends a link to a resource beside the result of the running call."""
    _attachments.append({"type": "resource_link", "uri": uri, "name": name})


def call_and_build_result(call: Callable[[], object]) -> str:
    """The MCP result that holds what `call` returns, and whatever it attaches."""
    # A kept instance may still have what a failed call attached.
    _attachments.clear()
    structured = _json.dumps(call(), "result")
    if not _attachments:
        return f'{{"structuredContent":{structured}}}'
    content = _json.dumps(_attachments, "content")
    return f'{{"structuredContent":{structured},"content":{content}}}'
