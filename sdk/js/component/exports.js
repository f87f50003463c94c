// The component's exports.
import { connect } from "../src/host.js";
import { json } from "../src/json.js";
import { forgetReceivedFloats } from "../src/number.js";
import { Plugin } from "../src/plugin.js";
import { toWit } from "./failure.js";
import { componentHost } from "./host.js";
import { runToEnd } from "./loop.js";
import { runJobs } from "./promise.js";

/** How much a call can allocate, at least, before the engine collects garbage. */
const HEADROOM = 1 << 20;

const toExport =
  (work) =>
  (...args) => {
    forgetReceivedFloats();
    try {
      return runToEnd(() => work(...args));
    } catch (thrown) {
      throw toWit(thrown);
    }
  };

const toInterface = (role = {}) =>
  Object.fromEntries(Object.entries(role).map(([name, work]) => [name, toExport(work)]));

/**
 * A collection touches the whole heap, so one that was nearly due in the snapshot would slow every call.
 * The engine checks when it makes an object, and then puts the next collection off in proportion to what is in use.
 */
function putOffCollection() {
  return [new ArrayBuffer(HEADROOM), {}].length;
}

/** The last thing to run before the snapshot is taken. `roles` are those of the world that it is being built for. */
export function exportsOf(plugin, { roles, name, version, description }, placeTable) {
  if (!(plugin instanceof Plugin)) throw new TypeError("the default export must be what plugin({…}) gives");
  const actual = Object.keys(plugin.roles).filter((role) => plugin.roles[role]);
  // The builder reads this, and starts again with the right world.
  if (`${actual}` !== `${roles}`) throw new Error(`toolcrib-roles=${actual}`);

  const manifest = json.stringify({ ...plugin.manifest, name: plugin.manifest.name ?? name, version, description });
  runJobs();
  connect(componentHost(placeTable));
  putOffCollection();
  return {
    manifest: { get: () => manifest },
    toolProvider: toInterface(plugin.roles["tool-provider"]),
    backend: toInterface(plugin.roles.backend),
    executor: toInterface(plugin.roles.executor),
    skill: toInterface(plugin.roles.skill),
  };
}
