"""What the Python tours share. stops.js is its twin, so that ../../official_clients.rs expects one answer of all."""

import asyncio
import json
import os
import sys

from mcp.types import ElicitResult

BASE = sys.argv[1]
SERVER = {"command": "toolcrib", "args": ["serve", "--direct", "up:echo"], "env": dict(os.environ)}


async def fill_in(*_):
    return ElicitResult(action="accept", content={"name": "Ada"})


async def first_progress(call):
    reports = asyncio.Queue()

    async def report(progress, _total, message):
        # The SDK makes a float of any number.
        reports.put_nowait({"progress": int(progress), "message": message})

    await call("run_tool", {"tool_id": "up:steps", "args": {"count": 2, "seconds": 0.1}}, report)
    return await reports.get()


async def tour(tools, call):
    """`call` takes a name, arguments and perhaps a progress callback, and gives the result with its wire names."""

    async def structured(name, **arguments):
        return (await call(name, arguments))["structuredContent"]

    failed = await call("run_tool", {"tool_id": "up:fail", "args": {"error": {"code": -32000, "message": "no"}}})
    return {
        "tools": sorted(tool.name for tool in tools),
        "found": (await structured("search_tools", query="whoami"))["tools"][0]["id"],
        "ran": (await structured("run_tool", tool_id="up:whoami"))["structured"],
        "failed": {"isError": failed["isError"], "code": failed["structuredContent"]["error"]["code"]},
        "direct": await structured("up__echo", word="hello"),
        "progress": await first_progress(call),
        "asked": (await structured("run_tool", tool_id="up:ask"))["structured"],
    }


def show(seen):
    print(json.dumps(asyncio.run(asyncio.wait_for(seen, timeout=120))))
