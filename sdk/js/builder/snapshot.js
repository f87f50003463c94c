// Runs the bundle's top level in QuickJS, and makes a component of the memory that this leaves.
import { placesIn } from "../component/places.js";
import { BuildError, load } from "./project.js";
import { WIT_FOLDER } from "./world.js";

/** The plugin has other roles than the world that it was tried in. */
export class WrongRoles extends Error {
  constructor(roles) {
    super("the plugin's roles changed while it was built");
    this.roles = roles;
  }
}

export async function snapshot({ source, placeTable }) {
  const { componentize } = load("componentize-qjs");
  try {
    return (await componentize({ witPath: WIT_FOLDER, jsSource: source, sync: true })).component;
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    const roles = /toolcrib-roles=([\w,-]+)/.exec(message)?.[1];
    if (roles) throw new WrongRoles(roles.split(","));
    const [place] = placesIn(message, placeTable);
    const cause = message
      .replace(/^.*module evaluation: (?:Error: )?/s, "")
      .replace(/\n\s+at .*/s, "")
      .trim();
    throw new BuildError(place ? `${place}: ${cause}` : cause);
  }
}
