// JSON in which each value passes exactly, or is refused with its path.
// Node 20 has neither `JSON.rawJSON` nor a number's source text in a reviver.
import { ExactNumber, isInSafeRange, isPlainNumber, largeNumberText, mayBeRounded, readNumber } from "./number.js";

/** Finds each number that is long or has an exponent, and at times a piece of a string. A double holds all others. */
const DOUBTFUL_NUMBER = /[:,[]\s*-?(?:\d[\d.]{15,}(?:[eE][+-]?\d+)?|[\d.]+[eE][+-]?\d+)/g;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/g;

const PRIMITIVE_WRAPPERS = [Number, String, Boolean, BigInt];

/** Whether `JSON.parse` reads all the numbers in `text` as `readNumber` would. */
function hasOnlyPlainNumbers(text) {
  // A match starts with the punctuation before the number. The bracket is that for a number that is the whole text.
  const matches = `[${text}`.match(DOUBTFUL_NUMBER) ?? [];
  return matches.every((match) => isPlainNumber(match.slice(1).trimStart()));
}

function parse(text) {
  if (hasOnlyPlainNumbers(text)) return JSON.parse(text);
  // Every number is replaced by its index in `numbers`, so no marker is needed that a string could imitate.
  const numbers = [];
  const indexed = text.replace(STRING_OR_NUMBER, (token) => {
    if (token[0] === '"') return token;
    numbers.push(readNumber(token));
    // The spaces keep two indices apart where the text is not valid JSON, as in `01`.
    return ` ${numbers.length - 1} `;
  });
  return JSON.parse(indexed, (_, value) => (typeof value === "number" ? numbers[value] : value));
}

function formatPathStep(step) {
  if (typeof step === "number") return `[${step}]`;
  return /^[A-Za-z_$][\w$]*$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`;
}

/** Writes one value. */
class Writer {
  /** The arrays and objects that contain the value which is being written. */
  parents = [];
  /** For each of `parents`, the index or key within it. */
  steps = [];

  /** `name` begins the path in an error. More is refused when `isInput`, since whoever gets an input acts on it. */
  constructor(name, { isInput }) {
    this.name = name;
    this.isInput = isInput;
  }

  refusal(problem) {
    const path = this.steps.slice(0, this.parents.length).map(formatPathStep).join("");
    return new TypeError(`\`${this.name}${path}\` ${problem}`);
  }

  /** Gives nothing for `undefined`. */
  write(value) {
    if (typeof value === "object" && typeof value?.toJSON === "function") {
      if (value instanceof ExactNumber) return value.text;
      if (value instanceof Date && Number.isNaN(value.getTime())) throw this.refusal("is an invalid Date");
      value = value.toJSON();
    }
    switch (typeof value) {
      case "string":
        return this.writeString(value);
      case "number":
        return isInSafeRange(value) ? `${value}` : this.writeLargeNumber(value);
      case "bigint":
      case "boolean":
        return `${value}`;
      case "object":
        return value === null ? "null" : this.writeObject(value);
      case "undefined":
        return undefined;
      default:
        throw this.refusal(`is a ${typeof value}, which cannot be JSON`);
    }
  }

  writeString(text) {
    if (!text.isWellFormed()) {
      const advice = "cut text between characters, or use .toWellFormed()";
      throw this.refusal(`has half of a character (a lone surrogate): ${advice}`);
    }
    return JSON.stringify(text);
  }

  writeLargeNumber(number) {
    if (!Number.isFinite(number)) throw this.refusal(`is ${number}, which JSON does not have`);
    if (this.isInput && mayBeRounded(number)) {
      const advice = "write an integer as a BigInt, such as 20000000000000000001n, and a float as new ExactNumber(x)";
      throw this.refusal(`is ${number}, an integer beyond 2^53 that JavaScript may have rounded: ${advice}`);
    }
    return largeNumberText(number);
  }

  writeObject(object) {
    if (this.parents.includes(object)) throw this.refusal("contains itself, so it cannot be JSON");
    if (typeof object.then === "function") throw this.refusal("is a promise, which cannot be JSON: await it");
    if (Array.isArray(object)) return this.writeItems(object);
    const isPlainObject = object.constructor === Object && !object.next;
    if (isPlainObject) return this.writeMembers(object, Object.entries(object));
    return this.writeInstance(object);
  }

  /** Writes an object that is neither an array nor a plain object. */
  writeInstance(object) {
    if (object instanceof ExactNumber) return object.text;
    if (PRIMITIVE_WRAPPERS.some((Wrapper) => object instanceof Wrapper)) return this.write(object.valueOf());
    if (object instanceof Map) return this.writeMembers(object, this.entriesOfMap(object));
    if (object instanceof Error) {
      return this.writeMembers(object, Object.entries({ ...object, name: object.name, message: object.message }));
    }
    const isTypedArray = ArrayBuffer.isView(object) && Symbol.iterator in object;
    if (object instanceof Set || isTypedArray) return this.writeItems(object);

    const entries = Object.entries(object);
    const hidesContents = object instanceof RegExp || Symbol.toStringTag in object || Symbol.iterator in object;
    if (hidesContents && entries.length === 0) {
      const kind = object[Symbol.toStringTag] ?? object.constructor?.name;
      throw this.refusal(`is a ${kind}, whose contents cannot be JSON`);
    }
    return this.writeMembers(object, entries);
  }

  entriesOfMap(map) {
    const entries = new Map();
    for (const [key, item] of map) {
      const name = String(key);
      if (typeof key === "object" && name.includes("[object ")) {
        throw this.refusal("is a Map with an object for a key, and JSON's keys are text");
      }
      if (entries.has(name)) throw this.refusal(`is a Map with two keys that are both ${JSON.stringify(name)} as text`);
      entries.set(name, item);
    }
    return entries;
  }

  writeItems(items) {
    const depth = this.parents.length;
    this.parents.push(items);
    const parts = [];
    for (const item of items) {
      this.steps[depth] = parts.length;
      const text = this.write(item);
      if (text === undefined && this.isInput) {
        throw this.refusal("is undefined, which JSON does not have: use null, or leave it out");
      }
      parts.push(text ?? "null");
    }
    this.parents.pop();
    return `[${parts.join(",")}]`;
  }

  writeMembers(object, entries) {
    const depth = this.parents.length;
    this.parents.push(object);
    const parts = [];
    for (const [key, item] of entries) {
      this.steps[depth] = key;
      const text = this.write(item);
      if (text !== undefined) parts.push(`${this.writeString(key)}:${text}`);
    }
    this.parents.pop();
    return `{${parts.join(",")}}`;
  }
}

/** Writes what a plugin gives or stores, which an error calls `name`. */
export function stringifyOutput(value, name) {
  return new Writer(name, { isInput: false }).write(value) ?? "null";
}

/** Writes a tool's arguments, a chain's steps or a request's body, which an error calls `name`. */
export function stringifyInput(value, name) {
  return new Writer(name, { isInput: true }).write(value) ?? "null";
}

/** @type {typeof import("../index.js").json} */
export const json = { parse, stringify: (value) => stringifyOutput(value, "value") };
