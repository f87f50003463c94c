// JSON values in the host's store of bytes.
import { toBytes, toText, wellFormed } from "./bytes.js";
import { host } from "./host.js";
import { json } from "./json.js";

/**
 * @param {Uint8Array | null} bytes
 * @returns {any}
 */
function decode(bytes) {
  return bytes ? json.parse(toText(bytes)) : undefined;
}

function encode(value) {
  return toBytes(json.stringify(value));
}

/** @type {typeof import("../index.js").storage} */
export const storage = {
  get: (key) => decode(host().storage.get(wellFormed(key))),
  set: (key, value) => host().storage.set(wellFormed(key), encode(value)),
  delete: (key) => host().storage.delete(wellFormed(key)),

  update(key, change) {
    // The swap fails if another call has changed the value meanwhile, and then the change is made again.
    while (true) {
      const oldBytes = host().storage.get(wellFormed(key));
      const value = change(decode(oldBytes));
      const isSwapped = host().storage.swap(wellFormed(key), oldBytes, encode(value));
      if (isSwapped) return value;
    }
  },

  keys(prefix = "") {
    const keys = [];
    while (true) {
      const page = host().storage.keys(wellFormed(prefix), keys.at(-1) ?? null);
      if (page.length === 0) return keys;
      keys.push(...page);
    }
  },
};
