// The WIT world that a plugin is built for.
import { existsSync, readFileSync, writeFileSync } from "node:fs";

export const WIT_FOLDER = ".toolcrib/wit";
const WORLD_FILE = `${WIT_FOLDER}/world.wit`;

/** The roles that the plugin had when it was last built, or else the usual one. */
export function guessRoles() {
  const world = existsSync(WORLD_FILE) ? readFileSync(WORLD_FILE, "utf8") : "";
  const roles = world.match(/(?<=export toolcrib:plugin\/)(?:tool-provider|backend|executor|skill)/g);
  return roles ?? ["tool-provider"];
}

export function writeWorld(roles) {
  const exports = ["manifest", ...roles].map((name) => `    export toolcrib:plugin/${name}@0.1.0;\n`).join("");
  const template = readFileSync(new URL("world.wit", import.meta.url), "utf8");
  writeFileSync(WORLD_FILE, template.replace(/ *\/\/ EXPORTS\r?\n/, exports));
}
