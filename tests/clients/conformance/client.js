// The `--command` for the conformance suite's client mode. The client under test is toolcrib's: the suite's mock is
// its only upstream, and this program makes it talk to that mock.
import { authorized, oauthFor } from "./client/auth.js";
import { Gateway } from "./client/gateway.js";
import { scenarios } from "./client/scenarios.js";

const url = process.argv.at(-1);
const name = process.env.MCP_CONFORMANCE_SCENARIO ?? "";
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");

try {
  if (name.startsWith("auth/")) {
    await authorized(new Gateway({ url, oauth: oauthFor(name, context) }));
  } else if (Object.hasOwn(scenarios, name)) {
    await new Gateway({ url }).serve((client) => scenarios[name](client, context));
  } else {
    throw new Error(`unknown scenario "${name}"`);
  }
} catch (error) {
  // The scenarios that want a refusal all allow this status.
  console.error(error.message);
  process.exitCode = 1;
}
