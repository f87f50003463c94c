// Requests to the server, and the token that they carry.
import { parse } from "./json.js";

const KEY = "toolcrib.token";
// A read that hangs would stop its poll for good. A call is bounded by the server's own time limit.
const READ_TIMEOUT_MS = 60_000;

export const token = {
  get: () => sessionStorage.getItem(KEY),
  set: (value) => sessionStorage.setItem(KEY, value),
  clear: () => sessionStorage.removeItem(KEY),
};

/** Emits `refused` when the server does not take the token. */
export const session = new EventTarget();

function refuse(sent) {
  // A late answer to an earlier token says nothing of the present one.
  if (sent === token.get()) session.dispatchEvent(new Event("refused"));
  return Object.assign(new Error("The server does not take this token."), { status: 401 });
}

async function request(path, { headers, ...options }, read) {
  const sent = token.get();
  // fetch throws on what a header cannot hold, which would look like a server that is down.
  if (!/^[ -~]+$/.test(sent ?? "")) throw refuse(sent);
  let response, text;
  try {
    const all = { ...headers, Authorization: `Bearer ${sent}` };
    response = await fetch(`/console/api/${path}`, { ...options, headers: all, credentials: "omit", cache: "no-store" });
    text = await response.text();
  } catch {
    throw new Error("The server cannot be reached.");
  }
  if (response.ok) return read(text);
  if (response.status === 401) throw refuse(sent);
  let message;
  try {
    message = JSON.parse(text).error.message;
  } catch {
    // A proxy's error page, which the status sums up.
  }
  throw Object.assign(new Error(message ?? `The server answered with status ${response.status}.`), { status: response.status });
}

/** Pass `JSON.parse` as `read` for figures to compute with; by default, numbers keep their digits. */
export function get(path, query = {}, read = parse) {
  const search = String(new URLSearchParams(query));
  return request(search ? `${path}?${search}` : path, { signal: AbortSignal.timeout(READ_TIMEOUT_MS) }, read);
}

export function post(path, body = {}) {
  return request(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) }, parse);
}
