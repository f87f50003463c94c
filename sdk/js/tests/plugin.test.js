import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";

import { ExactNumber, ToolError, attach, backend, config, plugin, progress, skill, tool, tools } from "../index.js";
import { TestHost } from "../testing.js";

const z = createRequire(new URL("../../../tests/clients/", import.meta.url))("zod");

/** A host for a plugin with one tool, named `it`, which by default returns its arguments. */
function hostOf(spec) {
  const onlyTool = tool({ description: "A tool.", run: (args) => args, ...spec });
  return new TestHost(plugin({ tools: { it: onlyTool } }));
}

test("a definition has the schemas, hints and examples", async () => {
  const host = hostOf({
    input: z.object({ n: z.int().min(0).default(2).describe("How many."), id: z.bigint().positive().default(1n) }),
    output: z.bigint(),
    readOnly: true,
    tags: ["math"],
    examples: [{ title: "Large", args: {}, result: 2n ** 63n }],
  });
  const properties = {
    n: { type: "integer", minimum: 0, default: 2, description: "How many." },
    id: { type: "integer", exclusiveMinimum: 0, default: 1 },
  };
  const example = { title: "Large", args: {}, resultHint: "9223372036854775808", result: 2n ** 63n };
  assert.deepEqual(await host.definitions(), [
    {
      name: "it",
      description: "A tool.",
      inputSchema: { type: "object", properties },
      outputSchema: { type: "integer" },
      annotations: { readOnlyHint: true },
      _meta: { "toolcrib/tags": ["math"], "toolcrib/examples": [example] },
    },
  ]);
});

test("a number arrives as the kind that its schema names", async () => {
  const input = z.object({
    a: z.array(z.int64()),
    b: z.union([z.string(), z.bigint()]),
    c: z.number(),
    d: z.unknown(),
  });
  const host = hostOf({ input, run: ({ a, b, c, d }) => [...a, b, c, d].map((value) => typeof value).join(" ") });
  assert.equal(
    await host.call("it", { a: [1, 2n ** 60n], b: 2, c: 2n ** 53n, d: 2n ** 60n }),
    "bigint bigint bigint number bigint",
  );
});

test("a number is converted for a schema only as far as that asks", async () => {
  const long = new ExactNumber("0.1234567890123456789012");
  const nearlyOne = new ExactNumber("1.00000000000000000001");
  const host = hostOf({ input: z.object({ a: z.number(), b: z.bigint(), c: z.unknown(), d: z.int().optional() }) });
  assert.deepEqual(await host.call("it", { a: 10n ** 20n, b: 1e30, c: long }), { a: 1e20, b: 10n ** 30n, c: long });
  await assert.rejects(host.call("it", { a: new ExactNumber("1e400"), b: long, c: 1, d: nearlyOne }), {
    message: /^invalid arguments: a: .*; b: .*; d: /,
  });
});

test("z.number() takes what a double holds", async () => {
  const host = hostOf({ input: z.object({ n: z.number() }) });
  for (const held of ["0.1", "1.50", "0.10000000000000001", "1e300", "9007199254740992", "100000000000000000000"]) {
    assert.deepEqual(await host.call("it", { n: new ExactNumber(held) }), { n: Number(held) });
  }
});

test("z.number() refuses what it would round, with its path", async () => {
  const list = z.array(z.number());
  const schemas = [
    list,
    z.array(z.number().nullable()),
    z.array(z.union([z.string(), z.number()])),
    z.union([z.string(), list]),
  ];
  for (const schema of schemas) {
    const host = hostOf({ input: z.object({ n: schema }) });
    for (const digits of ["20000000000000000001", "9007199254740993", "12345678901234567.89", "1e-400", 2n ** 60n]) {
      await assert.rejects(host.call("it", { n: [1, new ExactNumber(digits)] }), {
        code: "validation_input",
        message: "invalid arguments: n.1: has more digits than a double holds",
      });
    }
  }
});

test("a union gives a long integer to the member that keeps it", async () => {
  const host = hostOf({ input: z.object({ n: z.union([z.number(), z.bigint()]) }) });
  assert.deepEqual(await host.call("it", { n: 9007199254740993n }), { n: 9007199254740993n });
});

test("a result that JSON lacks fails with its path", async () => {
  await assert.rejects(hostOf({ run: () => ({ mean: 0 / 0 }) }).call("it"), /`result\.mean` is NaN/);
});

test("another tool gets its arguments exactly, or is not called", async () => {
  const calls = [];
  function relay(makeValue, input = {}) {
    const relayTool = tool({ description: "A tool.", run: (args) => tools.call("a:b", { n: makeValue(args) }) });
    const host = new TestHost(plugin({ tools: { it: relayTool } }), { onCall: (_, args) => calls.push(args.n) });
    return host.call("it", input);
  }
  for (const value of [Number("12,50"), Number("20000000000000000001"), 2 ** 80, [undefined]]) {
    await assert.rejects(relay(() => value), /`args\.n(\[0\])?` is /);
  }
  await relay(() => [1e21, 1e300, 20000000000000000001n]);
  await relay(({ float }) => float, { float: 1e20 });
  assert.deepEqual(calls, [[1e21, 1e300, 20000000000000000001n], 1e20]);
});

test("arguments that zod refuses are the caller's mistake", async () => {
  const host = hostOf({ input: z.object({ n: z.union([z.bigint().min(5n), z.number().min(5)]), m: z.bigint() }) });
  await assert.rejects(host.call("it", { n: 1, m: 1.5 }), {
    code: "validation_input",
    message: /^invalid arguments: n: .*; m: /,
  });
});

test("a plain JSON Schema is passed on as it is", async () => {
  const input = { type: "object", properties: { n: { maximum: 2n ** 60n } } };
  assert.deepEqual((await hostOf({ input }).definitions())[0].inputSchema, input);
});

test("what cannot be a plugin fails as it loads", () => {
  assert.throws(
    () => hostOf({ input: z.object({ when: z.date() }) }),
    /Date cannot be represented in JSON Schema, at `when`/,
  );
  assert.throws(() => hostOf({ input: { name: z.string() } }), /wrap these fields/);
  assert.throws(() => hostOf({ input: z.string() }), /must describe an object/);
  assert.throws(() => plugin({ tools: { it() {} } }), /make the tool `it` with tool/);
  assert.throws(() => plugin({ tools: [] }), /keys are their names/);
  assert.throws(() => plugin({ tool: {} }), /has no `tool`/);
  assert.throws(() => plugin({}), /a plugin needs/);
});

test("a bug is logged with its line, and a ToolError is not logged", async () => {
  const buggy = hostOf({ run: async () => Promise.reject(new RangeError("boom")) });
  await assert.rejects(buggy.call("it"), { code: "execution_failed", message: "boom" });
  assert.match(buggy.events[0].message, /^uncaught RangeError: boom at \S*plugin\.test\.js:\d+/);

  const failure = { code: "rate_limited", details: { wait: 1 } };
  const failing = hostOf({ run: () => Promise.reject(new ToolError("later", failure)) });
  await assert.rejects(failing.call("it"), failure);
  assert.deepEqual(failing.events, []);
});

test("progress and attachments reach the host", async () => {
  const host = hostOf({
    run() {
      progress.report(1, 2);
      progress.partial("a");
      attach.image(Uint8Array.of(255), "image/png");
    },
  });
  await host.call("it");
  assert.deepEqual(host.events, [
    { type: "progress", done: 1, total: 2 },
    { type: "partial", text: "a" },
  ]);
  assert.equal(await host.call("it"), null);
  assert.deepEqual(host.content, [{ type: "image", data: "/w==", mimeType: "image/png" }]);
});

test("an example that is not true fails the check", async () => {
  await assert.rejects(
    hostOf({ examples: [{ title: "Wrong", args: {}, result: null }] }).checkExamples(),
    /"Wrong" of `it` gives {}, not null/,
  );
  await assert.rejects(hostOf({}).checkExamples(), /no examples/);
});

test("a backend's tools follow the config, and get their data back", async () => {
  const source = backend({
    list: () => config().names.map((name) => ({ name, data: [name] })),
    call: (request) => request,
  });
  const host = new TestHost(plugin({ backend: source }), { config: { names: ["a"] } });
  assert.deepEqual(await host.call("a", { n: 1 }), { name: "a", data: ["a"], args: { n: 1 } });
});

test("an executor gives a program's value", async () => {
  const executor = { languages: ["upper"], execute: async ({ code }) => code.toUpperCase() };
  assert.equal(await new TestHost(plugin({ executor })).execute("upper", "a"), "A");
});

test("a skill that fails still shows its steps", async () => {
  const failingSkill = skill({
    outline: [{ id: "first", tool: "a:b" }],
    async run(_, steps) {
      await steps.run("first", () => 1);
      await steps.call("second", "a:b");
    },
  });
  const host = new TestHost(plugin({ skills: { it: failingSkill } }), {
    onCall: () => Promise.reject(new ToolError("no", { code: "timeout" })),
  });
  const error = { code: "timeout", message: "no" };
  assert.deepEqual(await host.planSkill("it"), [{ id: "first", tool_id: "a:b", inputs: {} }]);
  assert.deepEqual(await host.runSkill("it"), {
    results: [
      { step_id: "first", value: 1 },
      { step_id: "second", error },
    ],
    error,
  });
});
