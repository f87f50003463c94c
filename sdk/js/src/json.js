// JSON with exact integers. Node 20 has neither `JSON.rawJSON` nor a number's source text in a reviver.

/** 2^53 has 16 digits. */
const LONG_NUMBER = /\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/g;

const toNumber = (token) => (Number.isSafeInteger(+token) || /[.eE]/.test(token) ? +token : BigInt(token));

function parse(text) {
  if (!LONG_NUMBER.test(text)) return JSON.parse(text);
  // Every number stands aside and leaves its index, so no marker is needed that a string could imitate.
  const numbers = [];
  const indexed = text.replace(STRING_OR_NUMBER, (token) =>
    token[0] === '"' ? token : ` ${numbers.push(toNumber(token)) - 1} `,
  );
  return JSON.parse(indexed, (_, value) => (typeof value === "number" ? numbers[value] : value));
}

/** Other parsers refuse half of a surrogate pair. */
const quote = (text) => JSON.stringify(text.toWellFormed());

function write(value, parents) {
  if (typeof value === "object" && typeof value?.toJSON === "function") value = value.toJSON();
  switch (typeof value) {
    case "string":
      return quote(value);
    case "bigint":
      return `${value}`;
    case "number":
      // Written as plain digits, a large float would pass for an exact integer.
      return Number.isInteger(value) && !Number.isSafeInteger(value) ? value.toExponential() : JSON.stringify(value);
    case "object":
      return value === null ? "null" : writeObject(value, parents);
    default:
      return JSON.stringify(value);
  }
}

function writeObject(value, parents) {
  if (parents.includes(value)) throw new TypeError("a value that contains itself cannot be written as JSON");
  if (typeof value.then === "function") throw new TypeError("a promise cannot be written as JSON: await it");
  parents.push(value);
  const isList = Array.isArray(value) || value instanceof Set || ArrayBuffer.isView(value);
  const parts = [];
  if (isList) {
    for (const item of /** @type {Iterable<unknown>} */ (value)) parts.push(write(item, parents) ?? "null");
  } else {
    for (const [key, item] of value instanceof Map ? value : Object.entries(value)) {
      const text = write(item, parents);
      if (text !== undefined) parts.push(`${quote(String(key))}:${text}`);
    }
  }
  parents.pop();
  return isList ? `[${parts.join(",")}]` : `{${parts.join(",")}}`;
}

/** @type {typeof import("../index.js").json} */
export const json = { parse, stringify: (value) => write(value, []) ?? "null" };
