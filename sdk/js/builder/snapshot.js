// Runs the bundle's top level in QuickJS, and makes a component of the memory that this leaves.
import { findAuthorLocations } from "../component/locations.js";
import { BuildError, loadBuildTool } from "./project.js";
import { WIT_FOLDER } from "./world.js";

/** The plugin has other roles than the world that it was tried in. */
export class WrongRoles extends Error {
  constructor(roles) {
    super("the plugin's roles changed while it was built");
    this.roles = roles;
  }
}

/** Makes a `WrongRoles` or a `BuildError` of the engine's error, which is only text. */
function parseEngineError(message, locationTable) {
  // `createExports` in component/exports.js throws this.
  const roles = /toolcrib-roles=([\w,-]+)/.exec(message)?.[1];
  if (roles) return new WrongRoles(roles.split(","));

  const [location] = findAuthorLocations(message, locationTable);
  const causeAndStack = message.replace(/^.*module evaluation: (?:Error: )?/s, "");
  const cause = causeAndStack.replace(/\n\s+at .*/s, "").trim();
  return new BuildError(location ? `${location}: ${cause}` : cause);
}

export async function snapshot({ source, locationTable }) {
  const { componentize } = loadBuildTool("componentize-qjs");
  try {
    const { component } = await componentize({ witPath: WIT_FOLDER, jsSource: source, sync: true });
    return component;
  } catch (error) {
    throw parseEngineError(/** @type {Error} */ (error).message, locationTable);
  }
}
