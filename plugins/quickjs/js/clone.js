// `structuredClone`.
const { ExactNumber } = require("json");

function clone(value, copies) {
  if (typeof value === "function" || typeof value === "symbol") {
    throw new DOMException(`a ${typeof value} cannot be cloned`, "DataCloneError");
  }
  if (typeof value !== "object" || value === null || value instanceof ExactNumber) return value;
  if (copies.has(value)) return copies.get(value);

  const inner = (item) => clone(item, copies);
  const begin = (copy) => copies.set(value, copy).get(value);
  if (value instanceof Date || value instanceof RegExp) return begin(new value.constructor(value));
  if (value instanceof ArrayBuffer) return begin(value.slice(0));
  if (ArrayBuffer.isView(value)) {
    return begin(new value.constructor(inner(value.buffer), value.byteOffset, value.length ?? value.byteLength));
  }
  if (value instanceof Error) return begin(Object.assign(new Error(value.message), { name: value.name }));

  const copy = begin(value instanceof Map ? new Map() : value instanceof Set ? new Set() : Array.isArray(value) ? Array(value.length) : {});
  if (value instanceof Map) value.forEach((item, key) => copy.set(inner(key), inner(item)));
  if (value instanceof Set) value.forEach((item) => copy.add(inner(item)));
  for (const [key, item] of Object.entries(value)) {
    Object.defineProperty(copy, key, { value: inner(item), writable: true, enumerable: true, configurable: true });
  }
  return copy;
}

exports.structuredClone = (value) => clone(value, new Map());
