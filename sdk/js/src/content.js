// From what a tool returned and attached to an MCP result.
import { andThen } from "./and-then.js";
import { toLatin1 } from "./bytes.js";
import { stringifyOutput } from "./json.js";

/** The MCP content blocks that the running tool has attached. */
let attachments = [];

function attachMedia(type, bytes, mimeType) {
  attachments.push({ type, data: btoa(toLatin1(bytes)), mimeType });
}

/** @type {typeof import("../index.js").attach} */
export const attach = {
  image: (bytes, mimeType) => attachMedia("image", bytes, mimeType),
  audio: (bytes, mimeType) => attachMedia("audio", bytes, mimeType),
  link(uri, name) {
    attachments.push({ type: "resource_link", uri, name });
  },
};

function stringifyResult(value) {
  const content = attachments.length > 0 ? `,"content":${stringifyOutput(attachments, "content")}` : "";
  return `{"structuredContent":${stringifyOutput(value, "result")}${content}}`;
}

/** Runs a tool, and gives its MCP result as JSON text, or a promise of that. */
export function runTool(run) {
  attachments = [];
  return andThen(run(), stringifyResult);
}
