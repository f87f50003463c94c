// The other tools in the catalogue.
import { wellFormed } from "./bytes.js";
import { host } from "./host.js";
import { json, stringifyInput } from "./json.js";

const DEFAULT_SEARCH_LIMIT = 20;
const MAX_SEARCH_LIMIT = 100;

/** @type {typeof import("../index.js").tools} */
export const tools = {
  async call(id, args = {}) {
    const result = await host().tools.call(wellFormed(id), stringifyInput(args, "args"));
    return json.parse(result);
  },

  async chain(steps) {
    const result = await host().tools.chain(stringifyInput(steps, "steps"));
    return json.parse(result);
  },

  search(query, limit = DEFAULT_SEARCH_LIMIT) {
    // The shift makes an unsigned 32-bit integer, which is what the host takes.
    const hostLimit = Math.min(limit, MAX_SEARCH_LIMIT) >>> 0;
    return json.parse(host().tools.search(wellFormed(query), hostLimit));
  },

  describe: (id) => json.parse(host().tools.describe(wellFormed(id))),
  namespaces: () => host().tools.namespaces(),
};
