// Between `ToolError` and the WIT record `error`.
import { wellFormed } from "../src/bytes.js";
import { ToolError, toFailure } from "../src/error.js";
import { json } from "../src/json.js";

export const fromWit = ({ code, message, details }) =>
  new ToolError(message, { code, details: details ? json.parse(details) : undefined });

export function toWit(thrown) {
  const { code, message, details } = toFailure(thrown);
  try {
    return { code: wellFormed(code), message, details: details ? json.stringify(details) : null };
  } catch (cause) {
    return toWit(cause);
  }
}

/** Calls an import. The engine throws the `err` of a result as the `payload` of an error, and `explain` replaces that. */
export function attempt(call, explain = /** @type {(payload: any) => unknown} */ (fromWit)) {
  try {
    return call();
  } catch (thrown) {
    throw thrown instanceof Error && "payload" in thrown ? explain(thrown.payload) : thrown;
  }
}
