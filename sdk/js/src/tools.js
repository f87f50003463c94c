// The other tools in the catalogue.
import { wellFormed } from "./bytes.js";
import { host } from "./host.js";
import { json, stringifyInput } from "./json.js";

/** @type {typeof import("../index.js").tools} */
export const tools = {
  call: async (id, args = {}) => json.parse(await host().tools.call(wellFormed(id), stringifyInput(args, "args"))),
  chain: async (steps) => json.parse(await host().tools.chain(stringifyInput(steps, "steps"))),
  search: (query, limit = 20) => json.parse(host().tools.search(wellFormed(query), Math.min(limit, 100) >>> 0)),
  describe: (id) => json.parse(host().tools.describe(wellFormed(id))),
  namespaces: () => host().tools.namespaces(),
};
