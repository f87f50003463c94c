// Requests to the server, and the token that they carry.
import { parseExactly } from "./json.js";

const TOKEN_KEY = "toolcrib.token";
// A read that hangs would stop its poll for good. A call is bounded by the server's own time limit.
const READ_TIMEOUT_MS = 60_000;
const UNAUTHORIZED = 401;
const PRINTABLE_ASCII = /^[ -~]+$/;

export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (value) => sessionStorage.setItem(TOKEN_KEY, value),
  clear: () => sessionStorage.removeItem(TOKEN_KEY),
};

/** Emits `refused` when the server does not take the token. */
export const session = new EventTarget();

function httpError(status, message) {
  const error = new Error(message);
  error.status = status;
  return error;
}

/** Tells the page that the token is refused, and gives the error to throw. */
function reportRefusedToken(sentToken) {
  // A late answer to an earlier token says nothing of the present one.
  if (sentToken === token.get()) session.dispatchEvent(new Event("refused"));
  return httpError(UNAUTHORIZED, "The server does not take this token.");
}

function readErrorMessage(body) {
  try {
    return JSON.parse(body).error.message;
  } catch {
    // The body is a proxy's error page, which the status sums up.
    return undefined;
  }
}

async function request(path, options, parseBody) {
  const sentToken = token.get();
  // fetch throws on what a header cannot hold, which would look like a server that is down.
  if (!PRINTABLE_ASCII.test(sentToken ?? "")) throw reportRefusedToken(sentToken);

  const headers = { ...options.headers, Authorization: `Bearer ${sentToken}` };
  let response;
  let body;
  try {
    response = await fetch(`/console/api/${path}`, { ...options, headers, credentials: "omit", cache: "no-store" });
    body = await response.text();
  } catch {
    throw new Error("The server cannot be reached.");
  }
  if (response.status === UNAUTHORIZED) throw reportRefusedToken(sentToken);
  if (!response.ok) {
    throw httpError(response.status, readErrorMessage(body) ?? `The server answered with status ${response.status}.`);
  }
  return parseBody(body);
}

/** Pass `JSON.parse` as `parseBody` for figures to compute with; by default, numbers keep their digits. */
export function get(path, query = {}, parseBody = parseExactly) {
  const search = String(new URLSearchParams(query));
  const pathAndQuery = search ? `${path}?${search}` : path;
  return request(pathAndQuery, { signal: AbortSignal.timeout(READ_TIMEOUT_MS) }, parseBody);
}

export function post(path, body = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return request(path, options, parseExactly);
}
