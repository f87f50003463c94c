// From what an author says of a tool to its MCP definition.
import { andThen } from "./and-then.js";
import { json } from "./json.js";
import { toJsonSchema, toObjectSchema } from "./schema.js";
import { validate, warmUp } from "./validate.js";

function omitIfEmpty(fields) {
  const hasValue = Object.values(fields).some((value) => value !== undefined);
  return hasValue ? fields : undefined;
}

/** @param {import("../index.js").Example<unknown>} example */
function describeExample({ title, description, args, result, hint }) {
  const resultHint = result === undefined ? hint : json.stringify(result);
  return { title, description, args, resultHint, result };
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
    annotations: omitIfEmpty({
      readOnlyHint: info.readOnly,
      destructiveHint: info.destructive,
      idempotentHint: info.idempotent,
      openWorldHint: info.openWorld,
    }),
    _meta: omitIfEmpty({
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
    // The examples are copied as a call would deliver them, since validation may change numbers in place.
    const samples = spec.examples?.map(({ args }) => json.parse(json.stringify(args)));
    warmUp(spec.input, samples);
  }

  call(args) {
    return andThen(validate(this.#input, args, "arguments"), this.run);
  }
}

/** @type {typeof import("../index.js").tool} */
export const tool = (spec) => new Tool(spec);
