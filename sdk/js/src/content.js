// From what a tool returned and attached to an MCP result.
import { after } from "./after.js";
import { toLatin1 } from "./bytes.js";
import { stringifyOutput } from "./json.js";

let attached = [];

const media = (type) => (bytes, mimeType) => void attached.push({ type, data: btoa(toLatin1(bytes)), mimeType });

/** @type {typeof import("../index.js").attach} */
export const attach = {
  image: media("image"),
  audio: media("audio"),
  link: (uri, name) => void attached.push({ type: "resource_link", uri, name }),
};

/** Runs a tool, and gives its MCP result as JSON text, or a promise of that. */
export function resultOf(run) {
  attached = [];
  return after(run(), (value) => {
    const content = attached.length > 0 ? `,"content":${stringifyOutput(attached, "content")}` : "";
    return `{"structuredContent":${stringifyOutput(value, "result")}${content}}`;
  });
}
