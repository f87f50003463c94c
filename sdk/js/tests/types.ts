// Never run. tsc fails if a type here is inferred wrongly, or if a mistake here is not caught.
import { backend, config, plugin, skill, tool } from "toolcrib-sdk";
import * as z from "zod";

const description = "A tool.";
const input = z.object({ name: z.string(), times: z.int().default(2), id: z.bigint().optional() });

const inferred = tool({
  description,
  input,
  output: z.string(),
  examples: [{ title: "A default may be left out", args: { name: "Ada" }, result: "AdaAda" }],
  async run({ name, times, id }) {
    id satisfies bigint | undefined;
    return name.repeat(times);
  },
});

// @ts-expect-error: there is no such argument
tool({ description, input, run: ({ nmae }) => nmae });
// @ts-expect-error: the argument is a string
tool({ description, input, run: ({ name }) => name.toFixed() });
// @ts-expect-error: the result does not fit the output schema
tool({ description, input, output: z.string(), run: ({ times }) => times });
// @ts-expect-error: the example does not fit the input schema
tool({ description, input, examples: [{ title: "Wrong", args: { name: 1 } }], run: () => null });
// @ts-expect-error: `run` takes parsed arguments
inferred.run({ name: "Ada" });
// @ts-expect-error: there is no such setting
config(input).nmae satisfies unknown;

const plain = tool({
  description,
  input: { type: "object" },
  output: { type: "string" },
  run: (args) => String(args.name),
});

plugin({
  tools: { inferred, plain },
  backend: backend({
    list: () => [{ name: "a", description, data: { n: 1 } }],
    call: ({ data }) => data.n satisfies number,
  }),
  skills: { greet: skill({ description, input, run: ({ name }) => name satisfies string }) },
});
