// `URLSearchParams`.
import { wellFormed } from "../src/bytes.js";
import { TextDecoder } from "./text.js";

const quote = (text) =>
  encodeURIComponent(text)
    .replace(/[!'()~]/g, escape)
    .replaceAll("%20", "+");

function decodeRun(run) {
  const bytes = Uint8Array.from(run.slice(1).split("%"), (hex) => parseInt(String(hex), 16));
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
}

const unquote = (text) => text.replaceAll("+", " ").replace(/(?:%[\da-f]{2})+/gi, decodeRun);

function toPair(field) {
  const [name, ...value] = field.split("=");
  return [unquote(name), unquote(value.join("="))];
}

export class URLSearchParams {
  #pairs;

  /** @param {any} init */
  constructor(init = "") {
    if (typeof init === "string") init = init.replace(/^\?/, "").split("&").filter(Boolean).map(toPair);
    this.#pairs = (Symbol.iterator in init ? [...init] : Object.entries(init)).map((pair) => pair.map(wellFormed));
  }

  append(name, value) {
    this.#pairs.push([wellFormed(name), wellFormed(value)]);
  }

  set(name, value) {
    const first = this.#pairs.findIndex(([own]) => own === name);
    this.delete(name);
    this.#pairs.splice(first < 0 ? this.#pairs.length : first, 0, [wellFormed(name), wellFormed(value)]);
  }

  delete(name) {
    this.#pairs = this.#pairs.filter(([own]) => own !== name);
  }

  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  getAll(name) {
    return this.#pairs.filter(([own]) => own === name).map(([, value]) => value);
  }

  has(name) {
    return this.get(name) !== null;
  }

  [Symbol.iterator]() {
    return this.#pairs.map((pair) => [...pair]).values();
  }

  toString() {
    return this.#pairs.map((pair) => pair.map(quote).join("=")).join("&");
  }
}
