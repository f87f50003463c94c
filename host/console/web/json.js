// JSON in which every number keeps its digits, and its display.
import { el } from "./dom.js";

// The characters that draw nothing, reorder their neighbours, or pass for a plain space.
const INVISIBLE = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;
// Past this many characters, an element for each token would stall the page.
const MAX_HIGHLIGHTED_LENGTH = 100_000;
// Captures a string, and the colon that follows it if it is a key.
const TOKEN = /("(?:[^"\\]|\\.)*")(:)?|-?\d[\d.eE+-]*|true|false|null/g;

/** A number that a double would write differently, such as 9007199254740993, stays raw JSON. */
export function parseExactly(text) {
  return JSON.parse(text, (_, value, { source }) => {
    if (typeof value === "number" && String(value) !== source) return JSON.rawJSON(source);
    return value;
  });
}

/** The nearest double to a number from `parseExactly`, to compare or compute with. Raw JSON would throw there. */
export function toDouble(number) {
  return Number(JSON.isRawJSON(number) ? number.rawJSON : number);
}

export function prettyPrint(value) {
  return JSON.stringify(value, null, 2);
}

export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);
}

/** Whether two values are the same JSON, whatever the order of their keys. */
export function isSameJson(left, right) {
  if (!isObject(left) || !isObject(right)) return JSON.stringify(left) === JSON.stringify(right);
  const keys = Object.keys(left);
  if (keys.length !== Object.keys(right).length) return false;
  return keys.every((key) => Object.hasOwn(right, key) && isSameJson(left[key], right[key]));
}

function toUnicodeEscapes(character) {
  const codeUnits = character.split("");
  return codeUnits.map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");
}

/** One line of someone else's text, with nothing in it that a person could not see. */
export function escapeInvisible(text) {
  return text.replace(INVISIBLE, toUnicodeEscapes);
}

function markUnicodeEscapes(string) {
  // Every escape is matched, so that the text `\\u202e` is not marked as the character.
  const parts = string.split(/(\\u[\da-f]{4}|\\.)/);
  return parts.map((part) => (part.startsWith("\\u") ? el("mark", {}, part) : part));
}

function appendHighlighted(block, text) {
  let end = 0;
  for (const match of text.matchAll(TOKEN)) {
    const [token, string, colon] = match;
    block.append(text.slice(end, match.index));
    if (string) {
      block.append(el(colon ? "span.key" : "span.string", {}, markUnicodeEscapes(string)));
      end = match.index + string.length;
    } else {
      block.append(el("span.literal", {}, token));
      end = match.index + token.length;
    }
  }
  block.append(text.slice(end));
}

/** Shows a value whole. The text is still JSON for that value, as the escapes are JSON's own. */
export function jsonBlock(value) {
  const text = prettyPrint(value).split("\n").map(escapeInvisible).join("\n");
  const block = el("pre.code");
  if (text.length > MAX_HIGHLIGHTED_LENGTH) {
    block.append(text);
  } else {
    appendHighlighted(block, text);
  }
  return block;
}
