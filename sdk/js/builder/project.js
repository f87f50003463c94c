// The author's folder, which is the working directory, and the build tools that are installed in it.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";

const ENTRY_FILES = ["src/plugin.ts", "src/plugin.js"];

/** A failure whose message tells the author all that they need. */
export class BuildError extends Error {}

const require = createRequire(resolve("package.json"));

/** Loads a build tool, or a file of one. */
export function loadBuildTool(specifier) {
  try {
    require.resolve(specifier);
  } catch {
    const [name] = specifier.split("/");
    throw new BuildError(`${name} is not installed\nhint: run \`npm install --save-dev ${name}\``);
  }
  return require(specifier);
}

export function readProject(name) {
  const entry = ENTRY_FILES.find((path) => existsSync(path));
  if (!entry) throw new BuildError(`there is neither ${ENTRY_FILES.join(" nor ")}`);
  const { version, description } = JSON.parse(readFileSync("package.json", "utf8"));
  return { entry, name, version, description };
}

export function checkTypes() {
  if (!existsSync("tsconfig.json")) {
    throw new BuildError(
      'there is no tsconfig.json\nhint: write one with {"extends": "toolcrib-sdk/tsconfig", "include": ["src"]}',
    );
  }
  const { bin } = loadBuildTool("typescript/package.json");
  const tsc = join(dirname(require.resolve("typescript/package.json")), bin.tsc);
  const { status, stdout, stderr } = spawnSync(process.execPath, [tsc, "--noEmit", "--pretty", "false"], {
    encoding: "utf8",
  });
  if (status !== 0) throw new BuildError(`the types do not check\n${(stdout + stderr).trim()}`);
}
