// The component's exports.
import { connect } from "../src/host.js";
import { json } from "../src/json.js";
import { forgetReceivedFloats } from "../src/number.js";
import { Plugin } from "../src/plugin.js";
import { toWitError } from "./failure.js";
import { createComponentHost } from "./host.js";
import { runToCompletion } from "./loop.js";
import { runJobs } from "./promise.js";

/** How much a call can allocate, at least, before the engine collects garbage. */
const HEADROOM_BYTES = 1 << 20;

/** Makes a synchronous WIT export of a function that may give a promise. */
function toExport(implementation) {
  return (...args) => {
    forgetReceivedFloats();
    try {
      return runToCompletion(() => implementation(...args));
    } catch (thrown) {
      throw toWitError(thrown);
    }
  };
}

function toInterface(role = {}) {
  const functions = {};
  for (const [name, implementation] of Object.entries(role)) {
    functions[name] = toExport(implementation);
  }
  return functions;
}

/**
 * A collection touches the whole heap, so one that was nearly due in the snapshot would slow every call.
 * The engine checks when it makes an object, and then puts the next collection off in proportion to what is in use.
 */
function postponeGarbageCollection() {
  const bufferThenObject = [new ArrayBuffer(HEADROOM_BYTES), {}];
  return bufferThenObject.length;
}

/** The last thing to run before the snapshot is taken. `roles` are those of the world that it is being built for. */
export function createExports(plugin, { roles, name, version, description }, getLocationTable) {
  if (!(plugin instanceof Plugin)) throw new TypeError("the default export must be what plugin({…}) gives");
  const actualRoles = Object.keys(plugin.roles).filter((role) => plugin.roles[role]);
  if (actualRoles.join(",") !== roles.join(",")) {
    // builder/snapshot.js reads this message, and the build starts again with the right world.
    throw new Error(`toolcrib-roles=${actualRoles.join(",")}`);
  }

  const manifest = json.stringify({ ...plugin.manifest, name: plugin.manifest.name ?? name, version, description });
  runJobs();
  connect(createComponentHost(getLocationTable));
  postponeGarbageCollection();
  return {
    manifest: { get: () => manifest },
    toolProvider: toInterface(plugin.roles["tool-provider"]),
    backend: toInterface(plugin.roles.backend),
    executor: toInterface(plugin.roles.executor),
    skill: toInterface(plugin.roles.skill),
  };
}
