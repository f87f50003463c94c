// Builds the plugin in the working directory into a component.
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { parseArgs } from "node:util";

import { bundle } from "./builder/bundle.js";
import { BuildError, checkTypes, readProject } from "./builder/project.js";
import { WrongRoles, snapshot } from "./builder/snapshot.js";
import { likelyRoles, writeWorld } from "./builder/world.js";

/** Only running the plugin shows its roles, and it can run only in a world. So a wrong guess costs a second attempt. */
async function build(project, roles) {
  writeWorld(roles);
  return snapshot(await bundle(project, roles));
}

async function main() {
  const { name, output } = parseArgs({ options: { name: { type: "string" }, output: { type: "string" } } }).values;
  if (!name || !output) throw new BuildError("usage: node build.js --name NAME --output FILE");
  const project = readProject(name);
  if (project.entry.endsWith(".ts")) checkTypes();
  const component = await build(project, likelyRoles()).catch((error) => {
    if (error instanceof WrongRoles) return build(project, error.roles);
    throw error;
  });
  // A server that watches the file must never see half of it.
  mkdirSync(dirname(output), { recursive: true });
  writeFileSync(`${output}.part`, component);
  renameSync(`${output}.part`, output);
}

await main().catch((error) => {
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
});
