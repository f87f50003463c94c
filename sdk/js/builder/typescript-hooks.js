// Node's module hooks, to import TypeScript as the bundler does.
import { readFile } from "node:fs/promises";

import { loadBuildTool } from "./project.js";

/** @type {import("node:module").ResolveHook} */
export const resolve = async (specifier, context, next) => {
  try {
    return await next(specifier, context);
  } catch (error) {
    if (!specifier.startsWith(".")) throw error;
    try {
      // TypeScript lets `./a` and `./a.js` stand for `./a.ts`.
      return await next(specifier.replace(/(\.js)?$/, ".ts"), context);
    } catch {
      // The first error names the file as the author wrote it.
      throw error;
    }
  }
};

/** @type {import("node:module").LoadHook} */
export const load = async (url, context, next) => {
  if (!url.endsWith(".ts")) return next(url, context);
  const options = {
    loader: "ts",
    format: "esm",
    target: `node${process.versions.node}`,
    sourcemap: "inline",
    sourcefile: url,
  };
  const esbuild = loadBuildTool("esbuild");
  const source = await readFile(new URL(url), "utf8");
  const { code } = await esbuild.transform(source, options);
  return { format: "module", source: code, shortCircuit: true };
};
