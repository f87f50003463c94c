// Runs toolcrib in a home of its own, with one upstream.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

import { createClient } from "./user.js";

const BROWSER = fileURLToPath(new URL("../browser.js", import.meta.url));
const LOGIN_TIMEOUT_MS = 60_000;

export class Gateway {
  #options;
  #login;

  constructor(upstream) {
    const home = mkdtempSync(join(tmpdir(), "toolcrib-conformance-"));
    process.on("exit", () => {
      this.#login?.kill();
      rmSync(home, { recursive: true, force: true, maxRetries: 3 });
    });
    // Dying of a signal would skip the handler above.
    for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

    const config = {
      plugins: { text: { disabled: true }, time: { disabled: true } },
      mcpServers: { up: { ...upstream, prefix: false } },
    };
    writeFileSync(join(home, "config.yaml"), JSON.stringify(config));
    this.#options = { cwd: home, env: { ...process.env, TOOLCRIB_HOME: home, BROWSER } };
  }

  async login() {
    const stdio = ["ignore", "inherit", "inherit"];
    const options = { ...this.#options, stdio, timeout: LOGIN_TIMEOUT_MS };
    this.#login = spawn("toolcrib", ["upstream", "login", "up"], options);
    const [status, signal] = await once(this.#login, "exit");
    if (status !== 0) throw new Error(`the login ended with ${signal ?? `status ${status}`}`);
  }

  /** Starts a server, and gives `use` a client that is connected to it. */
  async serve(use) {
    const client = createClient();
    const args = ["serve", "--direct", "up:*", "--no-meta-tools"];
    try {
      await client.connect(new StdioClientTransport({ command: "toolcrib", args, ...this.#options }));
      return await use(client);
    } finally {
      await client.close();
    }
  }
}
