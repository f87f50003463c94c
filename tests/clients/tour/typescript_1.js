import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { base, capabilities, fillIn, identity, server, tour } from "./stops.js";

function over(transport) {
  const client = new Client(identity, { capabilities });
  client.setRequestHandler(ElicitRequestSchema, fillIn);
  return tour(client, transport, (name, input, options) =>
    client.callTool({ name, arguments: input }, undefined, options),
  );
}

const seen = {
  stdio: await over(new StdioClientTransport(server)),
  streamable: await over(new StreamableHTTPClientTransport(new URL("/mcp", base))),
  sse: await over(new SSEClientTransport(new URL("/sse", base))),
};
console.log(JSON.stringify(seen));
