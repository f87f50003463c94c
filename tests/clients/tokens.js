// Prints how many tokens each of the files that it is given takes, in OpenAI's o200k_base.
import { readFileSync } from "node:fs";

import { countTokens } from "gpt-tokenizer/encoding/o200k_base";

console.log(JSON.stringify(process.argv.slice(2).map((file) => countTokens(readFileSync(file, "utf8")))));
