from fastmcp import Client
from fastmcp.client.transports import SSETransport, StdioTransport, StreamableHttpTransport
from stops import BASE, SERVER, show, tour


async def fill_in(*_):
    return {"name": "Ada"}


async def over(transport):
    async with Client(transport, elicitation_handler=fill_in) as client:

        async def call(name, arguments, report=None):
            result = await client.call_tool(name, arguments, progress_handler=report, raise_on_error=False)
            # FastMCP builds `data` from the output schema, and only logs a failure to.
            assert result.is_error or result.data is not None, result
            return {"isError": result.is_error, "structuredContent": result.structured_content}

        return await tour(await client.list_tools(), call) | {"revision": client.protocol_version}


async def main():
    return {
        "stdio": await over(StdioTransport(**SERVER, keep_alive=False)),
        "streamable": await over(StreamableHttpTransport(f"{BASE}/mcp")),
        "sse": await over(SSETransport(f"{BASE}/sse")),
    }


show(main())
