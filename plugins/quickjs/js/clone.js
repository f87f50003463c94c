// `structuredClone`.
const { ExactNumber } = require("json");

// Copies an object whose properties are not cloned one by one. Gives `undefined` for any other object.
function copyBuiltIn(value, copies) {
  if (value instanceof Date || value instanceof RegExp) return new value.constructor(value);
  if (value instanceof ArrayBuffer) return value.slice(0);
  if (ArrayBuffer.isView(value)) {
    const buffer = clone(value.buffer, copies);
    // A DataView has no `length`.
    return new value.constructor(buffer, value.byteOffset, value.length ?? value.byteLength);
  }
  if (value instanceof Error) {
    const error = new Error(value.message);
    error.name = value.name;
    return error;
  }
  return undefined;
}

function createEmptyLike(value) {
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  if (Array.isArray(value)) return Array(value.length);
  return {};
}

// `copies` has the copy of each object that has been met, so that shared and circular references stay so.
function clone(value, copies) {
  if (typeof value === "function" || typeof value === "symbol") {
    throw new DOMException(`a ${typeof value} cannot be cloned`, "DataCloneError");
  }
  if (typeof value !== "object" || value === null || value instanceof ExactNumber) return value;
  if (copies.has(value)) return copies.get(value);

  const builtInCopy = copyBuiltIn(value, copies);
  if (builtInCopy !== undefined) {
    copies.set(value, builtInCopy);
    return builtInCopy;
  }

  const copy = createEmptyLike(value);
  copies.set(value, copy);
  if (value instanceof Map) value.forEach((item, key) => copy.set(clone(key, copies), clone(item, copies)));
  if (value instanceof Set) value.forEach((item) => copy.add(clone(item, copies)));
  for (const [key, item] of Object.entries(value)) {
    // Assigning to the key `__proto__` would set the copy's prototype.
    const property = { value: clone(item, copies), writable: true, enumerable: true, configurable: true };
    Object.defineProperty(copy, key, property);
  }
  return copy;
}

exports.structuredClone = (value) => clone(value, new Map());
