// As much of `URL` as requests and zod's `z.url()` need. The host parses a URL again before it grants anything.
import { wellFormed } from "../src/bytes.js";
import { URLSearchParams } from "./query.js";

const DEFAULT_PORTS = { "http:": "80", "https:": "443", "ws:": "80", "wss:": "443", "ftp:": "21" };
const MAX_PORT = 65535;
/** Captures the scheme, the authority, the path, the query and the fragment. */
const REFERENCE = /^([a-z][a-z\d+.-]*:)?(?:\/\/([^/?#]*))?([^?#]*)(\?[^#]*)?(#.*)?$/is;
/** Captures the user name, the password, the host name and the port. */
const AUTHORITY = /^(?:([^:]*)(?::(.*))?@)?(\[[\da-f.]*:[\da-f:.]+\]|[^\s#%/:<>?@[\\\]^|]*)(?::(\d*))?$/i;

const UNSAFE_IN_PATH = /[^!-~]+|["<>`{}]/g;
const UNSAFE_IN_QUERY = /[^!-~]+|["'<>]/g;
const UNSAFE_IN_FRAGMENT = /[^!-~]+|["<>`]/g;

function percentEncode(text, unsafePattern) {
  // `encodeURIComponent` leaves an apostrophe as it is.
  return text.replace(unsafePattern, (unsafe) => (unsafe === "'" ? "%27" : encodeURIComponent(unsafe)));
}

function removeDotSegments(path) {
  // A path that ends in `.` or `..` names a folder, and so gets a final slash.
  const [, ...segments] = path.replace(/\/\.\.?$/, "$&/").split("/");
  const kept = [];
  for (const segment of segments) {
    if (segment === "..") {
      kept.pop();
    } else if (segment !== ".") {
      kept.push(segment);
    }
  }
  return `/${kept.join("/")}`;
}

/** The port without leading zeros, or nothing if it is the protocol's default. */
function normalizePort(port, protocol) {
  if (!port) return "";
  const digits = `${Number(port)}`;
  return digits === DEFAULT_PORTS[protocol] ? "" : digits;
}

/** The five parts of a URL, as RFC 3986 resolves them. */
function resolve(url, base) {
  const text = wellFormed(url)
    .trim()
    .replace(/[\t\n\r]/g, "");
  const [, scheme, authority, path, query, fragment] = /** @type {RegExpExecArray} */ (REFERENCE.exec(text));
  if (scheme || base === undefined) return { scheme, authority, path, query, fragment };
  const baseParts = resolve(base);
  if (authority !== undefined) return { scheme: baseParts.scheme, authority, path, query, fragment };
  if (path === "") return { ...baseParts, query: query ?? baseParts.query, fragment };
  if (path.startsWith("/")) return { ...baseParts, path, query, fragment };
  const folder = baseParts.path.slice(0, baseParts.path.lastIndexOf("/") + 1) || "/";
  return { ...baseParts, path: folder + path, query, fragment };
}

export class URL {
  #hasAuthority;
  /** The query as it was written, without its `?`. */
  #originalQuery;
  /** What `searchParams` gave as text before any change. */
  #originalParams;

  constructor(url, base) {
    const { scheme, authority, path, query = "", fragment = "" } = resolve(url, base);
    const authorityParts = AUTHORITY.exec(authority ?? "");
    if (!scheme || !authorityParts) throw new TypeError("Invalid URL");
    const [, username = "", password = "", hostname, port] = authorityParts;
    this.protocol = scheme.toLowerCase();
    // The URL standard calls the schemes that have a default port special.
    const isSpecial = this.protocol in DEFAULT_PORTS;
    if ((isSpecial && !hostname) || Number(port) > MAX_PORT) throw new TypeError("Invalid URL");
    const isHierarchical = isSpecial || path.startsWith("/");

    this.username = username;
    this.password = password;
    this.hostname = isSpecial ? hostname.toLowerCase() : hostname;
    this.port = normalizePort(port, this.protocol);
    this.host = this.port ? `${this.hostname}:${this.port}` : this.hostname;
    this.origin = isSpecial ? `${this.protocol}//${this.host}` : "null";
    this.pathname = isHierarchical ? percentEncode(removeDotSegments(path), UNSAFE_IN_PATH) : path;
    this.hash = fragment.length > 1 ? percentEncode(fragment, UNSAFE_IN_FRAGMENT) : "";
    this.searchParams = new URLSearchParams(query);
    this.#hasAuthority = authority !== undefined;
    this.#originalQuery = percentEncode(query.slice(1), UNSAFE_IN_QUERY);
    this.#originalParams = `${this.searchParams}`;
    // The parts depend on each other, so setting one must fail and not be ignored.
    Object.freeze(this);
  }

  static canParse(url, base) {
    try {
      new URL(url, base);
      return true;
    } catch {
      return false;
    }
  }

  /** The query keeps its spelling until `searchParams` is changed. */
  get search() {
    const params = `${this.searchParams}`;
    const query = params === this.#originalParams ? this.#originalQuery : params;
    return query ? `?${query}` : "";
  }

  get href() {
    const credentials = this.password ? `${this.username}:${this.password}` : this.username;
    const userInfo = credentials ? `${credentials}@` : "";
    const authority = this.#hasAuthority ? `//${userInfo}${this.host}` : "";
    return this.protocol + authority + this.pathname + this.search + this.hash;
  }

  toString() {
    return this.href;
  }

  toJSON() {
    return this.href;
  }
}
