// `console`, over WASI's stdout and stderr. An object is printed as JSON.
import stderr from "wasi:cli/stderr@0.2.0";
import stdout from "wasi:cli/stdout@0.2.0";

import { toBytes } from "../src/bytes.js";
import { isConnected } from "../src/host.js";
import { json } from "../src/json.js";
import { callImport } from "./failure.js";
import { writeAll } from "./streams.js";

function formatValue(value) {
  if (typeof value !== "object" || value instanceof Error || value instanceof RegExp) return String(value);
  try {
    return json.stringify(value);
  } catch {
    return formatInexactly(value);
  }
}

/** A replacer for `JSON.stringify`, which would throw on a bigint and write NaN as null. */
function quoteUnusualNumbers(_, value) {
  if (typeof value === "bigint") return String(value);
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  return value;
}

/** Formats an object that has something in it which JSON lacks, such as NaN. */
function formatInexactly(object) {
  try {
    return JSON.stringify(object, quoteUnusualNumbers);
  } catch {
    return Object.prototype.toString.call(object);
  }
}

function printLine(openStream, values) {
  // While the plugin is built there is nowhere to print.
  if (!isConnected()) return;
  using stream = openStream();
  callImport(
    () => writeAll(stream, toBytes(`${values.map(formatValue).join(" ")}\n`)),
    () => new Error("the host takes no more output"),
  );
}

const log = (...values) => printLine(stdout.getStdout, values);
const error = (...values) => printLine(stderr.getStderr, values);

export const console = { log, info: log, debug: log, warn: error, error };
