"""An MCP server whose one tool, `echo`, gives back its arguments with every digit of their numbers.

The soak's other upstreams read a fraction as a `float`, and so would round it themselves.
"""

import sys
from typing import Any

import exact_json

HANDSHAKE = {
    "protocolVersion": "2025-11-25",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "exact", "version": "1"},
}
ECHO = {"name": "echo", "description": "Gives back its arguments.", "inputSchema": {"type": "object"}}


def answer(request: dict[str, Any]) -> dict[str, Any]:
    match request["method"]:
        case "initialize":
            return {"result": HANDSHAKE}
        case "ping":
            return {"result": {}}
        case "tools/list":
            return {"result": {"tools": [ECHO]}}
        case "tools/call":
            arguments = request["params"]["arguments"]
            text = {"type": "text", "text": exact_json.dumps(arguments)}
            return {"result": {"content": [text], "structuredContent": arguments}}
        case _:
            return {"error": {"code": -32601, "message": "no such method"}}


def main() -> None:
    for line in sys.stdin:
        message = exact_json.loads(line)
        if "id" in message and "method" in message:
            print(exact_json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer(message)}), flush=True)


main()
