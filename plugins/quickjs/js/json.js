// Values to and from JSON. Each value passes exactly, or is refused with its path. Node runs this file too.
// The JavaScript SDK has the same rules, in sdk/js/src/json.js and sdk/js/src/number.js.
const { parse, stringify, rawJSON } = JSON;
const { MAX_SAFE_INTEGER } = Number;

// ---- Numbers ----

// A double has at most this many significant digits.
const MAX_DIGITS = 17;
// A double holds every decimal of this many significant digits, within its range.
const SAFE_DIGITS = 15;
// JavaScript itself writes a number with an exponent from here on, so nobody takes it for a count or an ID.
const FIRST_EXPONENTIAL = 1e21;
const NUMBER = /^-?(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;

// The floats beyond 2^53 that tools have given, each with its text. A script may pass them on.
const receivedFloats = new Map();
// What JavaScript made of the integers in the script's source that it had to round.
const roundedLiterals = new Set();

// A number that a double cannot hold. It keeps its digits, and takes part in no arithmetic.
class ExactNumber {
  constructor(digits) {
    const text = `${digits}`;
    if (!NUMBER.test(text)) {
      throw new TypeError(`an ExactNumber needs a number as JSON spells it, not ${stringify(text)}`);
    }
    // Node's `structuredClone` refuses an object that has a function. It would copy any other as a plain object.
    this.toString = () => text;
    Object.freeze(this);
  }

  toNumber() {
    return Number(this.toString());
  }

  toJSON() {
    // Before version 21, Node can keep the digits only in a string.
    return rawJSON ? rawJSON(this.toString()) : this.toString();
  }

  [Symbol.toPrimitive](hint) {
    if (hint === "string") return this.toString();
    const advice = "round it with .toNumber(), or take its digits with String(…)";
    throw new TypeError(`${this} is an ExactNumber, which a JavaScript number cannot hold: ${advice}`);
  }

  [Symbol.for("nodejs.util.inspect.custom")]() {
    return this.toString();
  }
}
exports.ExactNumber = ExactNumber;

// The significant digits of a number's text, and the power of ten of the first of them.
function toScientific(text) {
  const [, whole, fraction = "", exponent = "0"] = NUMBER.exec(text);
  const digits = whole + fraction;
  const start = digits.search(/[1-9]/);
  if (start < 0) return { digits: "", power: 0 };
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return { digits: digits.slice(start, end), power: Number(exponent) + whole.length - start - 1 };
}

function isSameScientific(left, right) {
  return left.digits === right.digits && left.power === right.power;
}

// Whether `number`, the double that is nearest to `text`, loses nothing of it.
function isLossless(number, text) {
  if (!Number.isFinite(number)) return false;
  const shortest = `${number}`;
  if (shortest === text) return true;
  const written = toScientific(text);
  if (isSameScientific(written, toScientific(shortest))) return true;
  // A double may be written with more digits than it needs, as 0.1 is in 0.10000000000000001.
  if (written.digits.length > MAX_DIGITS) return false;
  return isSameScientific(written, toScientific(number.toExponential(written.digits.length - 1)));
}

// Whether `number` is within 2^53, where every integer has a double of its own. NaN is not.
// `isPlainData` and `replacer` run for every value, so they have this test inline.
const isInSafeRange = (number) => number >= -MAX_SAFE_INTEGER && number <= MAX_SAFE_INTEGER;

// Takes note of the integers in a script that JavaScript rounds as it reads them, so that none of them leaves it.
exports.noteLiterals = (source) => {
  const longIntegers = source.match(/(?<![\w$.])[1-9][\d_]{15,}(?![\w$.])/g) ?? [];
  for (const literal of longIntegers) {
    const digits = literal.replaceAll("_", "");
    const number = Number(digits);
    if (Number.isFinite(number) && BigInt(number) !== BigInt(digits)) roundedLiterals.add(number);
  }
};

// ---- Reading ----

// Finds each number that is long or has an exponent, and at times a piece of a string. A double holds all others.
const DOUBTFUL_NUMBER = /[:,[]\s*-?(?:\d[\d.]{15,}(?:[eE][+-]?\d+)?|[\d.]+[eE][+-]?\d+)/g;
// A quicker search, which finds whatever `DOUBTFUL_NUMBER` does and more.
const LONG_RUN_OR_EXPONENT = /\d(?:[eE]|[\d.]{15})/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

// Whether `JSON.parse` reads all the numbers in `text` as `readNumber` would.
function hasOnlyPlainNumbers(text) {
  if (!LONG_RUN_OR_EXPONENT.test(text)) return true;
  // The bracket lets the pattern find a number that is the whole text.
  const doubtful = `[${text}`.match(DOUBTFUL_NUMBER);
  if (doubtful === null) return true;
  for (const found of doubtful) {
    const token = found.slice(1).trimStart();
    const number = +token;
    if (isInSafeRange(number) && `${number}` === token) continue;
    // What is not a number is a piece of a string.
    if (!NUMBER.test(token)) continue;
    if (!isInSafeRange(number) || !isLossless(number, token)) return false;
  }
  return true;
}

// A JSON number as a `number` if that loses nothing, and otherwise as a `bigint` or an `ExactNumber`.
function readNumber(token) {
  const number = +token;
  if (/[.eE]/.test(token)) {
    if (!isLossless(number, token)) return new ExactNumber(token);
    if (!isInSafeRange(number)) receivedFloats.set(number, token);
    return number;
  }
  if (isInSafeRange(number)) return number;
  try {
    return BigInt(token);
  } catch {
    // QuickJS has no BigInt beyond a million bits.
    return new ExactNumber(token);
  }
}

exports.decode = (text) => {
  if (hasOnlyPlainNumbers(text)) return parse(text);
  // Every number is replaced by its index in `numbers`, so no marker is needed that a string could imitate.
  const numbers = [];
  const indexed = text.replace(STRING_OR_NUMBER, (token) => {
    if (token[0] === '"') return token;
    numbers.push(readNumber(token));
    return numbers.length - 1;
  });
  return parse(indexed, (_, value) => (typeof value === "number" ? numbers[value] : value));
};

// ---- Writing ----

// Stands before a number's text while that travels as a string. No other string can have it, as it is a lone surrogate.
const NUMBER_MARK = "\ud800";
const MARKED_NUMBER = /"\\ud800([^"]*)"/g;
const HALF_A_CHARACTER = "half of a character (a lone surrogate): cut text between characters, or use .toWellFormed()";

const BIGINT_ADVICE = "write an integer as a BigInt, such as 20000000000000000001n, and a float as new ExactNumber(x)";

// Who gets the JSON: a tool, or the script's caller. More is refused for a tool, since a tool acts on what it gets.
const TO_TOOL = "tool";
const TO_CALLER = "caller";

// Why a value cannot be written, as the words that follow its path.
class Refusal {
  constructor(problem) {
    this.problem = problem;
  }
}

// The text of a number beyond 2^53. It has an exponent, since plain digits would pass for an exact integer.
function largeNumberText(number, recipient) {
  if (!Number.isFinite(number)) throw new Refusal(`is ${number}, which JSON does not have`);
  if (roundedLiterals.has(Math.abs(number))) {
    throw new Refusal(`is an integer that JavaScript has rounded to ${number}: ${BIGINT_ADVICE}`);
  }
  if (receivedFloats.has(number)) return receivedFloats.get(number);
  const text = number.toExponential();
  const isClearlyFloat = Math.abs(number) >= FIRST_EXPONENTIAL && toScientific(text).digits.length <= SAFE_DIGITS;
  if (recipient === TO_TOOL && !isClearlyFloat) {
    throw new Refusal(`is ${number}, an integer beyond 2^53 that JavaScript may have rounded: ${BIGINT_ADVICE}`);
  }
  return text;
}

function objectFromMap(map) {
  const object = Object.create(null);
  for (const [key, item] of map) {
    const name = String(key);
    if (typeof key === "object" && name.includes("[object ")) {
      throw new Refusal("is a Map with an object for a key, and JSON's keys are text");
    }
    if (name in object) throw new Refusal(`is a Map with two keys that are both ${stringify(name)} as text`);
    object[name] = item;
  }
  return object;
}

// What stands in JSON for an object that is neither an array nor a plain object.
function simplify(object) {
  const isBoxedPrimitive =
    object instanceof Number || object instanceof String || object instanceof Boolean || object instanceof BigInt;
  if (isBoxedPrimitive) return object.valueOf();
  if (object instanceof Promise) {
    throw new Refusal("is a promise, which cannot be JSON: await it, or use `await Promise.all(…)` for several");
  }
  if (object instanceof RegExp) return `${object}`;
  if (object instanceof Map) return objectFromMap(object);
  if (object instanceof Error) return { name: object.name, message: object.message, ...object };
  if (object instanceof ArrayBuffer) return Array.from(new Uint8Array(object));
  if (object instanceof DataView) {
    return Array.from(new Uint8Array(object.buffer, object.byteOffset, object.byteLength));
  }
  if (object instanceof Set || ArrayBuffer.isView(object)) return Array.from(object);
  const isIterator = object.next && object[Symbol.iterator];
  if (isIterator) return Array.from(object);

  // An object such as a WeakMap has contents but no keys, and would be written as `{}`.
  let kind = object[Symbol.toStringTag];
  if (object[Symbol.iterator]) kind ??= object.constructor?.name;
  if (kind && Object.keys(object).length === 0) throw new Refusal(`is a ${kind}, whose contents cannot be JSON`);
  return object;
}

function formatPathStep(holder, key) {
  if (Array.isArray(holder)) return `[${key}]`;
  return /^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${stringify(key)}]`;
}

// Deeper values are left to `writeChecked`, which also notices one that contains itself.
const MAX_PLAIN_DEPTH = 16;

// Whether `value` has only what `JSON.stringify` writes exactly, if its strings are well formed.
function isPlainData(value, depth) {
  if (typeof value === "string" || typeof value === "boolean" || value === null) return true;
  if (typeof value === "number") return value >= -MAX_SAFE_INTEGER && value <= MAX_SAFE_INTEGER;
  if (typeof value !== "object" || depth === MAX_PLAIN_DEPTH || value.toJSON !== undefined) return false;
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) {
      if (!isPlainData(value[index], depth + 1)) return false;
    }
    return true;
  }
  if (Object.getPrototypeOf(value) !== Object.prototype) return false;
  for (const key in value) {
    if (!isPlainData(value[key], depth + 1)) return false;
  }
  return true;
}

// `name` begins the path in an error.
function write(root, name, recipient) {
  if (isPlainData(root, 0)) {
    const text = stringify(root);
    // `JSON.stringify` writes a lone surrogate as an escape that begins with these characters.
    if (!text.includes("\\ud")) return text;
  }
  return writeChecked(root, name, recipient);
}

// Looks at each value as it is written, which takes several times as long.
function writeChecked(root, name, recipient) {
  // These three stacks have an entry for each array or object from the root down to the latest one:
  // the object that is written, the object that the script had, and its key in the one before.
  const holders = [];
  const originals = [];
  const keys = [];
  let hasMarks = false;

  // `JSON.stringify` does not say when it leaves an object, so the stacks are cut back when that shows.
  function popDownTo(holder) {
    const depth = holders.lastIndexOf(holder) + 1;
    holders.length = depth;
    originals.length = depth;
    keys.length = depth;
  }

  function markAsNumber(text) {
    hasMarks = true;
    return NUMBER_MARK + text;
  }

  // Gives what is written for `holder[key]`. The script had `original`, whose `toJSON`, if any, gave `value`.
  function convert(holder, key, original, value) {
    if (typeof original === "bigint" || original instanceof ExactNumber) return markAsNumber(`${original}`);
    switch (typeof value) {
      case "string":
        if (!value.isWellFormed()) throw new Refusal(`has ${HALF_A_CHARACTER}`);
        return value;
      case "number":
        return isInSafeRange(value) ? value : markAsNumber(largeNumberText(value, recipient));
      case "bigint":
        return markAsNumber(`${value}`);
      case "undefined":
        if (recipient === TO_TOOL && Array.isArray(holder)) {
          throw new Refusal("is undefined, which JSON does not have: use null, or leave it out");
        }
        return value;
      case "function":
      case "symbol":
        throw new Refusal(`is a ${typeof value}, which cannot be JSON`);
    }
    if (value === null && original instanceof Date) throw new Refusal("is an invalid Date");
    if (value === null || typeof value === "boolean") return value;

    const isPlain = Array.isArray(value) || (value.constructor === Object && !value.next);
    const written = isPlain ? value : simplify(value);
    if (typeof written !== "object") return convert(holder, key, written, written);
    popDownTo(holder);
    if (originals.includes(original)) {
      throw new Refusal("contains itself (a circular reference), so it cannot be JSON");
    }
    holders.push(written);
    originals.push(original);
    keys.push(key);
    return written;
  }

  function replacer(key, value) {
    try {
      if (!key.isWellFormed()) throw new Refusal(`has a key with ${HALF_A_CHARACTER}`);
      // Most values are primitives that JSON has, and need no call of `convert`.
      const original = this[key];
      if (typeof original === "string" && original.isWellFormed()) return value;
      if (typeof original === "number" && original >= -MAX_SAFE_INTEGER && original <= MAX_SAFE_INTEGER) return value;
      if (typeof original === "boolean" || original === null) return value;
      return convert(this, key, original, value);
    } catch (thrown) {
      if (!(thrown instanceof Refusal)) throw thrown;
      popDownTo(this);
      keys.push(key);
      const steps = holders.map((holder, depth) => formatPathStep(holder, keys[depth + 1]));
      throw new TypeError(`\`${name}${steps.join("")}\` ${thrown.problem}`, { cause: thrown });
    }
  }

  const text = stringify(root, replacer) ?? "null";
  return hasMarks ? text.replace(MARKED_NUMBER, "$1") : text;
}

// Writes a script's value.
exports.encode = (value) => write(value, "value", TO_CALLER);

// Writes a tool's arguments or a chain's steps, which an error calls `name`.
exports.encodeInput = (input, name) => write(input, name, TO_TOOL);

// Writes the error of a tool call that a script did not catch.
// Gives `undefined` if the script has changed the error so that it cannot be JSON.
exports.encodeToolError = ({ code, message, tool_id, details }) => {
  try {
    return exports.encode({ code, message, tool_id, details: details ?? undefined });
  } catch {
    return undefined;
  }
};
