// `console`. An object is printed on one line and whole, as JSON wherever JSON can say it.
const { ExactNumber } = require("json");
const MAX_DEPTH = 32;
const MAX_PEEKED = 1000;

// The first items of an iterator, which will still give them to the script.
function peek(iterator) {
  const [next, steps] = [iterator.next.bind(iterator), []];
  while (!steps.at(-1)?.done && steps.length <= MAX_PEEKED) steps.push(next());
  Object.defineProperty(iterator, "next", { value: (sent) => steps.shift() ?? next(sent), configurable: true });
  return steps.filter((step) => !step.done).map((step, at) => (at < MAX_PEEKED ? step.value : "…"));
}

function show(value, parents = []) {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "function") return `[Function: ${value.name || "anonymous"}]`;
  if (typeof value !== "object" || value === null || value instanceof RegExp || value instanceof ExactNumber) return String(value);
  if (parents.includes(value)) return "[Circular]";
  if (parents.length >= MAX_DEPTH) return "[…]";
  if (value instanceof Error) return `${value.name}: ${value.message}`;
  if (value instanceof Promise) return "[Promise: await it]";

  const inner = (item) => show(item, [...parents, value]);
  const pairs = (entries) => `{${Array.from(entries, ([key, item]) => `${inner(key)}:${inner(item)}`).join(",")}}`;
  if (typeof value.toJSON === "function") return inner(value.toJSON());
  if (value instanceof Map) return `Map${pairs(value)}`;
  if (value instanceof Set) return `Set${inner([...value])}`;
  if (value instanceof Iterator) return inner(peek(value));
  if (Array.isArray(value) || ArrayBuffer.isView(value)) return `[${Array.from(value, inner).join(",")}]`;
  return pairs(Object.entries(value));
}

const text = (value) => (typeof value === "string" ? value : show(value));
const SPECIFIERS = { s: text, d: (it) => (typeof it === "bigint" || it instanceof ExactNumber ? it : +it), i: parseInt, f: parseFloat, c: () => "" };

function format(args) {
  if (args.length > 1 && typeof args[0] === "string") {
    const [template, ...rest] = args;
    const fill = (all, letter) => (letter === "%" ? "%" : rest.length ? (SPECIFIERS[letter] ?? show)(rest.shift()) : all);
    args = [template.replace(/%([sdifcjoO%])/g, fill), ...rest];
  }
  return `${args.map(text).join(" ")}\n`.toWellFormed();
}

const log = (...args) => native.print(format(args), false);
const error = (...args) => native.print(format(args), true);
const [counts, starts] = [new Map(), new Map()];

exports.show = show;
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
  table: (rows) => (Array.isArray(rows) ? rows.forEach((row) => log(row)) : log(rows)),
  assert: (holds, ...args) => void (holds || error("Assertion failed", ...args)),
  count: (label = "default") => log(`${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`),
  time: (label = "default") => void starts.set(label, performance.now()),
  timeEnd: (label = "default") => log(`${label}: ${(performance.now() - starts.get(label)).toFixed(3)}ms`),
};
