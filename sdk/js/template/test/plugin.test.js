import assert from "node:assert/strict";
import { test } from "node:test";
import { TestHost } from "toolcrib-sdk/testing";

import plugin from "../src/plugin.js";

test("it greets by name", async () => {
  const host = new TestHost(plugin);
  assert.equal(await host.call("greet", { name: "Grace" }), "Hello, Grace!");
  await host.checkExamples();
});
