// Reduces a source map to the little that a component needs in order to name the author's lines.

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/** Base64 VLQ: five bits a digit, the sixth says that more follow, and a number's lowest bit is its sign. */
function decode(segment) {
  const numbers = [];
  let [bits, shift] = [0, 0];
  for (const character of segment) {
    const digit = DIGITS.indexOf(character);
    bits |= (digit & 31) << shift;
    shift += 5;
    if (digit & 32) continue;
    numbers.push(bits & 1 ? -(bits >>> 1) : bits >>> 1);
    [bits, shift] = [0, 0];
  }
  return numbers;
}

/** @returns {import("../component/places.js").PlaceTable} */
export function toPlaceTable({ sources, mappings }, isAuthors) {
  const files = sources.map((file) => (isAuthors(file) ? file : undefined));
  /** @type {import("../component/places.js").PlaceTable} */
  const table = [];
  let [source, sourceLine] = [0, 0];
  mappings.split(";").forEach((segments, line) => {
    let column = 0;
    for (const segment of segments.split(",").filter(Boolean)) {
      const [columnStep, sourceStep = 0, lineStep = 0] = decode(segment);
      column += columnStep;
      source += sourceStep;
      sourceLine += lineStep;
      const place = files[source] && `${files[source]}:${sourceLine + 1}`;
      if (place === table.at(-1)?.[2]) continue;
      // The engine counts lines and columns from 1.
      table.push(place ? [line + 1, column + 1, place] : [line + 1, column + 1]);
    }
  });
  return table;
}
