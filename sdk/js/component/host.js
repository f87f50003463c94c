// The SDK's host in a component: toolcrib, through WIT.
import config from "toolcrib:plugin/config@0.1.0";
import log from "toolcrib:plugin/log@0.1.0";
import progress from "toolcrib:plugin/progress@0.1.0";
import storage from "toolcrib:plugin/storage@0.1.0";
import tools from "toolcrib:plugin/tools@0.1.0";
import environment from "wasi:cli/environment@0.2.0";

import { attempt } from "./failure.js";
import { mounts } from "./files.js";
import { send } from "./http.js";
import { outcomeOf } from "./loop.js";
import { placesIn } from "./places.js";

const KEYS_IN_A_PAGE = 1000;

/**
 * @param {() => string} placeTable JSON text, which only a call that fails need parse.
 * @returns {import("../src/host.js").Host}
 */
export const componentHost = (placeTable) => ({
  config: config.get,
  env: (name) => environment.getEnvironment().find(([key]) => key === name)?.[1],
  log: log.write,
  places: (stack) => placesIn(stack, JSON.parse(placeTable())),
  report: (done, total, message) => progress.report(done, total ?? null, message ?? null),
  partial: progress.partial,
  storage: {
    get: (key) => attempt(() => storage.get(key)),
    set: (key, value) => attempt(() => storage.set(key, value)),
    delete: (key) => attempt(() => storage.delete(key)),
    swap: (key, expected, value) => attempt(() => storage.swap(key, expected, value)),
    keys: (prefix, after) => attempt(() => storage.keys(prefix, after, KEYS_IN_A_PAGE)),
  },
  tools: {
    call: (id, args) => outcomeOf(tools.start(id, args)),
    chain: (steps) => outcomeOf(tools.startChain(steps)),
    search: (query, limit) => attempt(() => tools.search(query, limit)),
    describe: (id) => attempt(() => tools.describe(id)),
    namespaces: () => attempt(() => tools.namespaces()),
  },
  mounts,
  send,
});
