// Between JSON's numbers, which have any number of digits, and JavaScript's.

/** A double has at most this many significant digits. */
const MAX_DIGITS = 17;
/** A double holds every decimal of this many significant digits, within its range. */
const SAFE_DIGITS = 15;
/** JavaScript itself writes a number with an exponent from here on, so nobody takes it for a count or an ID. */
const FIRST_EXPONENTIAL = 1e21;
/** An exponent beyond this is not spelled out as a bigint, since a few bytes of JSON would fill the memory. */
const MAX_POWER = 10_000;
const NUMBER = /^-?(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;

/** The floats beyond 2^53 that were read during this call, each with its text. A plugin may pass them on. */
const receivedFloats = new Map();

export const forgetReceivedFloats = () => receivedFloats.clear();

export class ExactNumber {
  /** @param {string | number | bigint} digits */
  constructor(digits) {
    this.text = `${digits}`;
    if (!NUMBER.test(this.text)) {
      throw new TypeError(`an ExactNumber needs a number as JSON spells it, not ${JSON.stringify(this.text)}`);
    }
    Object.freeze(this);
  }

  toString() {
    return this.text;
  }

  toNumber() {
    return Number(this.text);
  }

  toJSON() {
    throw new TypeError(`JSON.stringify cannot write the ExactNumber ${this.text}: use the SDK's json.stringify`);
  }

  [Symbol.toPrimitive](hint) {
    if (hint === "string") return this.text;
    const advice = "round it with .toNumber(), or take its digits with String(…)";
    throw new TypeError(`${this.text} is an ExactNumber, which a JavaScript number cannot hold: ${advice}`);
  }
}

/** The significant digits of a number's text, and the power of ten of the first of them. */
function toScientific(text) {
  const [, whole, fraction = "", exponent = "0"] = /** @type {RegExpExecArray} */ (NUMBER.exec(text));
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

/** Whether `number`, the double that is nearest to `text`, loses nothing of it. */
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

/** Whether `number` is within 2^53, where every integer has a double of its own. NaN is not. */
export const isInSafeRange = (number) => Math.abs(number) <= Number.MAX_SAFE_INTEGER;

/** Whether `JSON.parse` would read `token` as `readNumber` does, or would not take it for a number at all. */
export function isPlainNumber(token) {
  if (!NUMBER.test(token)) return true;
  const number = Number(token);
  return isInSafeRange(number) && isLossless(number, token);
}

/** A JSON number as a `number` if that loses nothing, and otherwise as a `bigint` or an `ExactNumber`. */
export function readNumber(token) {
  const number = Number(token);
  const isIntegerLiteral = !/[.eE]/.test(token);
  if (isIntegerLiteral) return isInSafeRange(number) ? number : BigInt(token);
  if (!isLossless(number, token)) return new ExactNumber(token);
  if (!isInSafeRange(number)) receivedFloats.set(number, token);
  return number;
}

/** The text of a number beyond 2^53. As plain digits, it would pass for an exact integer. */
export const largeNumberText = (number) => receivedFloats.get(number) ?? number.toExponential();

/** Whether a number beyond 2^53 may be what JavaScript has left of an integer with other digits. */
export function mayBeRounded(number) {
  if (receivedFloats.has(number)) return false;
  return Math.abs(number) < FIRST_EXPONENTIAL || toScientific(number.toExponential()).digits.length > SAFE_DIGITS;
}

/** The integer that a value from `readNumber` spells, if it is one. `BigInt(1e30)` would have other digits. */
export function toBigInt(value) {
  if (Number.isSafeInteger(value)) return BigInt(value);
  if (!Number.isInteger(value) && !(value instanceof ExactNumber)) return undefined;
  const text = value instanceof ExactNumber ? value.text : largeNumberText(value);
  const { digits, power } = toScientific(text);
  const hasFraction = power < digits.length - 1;
  if (hasFraction || power > MAX_POWER) return undefined;
  const magnitude = BigInt(digits.padEnd(power + 1, "0"));
  return text.startsWith("-") ? -magnitude : magnitude;
}

/** Whether a value from `readNumber` has more digits than a double holds. */
export function exceedsDouble(value) {
  if (typeof value === "bigint") return !isLossless(Number(value), `${value}`);
  return value instanceof ExactNumber;
}

/** The `number` that a `bigint` is, if a double holds it. */
export function toDouble(value) {
  if (typeof value !== "bigint" || exceedsDouble(value)) return undefined;
  return Number(value);
}
