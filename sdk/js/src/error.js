// How a call fails.
import { wellFormed } from "./bytes.js";
import { host } from "./host.js";

export class ToolError extends Error {
  name = "ToolError";

  /** @param {ConstructorParameters<typeof import("../index.js").ToolError>[1]} options */
  constructor(message, options = {}) {
    super(message, options);
    this.code = options.code ?? "execution_failed";
    this.details = options.details;
  }
}

export const invalidInput = (message) => new ToolError(message, { code: "validation_input" });

export const denied = (message, details) => new ToolError(message, { code: "permission_denied", details });

/** What the caller learns of `thrown`. Unless it is a `ToolError` it is a bug, and the log learns where it is. */
export function toFailure(thrown) {
  if (thrown instanceof ToolError) {
    return { code: thrown.code, message: wellFormed(thrown.message), details: thrown.details };
  }
  logUncaught(thrown);
  return { code: "execution_failed", message: wellFormed(thrown?.message || thrown), details: undefined };
}

export function logUncaught(thrown) {
  const locations = host().authorLocations(String(thrown?.stack ?? ""));
  const suffix = locations.length > 0 ? ` at ${locations.join(", called from ")}` : "";
  host().log("error", wellFormed(`uncaught ${String(thrown)}${suffix}`));
}
