// Reduces a source map to the little that a component needs in order to name the author's lines.

/** @typedef {import("../component/locations.js").LocationTable} LocationTable */

const BASE64_DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const BITS_PER_DIGIT = 5;
const VALUE_MASK = 0b011111;
const CONTINUATION_BIT = 0b100000;

/** Base64 VLQ: five bits a digit, the sixth says that more follow, and a number's lowest bit is its sign. */
function decodeVlq(segment) {
  const numbers = [];
  let bits = 0;
  let shift = 0;
  for (const character of segment) {
    const digit = BASE64_DIGITS.indexOf(character);
    bits |= (digit & VALUE_MASK) << shift;
    shift += BITS_PER_DIGIT;
    if (digit & CONTINUATION_BIT) continue;
    const isNegative = (bits & 1) === 1;
    const magnitude = bits >>> 1;
    numbers.push(isNegative ? -magnitude : magnitude);
    bits = 0;
    shift = 0;
  }
  return numbers;
}

/** @returns {LocationTable} */
export function toLocationTable({ sources, mappings }, isAuthorFile) {
  const authorFiles = sources.map((file) => (isAuthorFile(file) ? file : undefined));
  /** @type {LocationTable} */
  const table = [];
  let sourceIndex = 0;
  let sourceLine = 0;
  let previousLocation;
  for (const [line, segments] of mappings.split(";").entries()) {
    let column = 0;
    for (const segment of segments.split(",").filter(Boolean)) {
      const [columnDelta, sourceDelta = 0, lineDelta = 0] = decodeVlq(segment);
      column += columnDelta;
      sourceIndex += sourceDelta;
      sourceLine += lineDelta;
      // A source map counts lines and columns from 0, and the engine from 1.
      const file = authorFiles[sourceIndex];
      const location = file ? `${file}:${sourceLine + 1}` : undefined;
      if (location === previousLocation) continue;
      previousLocation = location;
      table.push(location ? [line + 1, column + 1, location] : [line + 1, column + 1]);
    }
  }
  return table;
}
