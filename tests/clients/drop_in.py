"""Drives toolcrib with the official Python SDK. See ../official_clients.rs."""

import asyncio
import json
import os
import shutil
import sys

from mcp import Client, StdioServerParameters


async def main(mode):
    server = StdioServerParameters(command="toolcrib", args=["serve"], env=dict(os.environ))
    async with Client(server, mode=mode) as client:

        async def call(name, **arguments):
            return (await client.call_tool(name, arguments)).structured_content

        async def greet():
            return (await call("run_tool", tool_id=found, args={"name": "Ada"}))["structured"]

        shutil.copy("first.wasm", "plugins/hello.wasm")
        while not (tools := (await call("search_tools", query="greet"))["tools"]):
            await asyncio.sleep(0.05)
        found = tools[0]["id"]
        required = (await call("describe_tool", tool_id=found))["schemaInfo"]["required"]
        first = await greet()
        error = (await call("run_tool", tool_id=found, args={}))["error"]["code"]

        shutil.copy("second.wasm", "plugins/hello.wasm")
        while (second := await greet()) == first:
            await asyncio.sleep(0.05)
    print(json.dumps({"found": found, "required": required, "first": first, "error": error, "second": second}))


asyncio.run(asyncio.wait_for(main(sys.argv[1]), timeout=120))
