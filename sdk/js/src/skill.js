// Skills, and the record of their steps.
import { ToolError, toFailure } from "./error.js";
import { toObjectSchema } from "./schema.js";
import { tools } from "./tools.js";
import { validate, warmUp } from "./validate.js";

function describeStep({ id, tool, args = {} }) {
  return { id, tool_id: tool, inputs: args };
}

/**
 * The `steps` that a skill's `run` is given. Each step's outcome is recorded in `results`.
 * @returns {import("../index.js").Steps}
 */
function createStepRecorder(results) {
  async function run(id, work) {
    // The step takes its place now, so that steps which overlap keep their order.
    // The place stays empty if the skill ends before the step does.
    const index = results.length;
    results.push(undefined);
    try {
      const value = await work();
      results[index] = { step_id: id, value: value ?? null };
      return value;
    } catch (thrown) {
      const error = toFailure(thrown);
      results[index] = { step_id: id, error };
      if (thrown instanceof ToolError) throw thrown;
      // `toFailure` has logged this bug, and will not log a `ToolError` a second time.
      throw new ToolError(error.message, { cause: thrown });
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
    const validInput = await validate(this.#spec.input, input, "input");
    const steps = await this.#spec.plan(validInput);
    return { steps: steps.map(describeStep) };
  }

  async runAndRecord(input) {
    const validInput = await validate(this.#spec.input, input, "input");
    const results = [];
    let error;
    try {
      await this.run(validInput, createStepRecorder(results));
    } catch (thrown) {
      error = toFailure(thrown);
    }
    return { results: results.filter(Boolean), error };
  }
}

/** @type {typeof import("../index.js").skill} */
export const skill = (spec) => new Skill(spec);
