// Documented in testing.d.ts.
import assert from "node:assert/strict";

import { ToolError, toFailure } from "./src/error.js";
import { connect } from "./src/host.js";
import { json } from "./src/json.js";
import { Plugin } from "./src/plugin.js";
import { standIn } from "./src/stand-in.js";

export class TestHost {
  events = [];
  content = [];
  #roles;
  #host;

  constructor(plugin, options = {}) {
    if (!(plugin instanceof Plugin)) throw new TypeError("a TestHost needs what plugin({…}) gives");
    this.#roles = plugin.roles;
    this.#host = standIn(options, this.events);
    connect(this.#host);
  }

  async definitions() {
    return (await this.#tools()).map(({ definition }) => definition);
  }

  async call(name, args = {}) {
    const tool = (await this.#tools(name)).find(({ definition }) => definition.name === name);
    if (!tool) throw new ToolError(`this plugin has no tool \`${name}\``);
    const { structuredContent, content = [] } = json.parse(await tool.call(json.stringify(args)));
    this.content = content;
    return structuredContent;
  }

  async checkExamples() {
    const examples = (await this.definitions()).flatMap(({ name, _meta }) => {
      return (_meta?.["toolcrib/examples"] ?? []).map((example) => ({ name, ...example }));
    });
    assert.ok(examples.length > 0, "the plugin has no examples");
    for (const { name, title, args, result } of examples) {
      const which = `the example "${title}" of \`${name}\``;
      const actual = await this.call(name, args).catch((cause) => {
        throw new Error(`${which} failed: ${cause.message}`, { cause });
      });
      if (result !== undefined)
        assert.deepEqual(actual, result, `${which} gives ${json.stringify(actual)}, not ${json.stringify(result)}`);
    }
  }

  async execute(language, code) {
    return json.parse(await this.#invoke("executor", "execute", json.stringify({ language, code }))).value;
  }

  async planSkill(name, input = {}) {
    return json.parse(await this.#invoke("skill", "plan", name, json.stringify(input))).steps;
  }

  async runSkill(name, input = {}) {
    return json.parse(await this.#invoke("skill", "run", name, json.stringify(input)));
  }

  /** Each tool's definition and a way to call it. The backend is not asked if a fixed tool has the name `wanted`. */
  async #tools(wanted) {
    const fixed = (this.#roles["tool-provider"]?.listTools() ?? []).map((text) => {
      const definition = json.parse(text);
      return { definition, call: (args) => this.#invoke("tool-provider", "callTool", definition.name, args) };
    });
    const isFixed = (name) => fixed.some(({ definition }) => definition.name === name);
    if (!this.#roles.backend || isFixed(wanted)) return fixed;
    const listed = (await this.#invoke("backend", "listTools")).map(({ definition: text, data }) => {
      const definition = json.parse(text);
      return { definition, call: (args) => this.#invoke("backend", "callTool", definition.name, data, args) };
    });
    return [...fixed, ...listed.filter(({ definition }) => !isFixed(definition.name))];
  }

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
