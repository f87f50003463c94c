// What the JavaScript tours share. stops.py is its twin, so that ../../official_clients.rs expects one answer of all.
export const base = process.argv[2];
export const server = { command: "toolcrib", args: ["serve", "--direct", "up:echo"], env: process.env };
export const identity = { name: "tour", version: "1" };
export const capabilities = { elicitation: { form: {} } };
export const fillIn = () => ({ action: "accept", content: { name: "Ada" } });

/** The stops that any client can make. `call` gives a tool's whole result. */
export async function basics(tools, call) {
  const refusal = { error: { code: -32000, message: "no" } };
  const failed = await call("run_tool", { tool_id: "up:fail", args: refusal });
  return {
    tools: tools.map(({ name }) => name).sort(),
    found: (await call("search_tools", { query: "whoami" })).structuredContent.tools[0].id,
    ran: (await call("run_tool", { tool_id: "up:whoami" })).structuredContent.structured,
    failed: { isError: failed.isError, code: failed.structuredContent.error.code },
    direct: (await call("up__echo", { word: "hello" })).structuredContent,
  };
}

// The SDKs drop reports that they read together with the result, as on a busy machine all of a call's can be.
async function firstProgress(call) {
  const reports = [];
  const options = { onprogress: ({ progress, message }) => reports.push({ progress, message }) };
  for (let tries = 0; tries < 5 && reports.length === 0; tries++) {
    await call("run_tool", { tool_id: "up:steps", args: { count: 2, seconds: 0.1 } }, options);
  }
  return reports[0];
}

/** Every stop, for an SDK's client. */
export async function tour(client, transport, call) {
  await client.connect(transport);
  try {
    // Having listed the tools, an SDK checks each result against its output schema.
    const { tools } = await client.listTools();
    return {
      ...(await basics(tools, call)),
      progress: await firstProgress(call),
      asked: (await call("run_tool", { tool_id: "up:ask" })).structuredContent.structured,
      revision: client.getNegotiatedProtocolVersion?.(),
    };
  } finally {
    await client.close();
  }
}
