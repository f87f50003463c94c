"""FastMCP on stdio: `proxy COMMAND ARGUMENT` stands in front of a server, and `search FILE...` searches those tools."""

import json
import sys
from pathlib import Path

from fastmcp import Client, FastMCP
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy
from fastmcp.server.transforms.search import BM25SearchTransform
from fastmcp.tools import Tool

mode, *arguments = sys.argv[1:]
if mode == "proxy":
    server = create_proxy(Client(StdioTransport(arguments[0], arguments[1:])))
else:
    server = FastMCP(transforms=[BM25SearchTransform(max_results=20)])
    for file in map(Path, arguments):
        for it in json.loads(file.read_text()):
            name = f"{file.stem}_{it['name']}"
            server.add_tool(Tool(name=name, description=it["description"], parameters=it["inputSchema"]))
server.run(show_banner=False, log_level="ERROR")
