// One plugin with all four roles, and a tool for each thing that the host offers.
import { attach, backend, config, fetch, files, log, plugin, skill, storage, tool, tools } from "toolcrib-sdk";
import type { Executor } from "toolcrib-sdk";
import * as z from "zod";

const Config = z.object({ names: z.array(z.string()).default([]) });
const Args = z.record(z.string(), z.unknown());

const crash = tool({
  description: "Throws an ordinary exception.",
  run() {
    throw new Error("boom");
  },
});

const chance = tool({ description: "Gives a random number.", output: z.number(), run: () => Math.random() });

const say = tool({
  description: "Logs a text.",
  input: z.object({ text: z.string() }),
  run: ({ text }) => log.info(text),
});

const picture = tool({
  description: "Attaches an image.",
  output: z.string(),
  run() {
    attach.image(new TextEncoder().encode("pixels"), "image/png");
    return "ok";
  },
});

const remember = tool({
  description: "Stores a value, and gives the one before it.",
  input: z.object({ key: z.string(), value: z.unknown() }),
  run({ key, value }) {
    const previous = storage.get(key);
    storage.set(key, value);
    return previous;
  },
});

const keys = tool({
  description: "Lists the stored keys that have a prefix.",
  input: z.object({ prefix: z.string() }),
  output: z.array(z.string()),
  run: ({ prefix }) => storage.keys(prefix),
});

const request = tool({
  description: "Gets a URL, or posts a body to it.",
  input: z.object({ url: z.string(), body: z.string().optional() }),
  output: z.object({ status: z.int(), text: z.string() }),
  async run({ url, body }) {
    const response = await fetch(url, { method: body === undefined ? "GET" : "POST", body });
    return { status: response.status, text: await response.text() };
  },
});

const write = tool({
  description: "Writes a text file.",
  input: z.object({ path: z.string(), text: z.string() }),
  run: ({ path, text }) => files.write(path, text),
});

const read = tool({
  description: "Reads a text file.",
  input: z.object({ path: z.string() }),
  output: z.string(),
  run: ({ path }) => files.readText(path),
});

const relay = tool({
  description: "Calls another tool.",
  input: z.object({ id: z.string(), args: Args }),
  run: ({ id, args }) => tools.call(id, args),
});

const relayAll = tool({
  description: "Calls another tool several times at once.",
  input: z.object({ id: z.string(), each: z.array(Args) }),
  run: ({ id, each }) => Promise.all(each.map((args) => tools.call(id, args))),
});

const find = tool({
  description: "Searches for tools.",
  input: z.object({ query: z.string() }),
  output: z.array(z.string()),
  run: ({ query }) => tools.search(query).map(({ id }) => id),
});

const named = backend({
  list: () => config(Config).names.map((name) => ({ name, description: "Shows its call.", data: name.toUpperCase() })),
  call: ({ name, data, args }) => ({ tool: name, data, args }),
});

const upper: Executor = {
  languages: ["upper"],
  execute({ code }) {
    console.log("ran");
    return code.toUpperCase();
  },
};

const twice = skill({
  description: "Calls a tool twice.",
  input: z.object({ id: z.string() }),
  plan: ({ id }) => ["first", "second"].map((step) => ({ id: step, tool: id })),
  async run({ id }, steps) {
    await steps.call("first", id);
    await steps.call("second", id);
  },
});

export default plugin({
  tools: { crash, chance, say, picture, remember, keys, fetch: request, write, read, relay, relay_all: relayAll, find },
  backend: named,
  executor: upper,
  skills: { twice },
  config: Config,
});
