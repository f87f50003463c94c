// Joins the author's code, its packages and the SDK into the one module that the engine takes.
import { isBuiltin } from "node:module";
import { relative } from "node:path";
import { fileURLToPath } from "node:url";

import { BuildError, loadBuildTool } from "./project.js";
import { toLocationTable } from "./source-map.js";

/** What esbuild calls the module that `mainModuleSource` writes. */
const MAIN_MODULE = "<main>";

function sdkPath(path) {
  return fileURLToPath(new URL(`../${path}`, import.meta.url));
}

/** The bundle's entry point. `bundle` adds the variable `toolcribLocationTable` afterwards. */
function mainModuleSource({ entry, name, version, description }, roles) {
  return `
    import ${JSON.stringify(sdkPath("component/globals.js"))};
    import plugin from "./${entry}";
    import { createExports } from ${JSON.stringify(sdkPath("component/exports.js"))};
    export const { manifest, toolProvider, backend, executor, skill } =
      createExports(plugin, ${JSON.stringify({ name, version, description, roles })}, () => toolcribLocationTable);
  `;
}

/** A shared node_modules may hold another copy of the SDK, and the bundle must have only one. */
const resolveToThisSdk = {
  name: "toolcrib",
  setup(build) {
    build.onResolve({ filter: /^toolcrib-sdk$/ }, () => ({ path: sdkPath("index.js") }));
  },
};

/** Puts one of esbuild's errors into the author's terms. esbuild tells its errors apart only by their text. */
function describeEsbuildError({ text, location }, entry) {
  if (location?.file === MAIN_MODULE) {
    return `${entry} has no default export\nhint: end it with \`export default plugin({ tools: { … } })\``;
  }
  const prefix = location ? `${location.file}:${location.line}: ` : "";
  const missingModule = /^Could not resolve "(.*)"/.exec(text)?.[1];
  if (missingModule && isBuiltin(missingModule)) {
    const hint = "toolcrib-sdk has `files`, `fetch` and `env`";
    return `${prefix}a plugin cannot use Node's module ${missingModule}\nhint: ${hint}`;
  }
  if (text.startsWith("Top-level await")) {
    return `${prefix}a plugin cannot await at the top level\nhint: await within a tool`;
  }
  return prefix + text;
}

const ESBUILD_OPTIONS = {
  // Nothing is written, but the source map's paths are relative to this.
  outfile: "bundle.js",
  write: false,
  bundle: true,
  format: "esm",
  platform: "neutral",
  mainFields: ["browser", "module", "main"],
  conditions: ["browser", "module"],
  define: { "process.env.NODE_ENV": '"production"' },
  external: ["toolcrib:*", "wasi:*"],
  plugins: [resolveToThisSdk],
  target: "es2024",
  // The engine never runs its own promise jobs, so these become uses of the `Promise` in component/promise.js.
  supported: {
    "async-await": false,
    "async-generator": false,
    "for-await": false,
    "top-level-await": false,
    "dynamic-import": false,
  },
  sourcemap: "external",
  sourcesContent: false,
  logLevel: "silent",
};

async function runEsbuild(project, roles) {
  const esbuild = loadBuildTool("esbuild");
  const stdin = { contents: mainModuleSource(project, roles), resolveDir: ".", sourcefile: MAIN_MODULE };
  try {
    return await esbuild.build({ stdin, ...ESBUILD_OPTIONS });
  } catch (failure) {
    const { errors } = /** @type {{errors?: any[]}} */ (failure);
    if (!errors?.length) throw failure;
    throw new BuildError(describeEsbuildError(errors[0], project.entry));
  }
}

function isAuthorFile(file) {
  if (file === MAIN_MODULE || file.includes("node_modules/")) return false;
  const isOutsideSdk = relative(sdkPath(""), file).startsWith("..");
  return isOutsideSdk;
}

export async function bundle(project, roles) {
  const { outputFiles } = await runEsbuild(project, roles);
  const code = outputFiles.find(({ path }) => path.endsWith(".js")).text;
  const sourceMap = outputFiles.find(({ path }) => path.endsWith(".map")).text;
  const locationTable = toLocationTable(JSON.parse(sourceMap), isAuthorFile);
  // The table is a string of JSON, and goes at the end, where it moves none of the lines that it describes.
  const tableLiteral = JSON.stringify(JSON.stringify(locationTable));
  return { source: `${code}\nvar toolcribLocationTable = ${tableLiteral};\n`, locationTable };
}
