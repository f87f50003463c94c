// What each scenario outside `auth/` needs its client to do.
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { acceptForm, call, callEveryTool, listTools } from "./user.js";

// These mocks have no tools. Asking for them only makes toolcrib connect.
const connect = (client) => client.listTools();

async function useEverything(client) {
  await callEveryTool(client);
  for (const { uri } of (await client.listResources()).resources) await client.readResource({ uri });
  for (const { name } of (await client.listPrompts()).prompts) await client.getPrompt({ name });
}

async function callBetweenRounds(client) {
  client.setRequestHandler(ElicitRequestSchema, async (request) => {
    await call(client, "test_mrtr_unrelated");
    return acceptForm(request);
  });
  await callEveryTool(client);
}

async function makeGivenCalls(client, { toolCalls }) {
  await listTools(client);
  for (const { name, arguments: input } of toolCalls) {
    try {
      await call(client, name, input);
    } catch (error) {
      // The suite's null does not fit the tool's own schema, so toolcrib may refuse it. Absence has the same headers.
      const present = Object.entries(input).filter(([, value]) => value !== null);
      if (present.length === Object.keys(input).length) throw error;
      console.error(`${error.message}; trying again without nulls`);
      await call(client, name, Object.fromEntries(present));
    }
  }
}

async function callWithRemoteRef(client) {
  await listTools(client);
  // A validator would fetch the reference now. Refusing the call instead is allowed.
  await call(client, "lookup_user", { id: "a", profile: {} }).catch((error) => console.error(error.message));
}

async function echoSchema(client) {
  const { inputSchema } = (await listTools(client)).find(({ name }) => name === "json_schema_2020_12_tool");
  await call(client, "json_schema_echo", { schema: inputSchema });
}

export const scenarios = {
  initialize: connect,
  "request-metadata": connect,
  tools_call: callEveryTool,
  "elicitation-sep1034-client-defaults": callEveryTool,
  "sse-retry": callEveryTool,
  "sep-2322-client-request-state": callBetweenRounds,
  "http-standard-headers": useEverything,
  "http-custom-headers": makeGivenCalls,
  "http-invalid-tool-headers": callEveryTool,
  "json-schema-ref-no-deref": callWithRemoteRef,
  "json-schema-2020-12-preservation": echoSchema,
};
