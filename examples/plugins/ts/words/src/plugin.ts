import { ToolError, config, plugin, progress, tool } from "toolcrib-sdk";
import * as z from "zod";

const Config = z.object({ signature: z.string().default("").describe("What `sign` puts after a text.") });

const count = tool({
  description: "Counts the words and characters in a text.",
  input: z.object({ text: z.string().describe("The text to count.") }),
  output: z.object({ words: z.int(), chars: z.int() }),
  readOnly: true,
  tags: ["text"],
  examples: [{ title: "Two words", args: { text: "hello world" }, result: { words: 2, chars: 11 } }],
  run: ({ text }) => ({ words: text.match(/[^ \t\n\f\r]+/g)?.length ?? 0, chars: [...text].length }),
});

const repeat = tool({
  description: "Repeats a text, sending each repetition as it is made.",
  input: z.object({
    text: z.string().describe("The text to repeat."),
    times: z.int().min(0).max(100).default(2).describe("How many times."),
    separator: z.string().default(" ").describe("What goes between repetitions."),
  }),
  output: z.string(),
  examples: [{ title: "Three cheers", args: { text: "hip", times: 3 }, result: "hip hip hip" }],
  run({ text, times, separator }) {
    for (let done = 1; done <= times; done++) {
      progress.report(done, times);
      progress.partial(text);
    }
    return Array(times).fill(text).join(separator);
  },
});

const total = tool({
  description: "Adds integers exactly.",
  input: z.object({ numbers: z.array(z.bigint()).describe("The integers to add.") }),
  output: z.bigint(),
  examples: [{ title: "Beyond 2^53", args: { numbers: [9007199254740993n, 1n] }, result: 9007199254740994n }],
  run: ({ numbers }) => numbers.reduce((sum, number) => sum + number, 0n),
});

const pick = tool({
  description: "Picks one word from a list.",
  input: z.object({
    words: z.array(z.string()).describe("The words to pick from."),
    index: z.int().describe("Which one, counted from 0."),
  }),
  output: z.string(),
  examples: [{ title: "The second", args: { words: ["red", "green"], index: 1 }, result: "green" }],
  run({ words, index }) {
    if (!(index in words)) throw new ToolError("there is no word at that index", { code: "validation_input" });
    return words[index];
  },
});

const sign = tool({
  description: "Puts the configured signature after a text.",
  input: z.object({ text: z.string().describe("The text to sign.") }),
  output: z.string(),
  examples: [{ title: "A note", args: { text: "Thanks" }, hint: "The text, and then the signature" }],
  run: ({ text }) => text + config(Config).signature,
});

export default plugin({ tools: { count, repeat, total, pick, sign }, config: Config });
