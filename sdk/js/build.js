// Builds the plugin in the working directory into a component.
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { parseArgs } from "node:util";

import { bundle } from "./builder/bundle.js";
import { BuildError, checkTypes, readProject } from "./builder/project.js";
import { WrongRoles, snapshot } from "./builder/snapshot.js";
import { guessRoles, writeWorld } from "./builder/world.js";

async function buildForRoles(project, roles) {
  writeWorld(roles);
  return snapshot(await bundle(project, roles));
}

/** Only running the plugin shows its roles, and it can run only in a world. So a wrong guess costs a second attempt. */
async function buildComponent(project) {
  try {
    return await buildForRoles(project, guessRoles());
  } catch (error) {
    if (!(error instanceof WrongRoles)) throw error;
    return buildForRoles(project, error.roles);
  }
}

/** A server that watches the file must never see half of it. */
function writeAtomically(path, bytes) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.part`, bytes);
  renameSync(`${path}.part`, path);
}

async function main() {
  const { name, output } = parseArgs({ options: { name: { type: "string" }, output: { type: "string" } } }).values;
  if (!name || !output) throw new BuildError("usage: node build.js --name NAME --output FILE");
  const project = readProject(name);
  if (project.entry.endsWith(".ts")) checkTypes();
  writeAtomically(output, await buildComponent(project));
}

try {
  await main();
} catch (error) {
  console.error(`error: ${/** @type {Error} */ (error).message}`);
  process.exitCode = 1;
}
