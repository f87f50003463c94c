// `fetch`, with whole bodies. Messages show only a URL's origin, since the rest may hold a key.
import { toBytes, toText, wellFormed } from "./bytes.js";
import { ToolError, invalidInput } from "./error.js";
import { host } from "./host.js";
import { json, stringifyInput } from "./json.js";

const MAX_REDIRECTS = 10;
/** How many bytes of a failed response's body its error quotes. */
const MAX_QUOTED_BYTES = 1000;
/** What a request keeps when it is redirected to another origin. Any other header may be a secret. */
const HARMLESS_HEADERS = ["accept", "accept-language", "content-type", "user-agent"];

const MOVED_PERMANENTLY = 301;
const FOUND = 302;
const SEE_OTHER = 303;
const TEMPORARY_REDIRECT = 307;
const PERMANENT_REDIRECT = 308;
const TOO_MANY_REQUESTS = 429;

class Response {
  #body;

  constructor(url, { status, headers, body }) {
    this.url = url.href;
    this.status = status;
    this.ok = status >= 200 && status < 300;
    this.headers = new Map();
    for (const [name, value] of headers) {
      const key = name.toLowerCase();
      const earlierValue = this.headers.get(key);
      this.headers.set(key, earlierValue === undefined ? value : `${earlierValue}, ${value}`);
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
    const bodyStart = toText(this.#body.subarray(0, MAX_QUOTED_BYTES)).trim();
    throw new ToolError(`${new URL(this.url).origin} answered with status ${status}: ${bodyStart}`, {
      code: status === TOO_MANY_REQUESTS ? "rate_limited" : "execution_failed",
      details: { status, retry_after: headers.get("retry-after"), location: headers.get("location") },
    });
  }
}

/** Gives `undefined` for a URL that is not valid, is not HTTP, or holds credentials. */
function parseFetchableUrl(text, base) {
  if (!URL.canParse(text, base)) return undefined;
  const url = new URL(text, base);
  if (url.protocol !== "http:" && url.protocol !== "https:") return undefined;
  if (url.username || url.password) return undefined;
  return url;
}

/** @returns {import("./host.js").Request} */
function createRequest(address, options) {
  const url = parseFetchableUrl(wellFormed(address));
  if (!url) {
    throw invalidInput("a URL must be valid, start with http:// or https://, and hold no user name or password");
  }
  const headers = new Map();
  for (const [name, value] of Object.entries(options.headers ?? {})) {
    headers.set(wellFormed(name).toLowerCase(), wellFormed(value));
  }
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

function isFollowableRedirect(status, method) {
  // After a 301 or 302, browsers drop a POST's body and send a GET, which would pass for success.
  if (status === MOVED_PERMANENTLY || status === FOUND) return method !== "POST";
  return status === SEE_OTHER || status === TEMPORARY_REDIRECT || status === PERMANENT_REDIRECT;
}

/** The request that follows `request` after a redirect. */
function createRedirectedRequest(request, status, location) {
  const url = parseFetchableUrl(location, request.url.href);
  if (!url) throw new ToolError(`${request.url.origin} redirects to a URL that cannot be fetched`);

  let { headers } = request;
  const isCrossOrigin = url.origin !== request.url.origin;
  if (isCrossOrigin) headers = headers.filter(([name]) => HARMLESS_HEADERS.includes(name));
  if (status === SEE_OTHER && request.method !== "HEAD") {
    return { method: "GET", url, headers: headers.filter(([name]) => name !== "content-type"), body: new Uint8Array() };
  }
  return { method: request.method, url, headers, body: request.body };
}

/** @type {typeof import("../index.js").fetch} */
export const fetch = async (url, options = {}) => {
  let request = createRequest(url, options);
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = new Response(request.url, await host().send(request));
    const location = response.headers.get("location");
    if (!location || options.redirect === "manual") return response;
    if (!isFollowableRedirect(response.status, request.method)) return response;
    request = createRedirectedRequest(request, response.status, location);
  }
  throw new ToolError(`${request.url.origin} still redirects after ${MAX_REDIRECTS} redirects`);
};
