import { Client, SSEClientTransport, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { base, capabilities, fillIn, identity, server, tour } from "./stops.js";

function over(transport, mode) {
  const client = new Client(identity, { capabilities, versionNegotiation: { mode } });
  client.setRequestHandler("elicitation/create", fillIn);
  return tour(client, transport, (name, input, options) => client.callTool({ name, arguments: input }, options));
}

const seen = {};
for (const mode of ["legacy", "auto"]) {
  seen[mode] = {
    stdio: await over(new StdioClientTransport(server), mode),
    streamable: await over(new StreamableHTTPClientTransport(new URL("/mcp", base)), mode),
    sse: await over(new SSEClientTransport(new URL("/sse", base)), mode),
  };
}
console.log(JSON.stringify(seen));
