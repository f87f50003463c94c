// JSON in which every number keeps its digits, and its display.
import { el } from "./dom.js";

/** A number that a double would write differently, such as 9007199254740993, stays raw JSON. */
export function parse(text) {
  return JSON.parse(text, (_, value, { source }) => (typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : value));
}

/** The nearest double to a number from `parse`, to compare or compute with. Raw JSON would throw there. */
export const toDouble = (number) => Number(JSON.isRawJSON(number) ? number.rawJSON : number);

export const pretty = (value) => JSON.stringify(value, null, 2);

export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);

/** Whether two values are the same JSON, whatever the order of their keys. */
export function same(a, b) {
  if (!isObject(a) || !isObject(b)) return JSON.stringify(a) === JSON.stringify(b);
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => Object.hasOwn(b, key) && same(a[key], b[key]));
}

// What draws nothing, reorders its neighbours, or passes for a plain space.
const HIDDEN = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;

const escape = (character) => character.split("").map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");

/** One line of someone else's text, with nothing in it that a person could not see. */
export const visible = (text) => text.replace(HIDDEN, escape);

// Past this many characters, an element for each token would stall the page.
const COLOURED = 100_000;
const TOKEN = /("(?:[^"\\]|\\.)*")(:)?|-?\d[\d.eE+-]*|true|false|null/g;

function markEscapes(string) {
  // Every escape is matched, so that the text `\\u202e` is not marked as the character.
  return string.split(/(\\u[\da-f]{4}|\\.)/).map((part) => (part.startsWith("\\u") ? el("mark", {}, part) : part));
}

/** Shows a value whole. The text is still JSON for that value, as the escapes are JSON's own. */
export function code(value) {
  const text = pretty(value).split("\n").map(visible).join("\n");
  const block = el("pre.code");
  let end = 0;
  for (const { 0: token, 1: string, 2: colon, index } of text.length > COLOURED ? [] : text.matchAll(TOKEN)) {
    const shown = string ? el(colon ? "span.key" : "span.string", {}, markEscapes(string)) : el("span.literal", {}, token);
    block.append(text.slice(end, index), shown);
    end = index + (string ?? token).length;
  }
  block.append(text.slice(end));
  return block;
}
