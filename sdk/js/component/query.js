// `URLSearchParams`.
import { wellFormed } from "../src/bytes.js";
import { TextDecoder } from "./text.js";

/** Encodes a name or a value as `application/x-www-form-urlencoded`. */
function formEncode(text) {
  return encodeURIComponent(text)
    .replace(/[!'()~]/g, escape)
    .replaceAll("%20", "+");
}

/** Decodes a run of escapes, such as `%C3%A9`. */
function percentDecode(escapes) {
  const bytes = Uint8Array.from(escapes.slice(1).split("%"), (hex) => parseInt(String(hex), 16));
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
}

function formDecode(text) {
  return text.replaceAll("+", " ").replace(/(?:%[\da-f]{2})+/gi, percentDecode);
}

function parseQuery(query) {
  const fields = query.replace(/^\?/, "").split("&").filter(Boolean);
  return fields.map((field) => {
    const [name, ...valueParts] = field.split("=");
    return [formDecode(name), formDecode(valueParts.join("="))];
  });
}

/** The constructor of `URLSearchParams` takes a query, a list of pairs, or an object. */
function toPairs(init) {
  if (typeof init === "string") return parseQuery(init);
  if (Symbol.iterator in init) return [...init];
  return Object.entries(init);
}

export class URLSearchParams {
  #pairs;

  /** @param {any} init */
  constructor(init = "") {
    this.#pairs = toPairs(init).map((pair) => pair.map(wellFormed));
  }

  append(name, value) {
    this.#pairs.push([wellFormed(name), wellFormed(value)]);
  }

  set(name, value) {
    const firstIndex = this.#pairs.findIndex(([pairName]) => pairName === name);
    this.delete(name);
    const index = firstIndex < 0 ? this.#pairs.length : firstIndex;
    this.#pairs.splice(index, 0, [wellFormed(name), wellFormed(value)]);
  }

  delete(name) {
    this.#pairs = this.#pairs.filter(([pairName]) => pairName !== name);
  }

  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  getAll(name) {
    return this.#pairs.filter(([pairName]) => pairName === name).map(([, value]) => value);
  }

  has(name) {
    return this.get(name) !== null;
  }

  [Symbol.iterator]() {
    return this.#pairs.map((pair) => [...pair]).values();
  }

  toString() {
    return this.#pairs.map((pair) => pair.map(formEncode).join("=")).join("&");
  }
}
