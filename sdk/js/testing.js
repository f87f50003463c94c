// Documented in testing.d.ts.
import assert from "node:assert/strict";

import { ToolError, toFailure } from "./src/error.js";
import { connect } from "./src/host.js";
import { json } from "./src/json.js";
import { Plugin } from "./src/plugin.js";
import { createFakeHost } from "./src/fake-host.js";

function findTool(tools, name) {
  return tools.find(({ definition }) => definition.name === name);
}

export class TestHost {
  events = [];
  content = [];
  #roles;
  #host;

  constructor(plugin, options = {}) {
    if (!(plugin instanceof Plugin)) throw new TypeError("a TestHost needs what plugin({…}) gives");
    this.#roles = plugin.roles;
    this.#host = createFakeHost(options, this.events);
    connect(this.#host);
  }

  async definitions() {
    const tools = await this.#listTools();
    return tools.map(({ definition }) => definition);
  }

  async call(name, args = {}) {
    const tool = findTool(await this.#listTools(name), name);
    if (!tool) throw new ToolError(`this plugin has no tool \`${name}\``);
    const { structuredContent, content = [] } = json.parse(await tool.call(json.stringify(args)));
    this.content = content;
    return structuredContent;
  }

  async checkExamples() {
    const examples = [];
    for (const { name, _meta } of await this.definitions()) {
      for (const example of _meta?.["toolcrib/examples"] ?? []) {
        examples.push({ name, ...example });
      }
    }
    assert.ok(examples.length > 0, "the plugin has no examples");
    for (const example of examples) {
      await this.#checkExample(example);
    }
  }

  async execute(language, code) {
    const outcome = await this.#invoke("executor", "execute", json.stringify({ language, code }));
    return json.parse(outcome).value;
  }

  async planSkill(name, input = {}) {
    const plan = await this.#invoke("skill", "plan", name, json.stringify(input));
    return json.parse(plan).steps;
  }

  async runSkill(name, input = {}) {
    const outcome = await this.#invoke("skill", "run", name, json.stringify(input));
    return json.parse(outcome);
  }

  async #checkExample({ name, title, args, result }) {
    const subject = `the example "${title}" of \`${name}\``;
    const actual = await this.call(name, args).catch((cause) => {
      throw new Error(`${subject} failed: ${cause.message}`, { cause });
    });
    if (result === undefined) return;
    assert.deepEqual(actual, result, `${subject} gives ${json.stringify(actual)}, not ${json.stringify(result)}`);
  }

  /** Each tool's definition and a way to call it. The backend is not asked if a fixed tool has `wantedName`. */
  async #listTools(wantedName) {
    const fixedTools = this.#listFixedTools();
    if (!this.#roles.backend || findTool(fixedTools, wantedName)) return fixedTools;
    const backendTools = await this.#listBackendTools();
    // A fixed tool hides a backend's tool of the same name.
    const visibleBackendTools = backendTools.filter(({ definition }) => !findTool(fixedTools, definition.name));
    return [...fixedTools, ...visibleBackendTools];
  }

  #listFixedTools() {
    const definitions = this.#roles["tool-provider"]?.listTools() ?? [];
    return definitions.map((definitionJson) => {
      const definition = json.parse(definitionJson);
      return { definition, call: (args) => this.#invoke("tool-provider", "callTool", definition.name, args) };
    });
  }

  async #listBackendTools() {
    const tools = await this.#invoke("backend", "listTools");
    return tools.map(({ definition: definitionJson, data }) => {
      const definition = json.parse(definitionJson);
      return { definition, call: (args) => this.#invoke("backend", "callTool", definition.name, data, args) };
    });
  }

  /** Calls a function of one of the plugin's WIT interfaces, as toolcrib would. */
  async #invoke(role, name, ...args) {
    if (!this.#roles[role]) throw new TypeError(`this plugin has no ${role}`);
    connect(this.#host);
    try {
      return await this.#roles[role][name](...args);
    } catch (thrown) {
      if (thrown instanceof ToolError) throw thrown;
      throw new ToolError(toFailure(thrown).message, { cause: thrown });
    }
  }
}
