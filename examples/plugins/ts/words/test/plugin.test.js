import assert from "node:assert/strict";
import { test } from "node:test";
import { TestHost } from "toolcrib-sdk/testing";

import plugin from "../src/plugin.ts";

test("the examples are true", () => new TestHost(plugin).checkExamples());

test("the signature comes from the config", async () => {
  const host = new TestHost(plugin, { config: { signature: ", Ada" } });
  assert.equal(await host.call("sign", { text: "Thanks" }), "Thanks, Ada");
});

test("an index out of range is the caller's mistake", async () => {
  await assert.rejects(new TestHost(plugin).call("pick", { words: [], index: 0 }), { code: "validation_input" });
});
