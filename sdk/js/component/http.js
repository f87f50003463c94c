// One request over `wasi:http`.
import handler from "wasi:http/outgoing-handler@0.2.0";
import types from "wasi:http/types@0.2.0";

import { toBytes, toText } from "../src/bytes.js";
import { ToolError, denied, invalidInput } from "../src/error.js";
import { callImport } from "./failure.js";
import { readAll, writeAll } from "./streams.js";

const DENIAL_REASONS = {
  "http-request-denied": "is not among the origins that this plugin has been granted",
  "destination-ip-prohibited": "is at an address that is not public, and has not been granted",
};
const FAILURE_REASONS = {
  "dns-error": "no such host was found",
  "connection-refused": "the connection was refused",
  "connection-timeout": "it did not answer in time",
  "tls-certificate-error": "its certificate is not trusted, has expired, or is for another name",
};

const METHODS_WITH_BODY = ["POST", "PUT", "PATCH"];

/** Takes WASI's `error-code`, which is a variant. */
function toRequestError({ tag, val }, origin) {
  const code = tag.toLowerCase();
  if (code in DENIAL_REASONS) return denied(`${origin} ${DENIAL_REASONS[code]}`);
  const wasiReason = typeof val === "string" ? val : tag;
  return new ToolError(`the request to ${origin} failed: ${FAILURE_REASONS[code] ?? wasiReason}`);
}

/** @param {import("../src/host.js").Request} request */
function toFields({ method, headers, body }) {
  const allHeaders = new Map(headers);
  allHeaders.delete("content-length");
  // Without a length the body would be chunked, which many servers refuse.
  if (body.length > 0 || METHODS_WITH_BODY.includes(method)) allHeaders.set("content-length", `${body.length}`);
  const fields = new types.Fields();
  for (const [name, value] of allHeaders) {
    callImport(
      () => fields.append(name, toBytes(value)),
      () => invalidInput(`the header \`${name}\` cannot be sent: it is reserved, too long, or has a line break`),
    );
  }
  return fields;
}

function setMethodAndUrl(outgoing, { method, url }) {
  outgoing.setMethod({ tag: "other", val: method });
  outgoing.setScheme({ tag: url.protocol === "https:" ? "HTTPS" : "HTTP" });
  outgoing.setAuthority(url.host);
  outgoing.setPathWithQuery(url.pathname + url.search);
}

/** @param {import("../src/host.js").Request} request */
function toOutgoingRequest(request) {
  const outgoing = new types.OutgoingRequest(toFields(request));
  callImport(
    () => setMethodAndUrl(outgoing, request),
    () => invalidInput("the method or the URL cannot be sent"),
  );
  return outgoing;
}

function sendBody(body, bytes) {
  try {
    // The stream has to be dropped before the body is finished.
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
  const outgoing = toOutgoingRequest(request);
  const body = outgoing.body();
  using pending = callImport(
    () => handler.handle(outgoing, null),
    (code) => toRequestError(code, origin),
  );
  sendBody(body, request.body);
  using ready = pending.subscribe();
  ready.block();
  const outcome = pending.get().val;
  if (outcome.tag === "err") throw toRequestError(outcome.val, origin);

  using incoming = outcome.val;
  using headers = incoming.headers();
  using incomingBody = incoming.consume();
  using stream = incomingBody.stream();
  return {
    status: incoming.status(),
    headers: headers.entries().map(([name, value]) => [name, toText(value)]),
    body: callImport(
      () => readAll(stream),
      () => new ToolError(`the response from ${origin} broke off`),
    ),
  };
};
