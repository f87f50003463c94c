import { plugin, tool } from "toolcrib-sdk";
import * as z from "zod";

const greet = tool({
  description: "Greets someone by name.",
  input: z.object({ name: z.string().describe("Who to greet.") }),
  output: z.string(),
  readOnly: true,
  examples: [{ title: "Greet Ada", args: { name: "Ada" }, result: "Hello, Ada!" }],
  run: ({ name }) => `Hello, ${name}!`,
});

export default plugin({ tools: { greet } });
