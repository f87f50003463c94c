// `fetch`, with whole bodies. Messages show only a URL's origin, since the rest may hold a key.
import { toBytes, toText, wellFormed } from "./bytes.js";
import { ToolError, invalidInput } from "./error.js";
import { host } from "./host.js";
import { json, stringifyInput } from "./json.js";

const MAX_REDIRECTS = 10;
/** How many bytes of a failed response's body its error quotes. */
const QUOTED = 1000;
/** What a request keeps when it is redirected to another origin. Any other header may be a secret. */
const HARMLESS_HEADERS = ["accept", "accept-language", "content-type", "user-agent"];

class Response {
  #body;

  constructor(url, { status, headers, body }) {
    this.url = url.href;
    this.status = status;
    this.ok = status >= 200 && status < 300;
    this.headers = new Map();
    for (const [name, value] of headers) {
      const earlier = this.headers.get(name.toLowerCase());
      this.headers.set(name.toLowerCase(), earlier === undefined ? value : `${earlier}, ${value}`);
    }
    this.#body = body;
  }

  async bytes() {
    return this.#body;
  }

  async text() {
    return toText(this.#body);
  }

  /** @returns {Promise<any>} */
  async json() {
    return json.parse(toText(this.#body));
  }

  throwForStatus() {
    if (this.ok) return this;
    const { status, headers } = this;
    const start = toText(this.#body.subarray(0, QUOTED)).trim();
    throw new ToolError(`${new URL(this.url).origin} answered with status ${status}: ${start}`, {
      code: status === 429 ? "rate_limited" : "execution_failed",
      details: { status, retry_after: headers.get("retry-after"), location: headers.get("location") },
    });
  }
}

function toUrl(text, base) {
  const url = URL.canParse(text, base) && new URL(text, base);
  return url && /^https?:$/.test(url.protocol) && !url.username && !url.password ? url : undefined;
}

/** @returns {import("./host.js").Request} */
function prepare(address, options) {
  const url = toUrl(wellFormed(address));
  if (!url)
    throw invalidInput("a URL must be valid, start with http:// or https://, and hold no user name or password");
  const headers = new Map(
    Object.entries(options.headers ?? {}).map(([name, value]) => [wellFormed(name).toLowerCase(), wellFormed(value)]),
  );
  const isJson = options.json !== undefined;
  const body = isJson ? stringifyInput(options.json, "json") : options.body;
  if (typeof body === "string" && !headers.has("content-type")) {
    headers.set("content-type", isJson ? "application/json" : "text/plain;charset=UTF-8");
  }
  return {
    method: wellFormed(options.method ?? "GET").toUpperCase(),
    url,
    headers: [...headers],
    body: toBytes(body ?? ""),
  };
}

/** After a 301 or 302, browsers drop a POST's body and send a GET, which would pass for success. */
const isFollowed = (status, method) =>
  [303, 307, 308].includes(status) || ([301, 302].includes(status) && method !== "POST");

function redirected({ method, url: from, headers, body }, status, location) {
  const url = toUrl(location, from.href);
  if (!url) throw new ToolError(`${from.origin} redirects to a URL that cannot be fetched`);
  if (url.origin !== from.origin) headers = headers.filter(([name]) => HARMLESS_HEADERS.includes(name));
  if (status !== 303 || method === "HEAD") return { method, url, headers, body };
  return { method: "GET", url, headers: headers.filter(([name]) => name !== "content-type"), body: new Uint8Array() };
}

/** @type {typeof import("../index.js").fetch} */
export const fetch = async (url, options = {}) => {
  let request = prepare(url, options);
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = new Response(request.url, await host().send(request));
    const location = response.headers.get("location");
    if (!location || options.redirect === "manual" || !isFollowed(response.status, request.method)) return response;
    request = redirected(request, response.status, location);
  }
  throw new ToolError(`${request.url.origin} still redirects after ${MAX_REDIRECTS} redirects`);
};
