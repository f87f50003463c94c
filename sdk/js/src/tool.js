// From what an author says of a tool to its MCP definition.
import { after } from "./after.js";
import { json } from "./json.js";
import { parse, toJsonSchema, toObjectSchema, warmUp } from "./schema.js";

const unlessEmpty = (fields) => (Object.values(fields).some((value) => value !== undefined) ? fields : undefined);

/** @param {import("../index.js").Example<unknown>} example */
function describeExample({ title, description, args, result, hint }) {
  return { title, description, args, resultHint: result === undefined ? hint : json.stringify(result), result };
}

/**
 * All of the definition but the name.
 * @param {import("../index.js").ToolInfo} info
 */
export function describeTool(info) {
  return {
    title: info.title,
    description: info.description,
    inputSchema: toObjectSchema(info.input),
    outputSchema: info.output && toJsonSchema(info.output, "output"),
    annotations: unlessEmpty({
      readOnlyHint: info.readOnly,
      destructiveHint: info.destructive,
      idempotentHint: info.idempotent,
      openWorldHint: info.openWorld,
    }),
    _meta: unlessEmpty({
      "toolcrib/tags": info.tags,
      "toolcrib/notes": info.notes,
      "toolcrib/examples": info.examples?.map(describeExample),
    }),
  };
}

export class Tool {
  #input;

  constructor(spec) {
    if (typeof spec?.run !== "function") throw new TypeError("a tool needs a function `run`");
    this.run = spec.run;
    this.definition = describeTool(spec);
    this.#input = spec.input;
    warmUp(
      spec.input,
      spec.examples?.map(({ args }) => json.parse(json.stringify(args))),
    );
  }

  call(args) {
    return after(parse(this.#input, args, "arguments"), this.run);
  }
}

/** @type {typeof import("../index.js").tool} */
export const tool = (spec) => new Tool(spec);
