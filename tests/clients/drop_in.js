// Drives toolcrib with the official TypeScript SDK. See ../official_clients.rs.
import { copyFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const client = new Client({ name: "drop-in", version: "1" });
await client.connect(new StdioClientTransport({ command: "toolcrib", args: ["serve"], env: process.env }));
// Having listed the tools, the SDK checks each result against its output schema.
await client.listTools();

const call = async (name, input) => (await client.callTool({ name, arguments: input })).structuredContent;

async function eventually(attempt) {
  for (let tries = 0; tries < 2400; tries++) {
    const value = await attempt();
    if (value) return value;
    await sleep(50);
  }
  throw new Error("gave up waiting");
}

await copyFile("first.wasm", "plugins/hello.wasm");
const found = await eventually(async () => (await call("search_tools", { query: "greet" })).tools[0]?.id);
const { required } = (await call("describe_tool", { tool_id: found })).schemaInfo;
const greet = async () => (await call("run_tool", { tool_id: found, args: { name: "Ada" } })).structured;
const first = await greet();
const error = (await call("run_tool", { tool_id: found, args: {} })).error.code;

await copyFile("second.wasm", "plugins/hello.wasm");
await eventually(async () => (await greet()) !== first);
console.log(JSON.stringify({ found, required, first, error, second: await greet() }));
await client.close();
