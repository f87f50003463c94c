// `console`. An object is printed on one line and whole, as JSON wherever JSON can say it.
const { ExactNumber } = require("json");

const MAX_DEPTH = 32;
// How many of an iterator's items are printed.
const MAX_PEEKED_ITEMS = 1000;

// The values of the second argument of `native.print`.
const TO_STDOUT = false;
const TO_STDERR = true;

// Gives the first items of an iterator, and patches the iterator so that it will still give them to the script.
function peekItems(iterator) {
  const originalNext = iterator.next.bind(iterator);
  const steps = [];
  while (!steps.at(-1)?.done && steps.length <= MAX_PEEKED_ITEMS) {
    steps.push(originalNext());
  }
  const replayNext = (sent) => steps.shift() ?? originalNext(sent);
  Object.defineProperty(iterator, "next", { value: replayNext, configurable: true });

  const itemSteps = steps.filter((step) => !step.done);
  return itemSteps.map((step, index) => (index < MAX_PEEKED_ITEMS ? step.value : "…"));
}

// Gives the text of any value. `parents` are the objects that contain it.
function inspect(value, parents = []) {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "function") return `[Function: ${value.name || "anonymous"}]`;
  if (typeof value !== "object" || value === null) return String(value);
  if (value instanceof RegExp || value instanceof ExactNumber) return String(value);
  if (parents.includes(value)) return "[Circular]";
  if (parents.length >= MAX_DEPTH) return "[…]";
  if (value instanceof Error) return `${value.name}: ${value.message}`;
  if (value instanceof Promise) return "[Promise: await it]";

  const ancestors = [...parents, value];
  if (typeof value.toJSON === "function") return inspect(value.toJSON(), ancestors);
  if (value instanceof Map) return `Map${inspectEntries(value, ancestors)}`;
  if (value instanceof Set) return `Set${inspect([...value], ancestors)}`;
  if (value instanceof Iterator) return inspect(peekItems(value), ancestors);
  if (Array.isArray(value) || ArrayBuffer.isView(value)) {
    const items = Array.from(value, (item) => inspect(item, ancestors));
    return `[${items.join(",")}]`;
  }
  return inspectEntries(Object.entries(value), ancestors);
}

function inspectEntries(entries, parents) {
  const members = Array.from(entries, ([key, item]) => `${inspect(key, parents)}:${inspect(item, parents)}`);
  return `{${members.join(",")}}`;
}

// A string that is an argument of its own is printed without quotes.
function formatArgument(value) {
  return typeof value === "string" ? value : inspect(value);
}

// What the specifier `%letter` makes of its argument.
function formatSpecifier(letter, value) {
  switch (letter) {
    case "s":
      return formatArgument(value);
    case "d":
      return typeof value === "bigint" || value instanceof ExactNumber ? value : +value;
    case "i":
      return parseInt(value);
    case "f":
      return parseFloat(value);
    case "c":
      // The argument is CSS, which only a browser can show.
      return "";
    default:
      return inspect(value);
  }
}

function formatLine(args) {
  if (args.length > 1 && typeof args[0] === "string") {
    const [template, ...unused] = args;
    const filled = template.replace(/%([sdifcjoO%])/g, (specifier, letter) => {
      if (letter === "%") return "%";
      if (unused.length === 0) return specifier;
      return formatSpecifier(letter, unused.shift());
    });
    args = [filled, ...unused];
  }
  return `${args.map(formatArgument).join(" ")}\n`.toWellFormed();
}

const log = (...args) => native.print(formatLine(args), TO_STDOUT);
const error = (...args) => native.print(formatLine(args), TO_STDERR);

const countsByLabel = new Map();
const startTimesByLabel = new Map();

exports.inspect = inspect;
exports.console = {
  log,
  info: log,
  debug: log,
  group: log,
  groupCollapsed: log,
  groupEnd() {},
  error,
  warn: error,
  trace: error,
  dir: (value) => log(value),

  table(rows) {
    if (Array.isArray(rows)) {
      rows.forEach((row) => log(row));
    } else {
      log(rows);
    }
  },

  assert(condition, ...args) {
    if (!condition) error("Assertion failed", ...args);
  },

  count(label = "default") {
    const count = (countsByLabel.get(label) ?? 0) + 1;
    countsByLabel.set(label, count);
    log(`${label}: ${count}`);
  },

  time(label = "default") {
    startTimesByLabel.set(label, performance.now());
  },

  timeEnd(label = "default") {
    const elapsedMs = performance.now() - startTimesByLabel.get(label);
    log(`${label}: ${elapsedMs.toFixed(3)}ms`);
  },
};
