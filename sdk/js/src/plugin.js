// From what an author defines to the WIT interfaces, which take and give JSON text. A function may give a promise.
import { toBytes, toText } from "./bytes.js";
import { resultOf } from "./content.js";
import { ToolError } from "./error.js";
import { json } from "./json.js";
import { toObjectSchema, warmUp } from "./schema.js";
import { Skill } from "./skill.js";
import { Tool, describeTool } from "./tool.js";

/** The definitions of the tools or the skills in `byName`, and a way to find one. */
function index(byName, kind, Class) {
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
  const { definitions, find } = index(tools, "tool", Tool);
  return {
    listTools: () => definitions,
    callTool: (name, args) => resultOf(() => find(name).call(json.parse(args))),
  };
}

/** @param {import("../index.js").Backend} backend */
function backendRole(backend) {
  if (!backend.list || !backend.call) throw new TypeError("a backend needs the functions `list` and `call`");
  const listed = (tool) => ({
    definition: json.stringify({ name: tool.name, ...describeTool(tool) }),
    data: toBytes(json.stringify(tool.data)),
  });
  return {
    listTools: async () => (await backend.list()).map(listed),
    health: async () => void (await backend.health?.()),
    callTool: (name, data, args) =>
      resultOf(() => backend.call({ name, data: json.parse(toText(data)), args: json.parse(args) })),
  };
}

/** @param {import("../index.js").Executor} executor */
function executorRole(executor) {
  if (!Array.isArray(executor.languages) || !executor.execute) {
    throw new TypeError("an executor needs the array `languages` and the function `execute`");
  }
  return {
    languages: () => executor.languages.map((name) => json.stringify({ name })),
    execute: async (request) => json.stringify({ value: (await executor.execute(json.parse(request))) ?? null }),
  };
}

function skillRole(skills) {
  const { definitions, find } = index(skills, "skill", Skill);
  return {
    describe: () => definitions,
    plan: async (name, input) => json.stringify(await find(name).plan(json.parse(input))),
    run: async (name, input) => json.stringify(await find(name).carryOut(json.parse(input))),
  };
}

export class Plugin {
  /** @param {import("../index.js").PluginSpec} spec */
  constructor({ name, tools, backend, executor, skills, config, requests, ...others }) {
    const [unknown] = Object.keys(others);
    if (unknown)
      throw new TypeError(
        `a plugin has no \`${unknown}\`, only name, tools, backend, executor, skills, config and requests`,
      );
    if (!tools && !backend && !executor && !skills)
      throw new TypeError("a plugin needs `tools`, `backend`, `executor` or `skills`");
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
