// An SDK client that says yes to everything, and the calls that the scenarios make with it.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import {
  CreateMessageRequestSchema,
  ElicitRequestSchema,
  ListRootsRequestSchema,
} from "@modelcontextprotocol/sdk/types.js";

const EXAMPLES = { string: "a", number: 2, integer: 2, boolean: true, array: [], object: {}, null: null };

const fill = (schema, names) =>
  Object.fromEntries(names.map((name) => [name, schema.properties[name].default ?? example(schema.properties[name])]));

const example = ({ type }) => (type in EXAMPLES ? EXAMPLES[type] : EXAMPLES.string);

export function acceptForm({ params: { requestedSchema } }) {
  return { action: "accept", content: fill(requestedSchema, Object.keys(requestedSchema.properties)) };
}

export function createClient() {
  const capabilities = { elicitation: { form: {} }, sampling: {}, roots: {} };
  const client = new Client({ name: "conformance", version: "1" }, { capabilities });
  client.setRequestHandler(ElicitRequestSchema, acceptForm);
  client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [] }));
  client.setRequestHandler(CreateMessageRequestSchema, () => ({
    role: "assistant",
    model: "none",
    content: { type: "text", text: "Yes." },
  }));
  return client;
}

/** Throws if the tool reports an error. */
export async function call(client, name, input = {}) {
  const result = await client.callTool({ name, arguments: input });
  if (result.isError) throw new Error(`${name} failed: ${JSON.stringify(result.content)}`);
}

export class NoTools extends Error {}

export async function listTools(client) {
  const { tools } = await client.listTools();
  if (tools.length === 0) throw new NoTools("toolcrib lists no tools");
  return tools;
}

/** The arguments fit each schema, so that toolcrib's validation does not keep a call from the mock. */
export async function callEveryTool(client) {
  for (const { name, inputSchema } of await listTools(client)) {
    await call(client, name, fill(inputSchema, inputSchema.required ?? []));
  }
}
