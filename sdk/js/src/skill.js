// Skills, and the record of their steps.
import { ToolError, toFailure } from "./error.js";
import { parse, toObjectSchema, warmUp } from "./schema.js";
import { tools } from "./tools.js";

const describeStep = ({ id, tool, args = {} }) => ({ id, tool_id: tool, inputs: args });

/** @returns {import("../index.js").Steps} */
function stepsInto(results) {
  async function run(id, work) {
    // Its place is taken now, so that steps which overlap keep their order. The run may end before it does.
    const at = results.push(undefined) - 1;
    try {
      const value = await work();
      results[at] = { step_id: id, value: value ?? null };
      return value;
    } catch (thrown) {
      const error = toFailure(thrown);
      results[at] = { step_id: id, error };
      // As a `ToolError` it is not logged a second time.
      throw thrown instanceof ToolError ? thrown : new ToolError(error.message, { cause: thrown });
    }
  }
  return { run, call: (id, tool, args) => run(id, () => tools.call(tool, args)) };
}

export class Skill {
  #spec;

  constructor(spec) {
    if (typeof spec?.run !== "function") throw new TypeError("a skill needs a function `run`");
    const { description, instructions, input, outline = [] } = spec;
    this.run = spec.run;
    this.definition = {
      description,
      instructions,
      inputSchema: toObjectSchema(input),
      steps: outline.map(describeStep),
    };
    this.#spec = spec;
    warmUp(input);
  }

  async plan(input) {
    if (!this.#spec.plan) return { steps: this.definition.steps };
    const steps = await this.#spec.plan(await parse(this.#spec.input, input, "input"));
    return { steps: steps.map(describeStep) };
  }

  async carryOut(input) {
    const parsed = await parse(this.#spec.input, input, "input");
    const results = [];
    let error;
    try {
      await this.run(parsed, stepsInto(results));
    } catch (thrown) {
      error = toFailure(thrown);
    }
    return { results: results.filter(Boolean), error };
  }
}

/** @type {typeof import("../index.js").skill} */
export const skill = (spec) => new Skill(spec);
