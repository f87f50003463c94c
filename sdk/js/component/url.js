// As much of `URL` as requests and zod's `z.url()` need. The host parses a URL again before it grants anything.
import { wellFormed } from "../src/bytes.js";
import { URLSearchParams } from "./query.js";

const DEFAULT_PORTS = { "http:": "80", "https:": "443", "ws:": "80", "wss:": "443", "ftp:": "21" };
const REFERENCE = /^([a-z][a-z\d+.-]*:)?(?:\/\/([^/?#]*))?([^?#]*)(\?[^#]*)?(#.*)?$/is;
const AUTHORITY = /^(?:([^:]*)(?::(.*))?@)?(\[[\da-f.]*:[\da-f:.]+\]|[^\s#%/:<>?@[\\\]^|]*)(?::(\d*))?$/i;

const UNSAFE_IN_PATH = /[^!-~]+|["<>`{}]/g;
const UNSAFE_IN_QUERY = /[^!-~]+|["'<>]/g;
const UNSAFE_IN_FRAGMENT = /[^!-~]+|["<>`]/g;

const quote = (text, unsafe) => text.replace(unsafe, (run) => (run === "'" ? "%27" : encodeURIComponent(run)));

function withoutDots(path) {
  const kept = [];
  for (const name of path
    .replace(/\/\.\.?$/, "$&/")
    .split("/")
    .slice(1)) {
    if (name === "..") kept.pop();
    else if (name !== ".") kept.push(name);
  }
  return `/${kept.join("/")}`;
}

/** The five parts of a URL, as RFC 3986 resolves them. */
function resolve(url, base) {
  const text = wellFormed(url)
    .trim()
    .replace(/[\t\n\r]/g, "");
  const [, scheme, authority, path, query, fragment] = /** @type {RegExpExecArray} */ (REFERENCE.exec(text));
  if (scheme || base === undefined) return { scheme, authority, path, query, fragment };
  const from = resolve(base);
  if (authority !== undefined) return { scheme: from.scheme, authority, path, query, fragment };
  if (path === "") return { ...from, query: query ?? from.query, fragment };
  const folder = from.path.slice(0, from.path.lastIndexOf("/") + 1) || "/";
  return { ...from, path: path.startsWith("/") ? path : folder + path, query, fragment };
}

export class URL {
  #hasAuthority;
  #query;
  #parsedQuery;

  constructor(url, base) {
    const { scheme, authority, path, query = "", fragment = "" } = resolve(url, base);
    const parts = AUTHORITY.exec(authority ?? "");
    if (!scheme || !parts) throw new TypeError("Invalid URL");
    const [, username = "", password = "", hostname, port] = parts;
    this.protocol = scheme.toLowerCase();
    const isWeb = this.protocol in DEFAULT_PORTS;
    if ((isWeb && !hostname) || +port > 65535) throw new TypeError("Invalid URL");

    this.username = username;
    this.password = password;
    this.hostname = isWeb ? hostname.toLowerCase() : hostname;
    this.port = !port || `${+port}` === DEFAULT_PORTS[this.protocol] ? "" : `${+port}`;
    this.host = this.hostname + (this.port && `:${this.port}`);
    this.origin = isWeb ? `${this.protocol}//${this.host}` : "null";
    this.pathname = isWeb || path.startsWith("/") ? quote(withoutDots(path), UNSAFE_IN_PATH) : path;
    this.hash = fragment.length > 1 ? quote(fragment, UNSAFE_IN_FRAGMENT) : "";
    this.searchParams = new URLSearchParams(query);
    this.#hasAuthority = authority !== undefined;
    this.#query = quote(query.slice(1), UNSAFE_IN_QUERY);
    this.#parsedQuery = `${this.searchParams}`;
    // The parts depend on each other, so setting one must fail and not be ignored.
    Object.freeze(this);
  }

  static canParse(url, base) {
    try {
      return Boolean(new URL(url, base));
    } catch {
      return false;
    }
  }

  /** The query keeps its spelling until `searchParams` is changed. */
  get search() {
    const current = `${this.searchParams}`;
    const query = current === this.#parsedQuery ? this.#query : current;
    return query && `?${query}`;
  }

  get href() {
    const user = this.username + (this.password && `:${this.password}`);
    const authority = this.#hasAuthority ? `//${user && `${user}@`}${this.host}` : "";
    return this.protocol + authority + this.pathname + this.search + this.hash;
  }

  toString() {
    return this.href;
  }

  toJSON() {
    return this.href;
  }
}
