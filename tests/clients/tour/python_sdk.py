from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from stops import BASE, SERVER, fill_in, show, tour


async def over(transport, mode):
    async with Client(transport, mode=mode, elicitation_callback=fill_in) as client:

        async def call(name, arguments, report=None):
            return (await client.call_tool(name, arguments, progress_callback=report)).model_dump(by_alias=True)

        return await tour((await client.list_tools()).tools, call) | {"revision": client.protocol_version}


async def main():
    return {
        mode: {
            "stdio": await over(StdioServerParameters(**SERVER), mode),
            "streamable": await over(f"{BASE}/mcp", mode),
            "sse": await over(sse_client(f"{BASE}/sse"), mode),
        }
        for mode in ["legacy", "auto"]
    }


show(main())
