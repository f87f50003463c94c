// One request over `wasi:http`.
import handler from "wasi:http/outgoing-handler@0.2.0";
import types from "wasi:http/types@0.2.0";

import { toBytes, toText } from "../src/bytes.js";
import { ToolError, denied, invalidInput } from "../src/error.js";
import { attempt } from "./failure.js";
import { readAll, writeAll } from "./streams.js";

const REFUSALS = {
  "http-request-denied": "is not among the origins that this plugin has been granted",
  "destination-ip-prohibited": "is at an address that is not public, and has not been granted",
};
const REASONS = {
  "dns-error": "no such host was found",
  "connection-refused": "the connection was refused",
  "connection-timeout": "it did not answer in time",
  "tls-certificate-error": "its certificate is not trusted, has expired, or is for another name",
};

function explain({ tag, val }, origin) {
  const code = tag.toLowerCase();
  if (code in REFUSALS) return denied(`${origin} ${REFUSALS[code]}`);
  return new ToolError(`the request to ${origin} failed: ${REASONS[code] ?? (typeof val === "string" ? val : tag)}`);
}

/** @param {import("../src/host.js").Request} request */
function prepare({ method, url, headers, body }) {
  const all = new Map(headers);
  all.delete("content-length");
  // Without it the body would be chunked, which many servers refuse.
  if (body.length > 0 || ["POST", "PUT", "PATCH"].includes(method)) all.set("content-length", `${body.length}`);
  const fields = new types.Fields();
  for (const [name, value] of all) {
    const refuse = () =>
      invalidInput(`the header \`${name}\` cannot be sent: it is reserved, too long, or has a line break`);
    attempt(() => fields.append(name, toBytes(value)), refuse);
  }
  const outgoing = new types.OutgoingRequest(fields);
  const address = () => {
    outgoing.setMethod({ tag: "other", val: method });
    outgoing.setScheme({ tag: url.protocol === "https:" ? "HTTPS" : "HTTP" });
    outgoing.setAuthority(url.host);
    outgoing.setPathWithQuery(url.pathname + url.search);
  };
  attempt(address, () => invalidInput("the method or the URL cannot be sent"));
  return outgoing;
}

function sendBody(body, bytes) {
  try {
    {
      using stream = body.write();
      if (bytes.length > 0) writeAll(stream, bytes);
    }
    types.OutgoingBody.finish(body, null);
  } catch {
    // The response says why, once the host knows that no more is coming.
    body[Symbol.dispose]();
  }
}

/** @type {import("../src/host.js").Host["send"]} */
export const send = (request) => {
  const { origin } = request.url;
  const outgoing = prepare(request);
  const body = outgoing.body();
  using pending = attempt(
    () => handler.handle(outgoing, null),
    (code) => explain(code, origin),
  );
  sendBody(body, request.body);
  using ready = pending.subscribe();
  ready.block();
  const outcome = pending.get().val;
  if (outcome.tag === "err") throw explain(outcome.val, origin);

  using incoming = outcome.val;
  using headers = incoming.headers();
  using source = incoming.consume();
  using stream = source.stream();
  return {
    status: incoming.status(),
    headers: headers.entries().map(([name, value]) => [name, toText(value)]),
    body: attempt(
      () => readAll(stream),
      () => new ToolError(`the response from ${origin} broke off`),
    ),
  };
};
