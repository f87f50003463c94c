// `URL` and `URLSearchParams`. The engine (natives.rs) parses URLs, and this library only their queries.
const { TextDecoder } = require("text");

// Any value as a string that can cross to Rust, which half of a surrogate pair cannot.
const toWellFormed = (value) => `${value}`.toWellFormed();

function percentEncode(character) {
  return `%${character.charCodeAt(0).toString(16).toUpperCase()}`;
}

// Encodes a name or a value as `application/x-www-form-urlencoded`.
function formEncode(text) {
  return encodeURIComponent(text)
    .replace(/[!'()~]/g, percentEncode)
    .replaceAll("%20", "+");
}

// Decodes a run of escapes, such as `%C3%A9`.
function percentDecode(escapes) {
  const bytes = escapes.match(/\w\w/g).map((hex) => parseInt(hex, 16));
  return new TextDecoder().decode(bytes);
}

function formDecode(text) {
  return text.replaceAll("+", " ").replace(/(%[\da-f]{2})+/gi, percentDecode);
}

// Gives the `[name, value]` pairs of a query.
function parseQuery(query) {
  const fields = toWellFormed(query).replace(/^\?/, "").split("&").filter(Boolean);
  return fields.map((field) => {
    const [, name, value] = /^([^=]*)=?(.*)$/s.exec(field);
    return [formDecode(name), formDecode(value)];
  });
}

// The constructor of `URLSearchParams` takes a query, a list of pairs, or an object.
function toPairs(init) {
  if (typeof init !== "object" || init === null) return parseQuery(init);
  if (init[Symbol.iterator]) return [...init];
  return Object.entries(init);
}

// For each `URLSearchParams`, the object whose property `pairs` has its contents.
// For the `searchParams` of a URL, that property reads and writes the URL's query.
const pairStores = new WeakMap();

class URLSearchParams {
  constructor(init = "") {
    const pairs = toPairs(init).map(([name, value]) => [toWellFormed(name), toWellFormed(value)]);
    pairStores.set(this, { pairs });
  }

  get #pairs() {
    return pairStores.get(this).pairs;
  }

  set #pairs(pairs) {
    pairStores.get(this).pairs = pairs;
  }

  get size() {
    return this.#pairs.length;
  }

  append(name, value) {
    this.#pairs = [...this.#pairs, [toWellFormed(name), toWellFormed(value)]];
  }

  delete(name, value) {
    this.#pairs = this.#pairs.filter(([pairName, pairValue]) => {
      if (pairName !== toWellFormed(name)) return true;
      return value !== undefined && pairValue !== toWellFormed(value);
    });
  }

  set(name, value) {
    const firstIndex = this.#pairs.findIndex(([pairName]) => pairName === toWellFormed(name));
    const otherPairs = this.#pairs.filter(([pairName]) => pairName !== toWellFormed(name));
    const index = firstIndex < 0 ? otherPairs.length : firstIndex;
    this.#pairs = otherPairs.toSpliced(index, 0, [toWellFormed(name), toWellFormed(value)]);
  }

  sort() {
    this.#pairs = this.#pairs.toSorted(([leftName], [rightName]) => {
      if (leftName === rightName) return 0;
      return leftName < rightName ? -1 : 1;
    });
  }

  getAll(name) {
    return this.#pairs.filter(([pairName]) => pairName === toWellFormed(name)).map(([, value]) => value);
  }

  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  has(name, value) {
    return this.getAll(name).some((pairValue) => value === undefined || pairValue === toWellFormed(value));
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

  forEach(callback, thisArg) {
    this.entries().forEach(([name, value]) => callback.call(thisArg, value, name, this));
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  toString() {
    return this.#pairs.map((pair) => pair.map(formEncode).join("=")).join("&");
  }

  toJSON() {
    return this.toString();
  }
}

const URL_PARTS = "href origin protocol username password host hostname port pathname search hash".split(" ");

// Gives an object with each of `URL_PARTS`, or `undefined` if the URL is not valid.
function parseUrl(text, base) {
  return native.url(toWellFormed(text), base === undefined ? undefined : toWellFormed(base), undefined, "");
}

// Gives all the parts of the URL `href` once one of them has been set.
function withPart(href, part, value) {
  return native.url(href, undefined, part, toWellFormed(value));
}

// A store for `pairStores` that keeps its pairs in the query of `url`.
function createQueryStore(url) {
  return {
    get pairs() {
      return parseQuery(url.search);
    },
    set pairs(pairs) {
      url.search = new URLSearchParams(pairs);
    },
  };
}

class URL {
  #parts;
  #searchParams = new URLSearchParams();

  constructor(text, base) {
    this.#parts = parseUrl(text, base);
    if (!this.#parts) throw new TypeError(`Invalid URL: ${text}`);
    pairStores.set(this.#searchParams, createQueryStore(this));
  }

  static {
    for (const part of URL_PARTS) {
      Object.defineProperty(this.prototype, part, {
        get() {
          return this.#parts[part];
        },
        set(value) {
          if (part === "href") {
            this.#parts = new URL(value).#parts;
          } else {
            this.#parts = withPart(this.href, part, value);
          }
        },
      });
    }
  }

  static canParse = (text, base) => parseUrl(text, base) !== undefined;

  static parse = (text, base) => (URL.canParse(text, base) ? new URL(text, base) : null);

  get searchParams() {
    return this.#searchParams;
  }

  toString() {
    return this.href;
  }

  toJSON() {
    return this.href;
  }
}

exports.URL = URL;
exports.URLSearchParams = URLSearchParams;
