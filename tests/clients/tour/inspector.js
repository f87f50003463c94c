import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

import { base, basics, server } from "./stops.js";

const INSPECTOR = fileURLToPath(new URL("../node_modules/.bin/mcp-inspector", import.meta.url));
// Keeps the Inspector away from the user's own settings and keychain.
const env = { ...process.env, HOME: process.cwd(), MCP_INSPECTOR_SECRET_STORE: "memory" };

const mcpServers = {
  stdio: { ...server, env: { TOOLCRIB_HOME: process.env.TOOLCRIB_HOME } },
  streamable: { type: "streamable-http", url: `${base}/mcp` },
  sse: { type: "sse", url: `${base}/sse` },
};
writeFileSync("inspector.json", JSON.stringify({ mcpServers }));

function inspect(transport, ...flags) {
  const args = [INSPECTOR, "--cli", "--config", "inspector.json", "--server", transport, ...flags];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { env, encoding: "utf8", timeout: 120_000 });
  if (!stdout) throw new Error(`the Inspector ended with status ${status}: ${stderr}`);
  return { status, ...JSON.parse(stdout) };
}

const seen = {};
for (const transport of Object.keys(mcpServers)) {
  const call = (name, input) =>
    inspect(transport, "--method", "tools/call", "--tool-name", name, "--tool-args-json", JSON.stringify(input));
  const { status, tools } = inspect(transport, "--method", "tools/list", "--strict");
  seen[transport] = { ...(await basics(tools, call)), portable: status === 0 };
}
console.log(JSON.stringify(seen));
