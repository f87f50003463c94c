// The `auth/` scenarios.
import { callEveryTool, NoTools } from "./user.js";

// `auth/scope-retry-limit` fails a fourth.
const MAX_LOGINS = 3;

export function oauthFor(scenario, { client_id, client_secret }) {
  // Only here: `auth/offline-access-scope` would go and fetch the document.
  if (scenario === "auth/basic-cimd") {
    return { client_metadata_url: "https://conformance-test.local/client-metadata.json" };
  }
  return client_id ? { client_id, client_secret } : undefined;
}

/** Logs in and calls the tools, and logs in again whenever the mock wants more scopes or another issuer. */
export async function authorized(gateway) {
  for (let logins = 1; ; logins++) {
    await gateway.login();
    try {
      return await gateway.serve(callEveryTool);
    } catch (error) {
      const wantsLogin = error instanceof NoTools || error.message.includes("upstream login");
      if (!wantsLogin || logins === MAX_LOGINS) throw error;
    }
  }
}
