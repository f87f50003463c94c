// JSON values in the host's store of bytes.
import { toBytes, toText, wellFormed } from "./bytes.js";
import { host } from "./host.js";
import { json } from "./json.js";

/** @type {(bytes: Uint8Array | null) => any} */
const read = (bytes) => (bytes ? json.parse(toText(bytes)) : undefined);
const write = (value) => toBytes(json.stringify(value));

/** @type {typeof import("../index.js").storage} */
export const storage = {
  get: (key) => read(host().storage.get(wellFormed(key))),
  set: (key, value) => host().storage.set(wellFormed(key), write(value)),
  delete: (key) => host().storage.delete(wellFormed(key)),

  update(key, change) {
    for (;;) {
      const old = host().storage.get(wellFormed(key));
      const value = change(read(old));
      if (host().storage.swap(wellFormed(key), old, write(value))) return value;
    }
  },

  keys(prefix = "") {
    const keys = [];
    for (;;) {
      const page = host().storage.keys(wellFormed(prefix), keys.at(-1) ?? null);
      if (page.length === 0) return keys;
      keys.push(...page);
    }
  },
};
