// From what an author defines to the WIT interfaces, which take and give JSON text. A function may give a promise.
import { toBytes, toText } from "./bytes.js";
import { runTool } from "./content.js";
import { ToolError } from "./error.js";
import { json } from "./json.js";
import { toObjectSchema } from "./schema.js";
import { Skill } from "./skill.js";
import { Tool, describeTool } from "./tool.js";
import { warmUp } from "./validate.js";

/** The definitions of the tools or the skills in `byName`, and a way to find one. */
function indexByName(byName, kind, Class) {
  if (Array.isArray(byName)) throw new TypeError(`\`${kind}s\` must be an object whose keys are their names`);
  const members = new Map(Object.entries(byName));
  const definitions = Array.from(members, ([name, member]) => {
    if (!(member instanceof Class)) throw new TypeError(`make the ${kind} \`${name}\` with ${kind}({…})`);
    return json.stringify({ name, ...member.definition });
  });
  const find = (name) => {
    if (!members.has(name)) throw new ToolError(`this plugin has no ${kind} \`${name}\``);
    return members.get(name);
  };
  return { definitions, find };
}

function toolProviderRole(tools) {
  const { definitions, find } = indexByName(tools, "tool", Tool);
  return {
    listTools: () => definitions,
    callTool: (name, args) => runTool(() => find(name).call(json.parse(args))),
  };
}

/** A tool as the WIT interface `backend` lists it. */
function toBackendTool(tool) {
  return {
    definition: json.stringify({ name: tool.name, ...describeTool(tool) }),
    data: toBytes(json.stringify(tool.data)),
  };
}

/** @param {import("../index.js").Backend} backend */
function backendRole(backend) {
  if (!backend.list || !backend.call) throw new TypeError("a backend needs the functions `list` and `call`");
  return {
    async listTools() {
      const tools = await backend.list();
      return tools.map(toBackendTool);
    },
    async health() {
      await backend.health?.();
    },
    callTool(name, data, args) {
      return runTool(() => backend.call({ name, data: json.parse(toText(data)), args: json.parse(args) }));
    },
  };
}

/** @param {import("../index.js").Executor} executor */
function executorRole(executor) {
  if (!Array.isArray(executor.languages) || !executor.execute) {
    throw new TypeError("an executor needs the array `languages` and the function `execute`");
  }
  return {
    languages: () => executor.languages.map((name) => json.stringify({ name })),
    async execute(request) {
      const value = await executor.execute(json.parse(request));
      return json.stringify({ value: value ?? null });
    },
  };
}

function skillRole(skills) {
  const { definitions, find } = indexByName(skills, "skill", Skill);
  return {
    describe: () => definitions,
    async plan(name, input) {
      const plan = await find(name).plan(json.parse(input));
      return json.stringify(plan);
    },
    async run(name, input) {
      const outcome = await find(name).runAndRecord(json.parse(input));
      return json.stringify(outcome);
    },
  };
}

export class Plugin {
  /** @param {import("../index.js").PluginSpec} spec */
  constructor({ name, tools, backend, executor, skills, config, requests, ...others }) {
    const [unknownKey] = Object.keys(others);
    if (unknownKey) {
      throw new TypeError(
        `a plugin has no \`${unknownKey}\`, only name, tools, backend, executor, skills, config and requests`,
      );
    }
    if (!tools && !backend && !executor && !skills) {
      throw new TypeError("a plugin needs `tools`, `backend`, `executor` or `skills`");
    }
    this.manifest = { name, configSchema: config && toObjectSchema(config), requests };
    this.roles = {
      "tool-provider": tools && toolProviderRole(tools),
      backend: backend && backendRole(backend),
      executor: executor && executorRole(executor),
      skill: skills && skillRole(skills),
    };
    warmUp(config);
  }
}

export const plugin = (spec) => new Plugin(spec);

/** @type {typeof import("../index.js").backend} */
export const backend = (spec) => spec;
