// `URL` and `URLSearchParams`.
const { TextDecoder } = require("text");
const whole = (text) => `${text}`.toWellFormed();
const hex = (c) => `%${c.charCodeAt(0).toString(16).toUpperCase()}`;
const quote = (text) => encodeURIComponent(text).replace(/[!'()~]/g, hex).replaceAll("%20", "+");
const decodeRun = (run) => new TextDecoder().decode(run.match(/\w\w/g).map((byte) => parseInt(byte, 16)));
const unquote = (text) => text.replaceAll("+", " ").replace(/(%[\da-f]{2})+/gi, decodeRun);

function readQuery(query) {
  const fields = whole(query).replace(/^\?/, "").split("&").filter(Boolean);
  return fields.map((field) => /^([^=]*)=?(.*)$/s.exec(field).slice(1).map(unquote));
}

// For the parameters of a URL, where they keep their pairs: in that URL.
const stores = new WeakMap();

class URLSearchParams {
  constructor(init = "") {
    const given = typeof init === "object" && init !== null ? (init[Symbol.iterator] ? [...init] : Object.entries(init)) : readQuery(init);
    stores.set(this, { pairs: given.map(([name, value]) => [whole(name), whole(value)]) });
  }

  get #pairs() {
    return stores.get(this).pairs;
  }
  set #pairs(pairs) {
    stores.get(this).pairs = pairs;
  }
  get size() {
    return this.#pairs.length;
  }

  append(name, value) {
    this.#pairs = [...this.#pairs, [whole(name), whole(value)]];
  }
  delete(name, value) {
    this.#pairs = this.#pairs.filter((pair) => pair[0] !== whole(name) || (value !== undefined && pair[1] !== whole(value)));
  }
  set(name, value) {
    const first = this.#pairs.findIndex(([own]) => own === whole(name));
    const others = this.#pairs.filter(([own]) => own !== whole(name));
    this.#pairs = others.toSpliced(first < 0 ? others.length : first, 0, [whole(name), whole(value)]);
  }
  sort() {
    this.#pairs = this.#pairs.toSorted(([a], [b]) => (a > b) - (a < b));
  }

  getAll(name) {
    return this.#pairs.filter(([own]) => own === whole(name)).map(([, value]) => value);
  }
  get(name) {
    return this.getAll(name)[0] ?? null;
  }
  has(name, value) {
    return this.getAll(name).some((own) => value === undefined || own === whole(value));
  }
  entries() {
    return this.#pairs.map((pair) => [...pair]).values();
  }
  keys() {
    return this.entries().map(([name]) => name);
  }
  values() {
    return this.entries().map(([, value]) => value);
  }
  forEach(visit, self) {
    this.entries().forEach(([name, value]) => visit.call(self, value, name, this));
  }
  [Symbol.iterator]() {
    return this.entries();
  }
  toString() {
    return this.#pairs.map((pair) => pair.map(quote).join("=")).join("&");
  }
  toJSON() {
    return this.toString();
  }
}

const parts = (text, base) => native.url(whole(text), base === undefined ? base : whole(base), undefined, "");

class URL {
  #parts;
  #params = new URLSearchParams();

  constructor(text, base) {
    this.#parts = parts(text, base);
    if (!this.#parts) throw new TypeError(`Invalid URL: ${text}`);
    const get = () => readQuery(this.search);
    const set = (pairs) => (this.search = new URLSearchParams(pairs));
    stores.set(this.#params, Object.defineProperty({}, "pairs", { get, set }));
  }

  static {
    for (const part of "href origin protocol username password host hostname port pathname search hash".split(" ")) {
      Object.defineProperty(this.prototype, part, {
        get() {
          return this.#parts[part];
        },
        set(value) {
          this.#parts = part === "href" ? new URL(value).#parts : native.url(this.href, undefined, part, whole(value));
        },
      });
    }
  }

  static canParse = (text, base) => parts(text, base) !== undefined;
  static parse = (text, base) => (URL.canParse(text, base) ? new URL(text, base) : null);

  get searchParams() {
    return this.#params;
  }
  toString() {
    return this.href;
  }
  toJSON() {
    return this.href;
  }
}

Object.assign(exports, { URL, URLSearchParams });
