// `console`, over WASI's stdout and stderr. An object is printed as JSON.
import stderr from "wasi:cli/stderr@0.2.0";
import stdout from "wasi:cli/stdout@0.2.0";

import { toBytes } from "../src/bytes.js";
import { isConnected } from "../src/host.js";
import { json } from "../src/json.js";
import { attempt } from "./failure.js";
import { writeAll } from "./streams.js";

function show(value) {
  if (typeof value !== "object" || value instanceof Error || value instanceof RegExp) return String(value);
  try {
    return json.stringify(value);
  } catch {
    return showRoughly(value);
  }
}

/** For an object that has something in it which JSON lacks, such as NaN. */
function showRoughly(object) {
  const isSpelledOut = (item) => typeof item === "bigint" || (typeof item === "number" && !Number.isFinite(item));
  try {
    return JSON.stringify(object, (_, item) => (isSpelledOut(item) ? String(item) : item));
  } catch {
    return Object.prototype.toString.call(object);
  }
}

const printTo =
  (open) =>
  (...values) => {
    // While the plugin is built there is nowhere to print.
    if (!isConnected()) return;
    using stream = open();
    attempt(
      () => writeAll(stream, toBytes(`${values.map(show).join(" ")}\n`)),
      () => new Error("the host takes no more output"),
    );
  };

const [out, err] = [printTo(stdout.getStdout), printTo(stderr.getStderr)];

export const console = { log: out, info: out, debug: out, warn: err, error: err };
