// The SDK's host in a component: toolcrib, through WIT.
import config from "toolcrib:plugin/config@0.1.0";
import log from "toolcrib:plugin/log@0.1.0";
import progress from "toolcrib:plugin/progress@0.1.0";
import storage from "toolcrib:plugin/storage@0.1.0";
import tools from "toolcrib:plugin/tools@0.1.0";
import environment from "wasi:cli/environment@0.2.0";

import { callImport } from "./failure.js";
import { mounts } from "./files.js";
import { send } from "./http.js";
import { findAuthorLocations } from "./locations.js";
import { waitForCall } from "./loop.js";

const KEYS_PER_PAGE = 1000;

function readEnvironmentVariable(name) {
  for (const [key, value] of environment.getEnvironment()) {
    if (key === name) return value;
  }
  return undefined;
}

/**
 * @param {() => string} getLocationTable Gives JSON text, which only a call that fails need parse.
 * @returns {import("../src/host.js").Host}
 */
export function createComponentHost(getLocationTable) {
  return {
    config: config.get,
    env: readEnvironmentVariable,
    log: log.write,
    authorLocations: (stack) => findAuthorLocations(stack, JSON.parse(getLocationTable())),
    report: (done, total, message) => progress.report(done, total ?? null, message ?? null),
    partial: progress.partial,
    storage: {
      get: (key) => callImport(() => storage.get(key)),
      set: (key, value) => callImport(() => storage.set(key, value)),
      delete: (key) => callImport(() => storage.delete(key)),
      swap: (key, expected, value) => callImport(() => storage.swap(key, expected, value)),
      keys: (prefix, after) => callImport(() => storage.keys(prefix, after, KEYS_PER_PAGE)),
    },
    tools: {
      call: (id, args) => waitForCall(tools.start(id, args)),
      chain: (steps) => waitForCall(tools.startChain(steps)),
      search: (query, limit) => callImport(() => tools.search(query, limit)),
      describe: (id) => callImport(() => tools.describe(id)),
      namespaces: () => callImport(() => tools.namespaces()),
    },
    mounts,
    send,
  };
}
