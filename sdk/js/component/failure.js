// Between `ToolError` and the WIT record `error`.
import { wellFormed } from "../src/bytes.js";
import { ToolError, toFailure } from "../src/error.js";
import { json } from "../src/json.js";

export function fromWitError({ code, message, details }) {
  return new ToolError(message, { code, details: details ? json.parse(details) : undefined });
}

export function toWitError(thrown) {
  const { code, message, details } = toFailure(thrown);
  try {
    return { code: wellFormed(code), message, details: details ? json.stringify(details) : null };
  } catch (cause) {
    // The details cannot be JSON, so the caller is told that.
    return toWitError(cause);
  }
}

/**
 * Calls an import of the component. The engine throws the `err` of a WIT result as the `payload` of an error.
 * What `toError` makes of that payload is thrown in its place.
 */
export function callImport(call, toError = /** @type {(payload: any) => unknown} */ (fromWitError)) {
  try {
    return call();
  } catch (thrown) {
    if (thrown instanceof Error && "payload" in thrown) throw toError(thrown.payload);
    throw thrown;
  }
}
