// Joins the author's code, its packages and the SDK into the one module that the engine takes.
import { isBuiltin } from "node:module";
import { relative } from "node:path";
import { fileURLToPath } from "node:url";

import { BuildError, load } from "./project.js";
import { toPlaceTable } from "./source-map.js";

const sdk = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const MAIN = "<main>";

const mainModule = ({ entry, ...about }, roles) => `
  import ${JSON.stringify(sdk("component/globals.js"))};
  import plugin from "./${entry}";
  import { exportsOf } from ${JSON.stringify(sdk("component/exports.js"))};
  export const { manifest, toolProvider, backend, executor, skill } =
    exportsOf(plugin, ${JSON.stringify({ ...about, roles })}, () => toolcribPlaceTable);
`;

const imports = {
  name: "toolcrib",
  setup(build) {
    // A shared node_modules may hold another copy of the SDK, and the bundle must have only one.
    build.onResolve({ filter: /^toolcrib-sdk$/ }, () => ({ path: sdk("index.js") }));
  },
};

function explain({ text, location }, entry) {
  if (location?.file === MAIN)
    return `${entry} has no default export\nhint: end it with \`export default plugin({ tools: { … } })\``;
  const where = location ? `${location.file}:${location.line}: ` : "";
  const missing = /^Could not resolve "(.*)"/.exec(text)?.[1];
  if (missing && isBuiltin(missing)) {
    return `${where}a plugin cannot use Node's module ${missing}\nhint: toolcrib-sdk has \`files\`, \`fetch\` and \`env\``;
  }
  if (text.startsWith("Top-level await"))
    return `${where}a plugin cannot await at the top level\nhint: await within a tool`;
  return where + text;
}

export async function bundle(project, roles) {
  const options = {
    stdin: { contents: mainModule(project, roles), resolveDir: ".", sourcefile: MAIN },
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
    plugins: [imports],
    target: "es2024",
    // See component/promise.js.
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
  const { outputFiles } = await load("esbuild")
    .build(options)
    .catch((failure) => {
      throw failure.errors?.length ? new BuildError(explain(failure.errors[0], project.entry)) : failure;
    });
  const output = (ending) => outputFiles.find(({ path }) => path.endsWith(ending)).text;
  const isAuthors = (file) =>
    file !== MAIN && !file.includes("node_modules/") && relative(sdk(""), file).startsWith("..");
  const placeTable = toPlaceTable(JSON.parse(output(".map")), isAuthors);
  // At the end, it moves no line.
  return {
    source: `${output(".js")}\nvar toolcribPlaceTable = ${JSON.stringify(JSON.stringify(placeTable))};\n`,
    placeTable,
  };
}
