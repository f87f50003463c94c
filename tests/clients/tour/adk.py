import os

from google.adk.agents import Agent
from google.adk.agents.invocation_context import InvocationContext
from google.adk.features import FeatureName
from google.adk.features._feature_registry import temporary_feature_override
from google.adk.models import LlmRequest
from google.adk.sessions import InMemorySessionService
from google.adk.tools import ToolContext
from google.adk.tools.mcp_tool import (
    McpToolset,
    SseConnectionParams,
    StdioConnectionParams,
    StreamableHTTPConnectionParams,
)
from mcp import StdioServerParameters
from stops import BASE, SERVER, fill_in, show, tour

# ADK might otherwise look for Google credentials, which can mean asking a metadata server.
os.environ["GOOGLE_API_USE_CLIENT_CERTIFICATE"] = "false"
# The default of five seconds is too short for a busy machine.
TIMEOUT = 120


async def new_context():
    sessions = InMemorySessionService()
    session = await sessions.create_session(app_name="tour", user_id="ada")
    agent = Agent(name="tour")
    return ToolContext(InvocationContext(session_service=sessions, session=session, invocation_id="1", agent=agent))


async def declared(tools, context, as_json_schema):
    """The functions that a model would be offered. ADK passes a schema on, or converts it to Gemini's own kind."""
    request = LlmRequest()
    with temporary_feature_override(FeatureName.JSON_SCHEMA_FOR_FUNC_DECL, as_json_schema):
        for tool in tools:
            await tool.process_llm_request(tool_context=context, llm_request=request)
    functions = request.config.tools[0].function_declarations
    return sorted(it.name for it in functions if (it.parameters_json_schema if as_json_schema else it.parameters))


async def over(connection):
    context, listener = await new_context(), None
    toolset = McpToolset(
        connection_params=connection, elicitation_callback=fill_in, progress_callback=lambda *_, **__: listener
    )
    try:
        tools = {tool.name: tool for tool in await toolset.get_tools()}

        async def call(name, arguments, report=None):
            nonlocal listener
            listener = report
            return await tools[name].run_async(args=arguments, tool_context=context)

        return await tour(tools.values(), call) | {
            "declared": await declared(tools.values(), context, as_json_schema=True),
            "converted": await declared(tools.values(), context, as_json_schema=False),
        }
    finally:
        await toolset.close()


async def main():
    return {
        "stdio": await over(StdioConnectionParams(server_params=StdioServerParameters(**SERVER), timeout=TIMEOUT)),
        "streamable": await over(StreamableHTTPConnectionParams(url=f"{BASE}/mcp", timeout=TIMEOUT)),
        "sse": await over(SseConnectionParams(url=f"{BASE}/sse", timeout=TIMEOUT)),
    }


show(main())
