// Values to and from JSON, with integers exact to 64 bits. Node runs this too.
const { parse, stringify } = JSON;
// Stands before the digits of a large integer while it travels as a string.
const MARK = "\u0000\uf8ff#";

function plain(key, value) {
  const own = this[key];
  if (typeof own === "bigint") return own < -(2n ** 63n) || own >= 2n ** 64n ? `${own}` : MARK + own;
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  if (value instanceof Promise) throw new TypeError("a promise cannot be JSON: await it, or use `await Promise.all(…)` for several");
  if (value instanceof RegExp) return `${value}`;
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set || ArrayBuffer.isView(value) || (value.next && value[Symbol.iterator])) return Array.from(value);
  return value instanceof Error ? { name: value.name, message: value.message, ...value } : value;
}

exports.encode = (value) => {
  let text = stringify(value, plain) ?? "null";
  if (text.includes("\uf8ff#")) text = text.replace(/"\\u0000\uf8ff#(-?\d+)"/g, "$1");
  // Half of a surrogate pair is no character, and other parsers refuse it.
  if (text.includes("\\ud")) text = text.replace(/\\\\|(\\ud[89a-f]..)/g, (all, half) => (half ? "\ufffd" : all));
  return text;
};

exports.decode = (text) => {
  if (!/[-:,[]\d{16}|^\d{16}/.test(text)) return parse(text);
  const mark = (token) => (/^-?\d+$/.test(token) && !Number.isSafeInteger(+token) ? stringify(MARK + token) : token);
  const marked = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/gi, mark);
  const isMarked = (value) => typeof value === "string" && /^-?\d+$/.test(value.slice(MARK.length)) && value.startsWith(MARK);
  return parse(marked, (_, value) => (isMarked(value) ? BigInt(value.slice(MARK.length)) : value));
};
