// For the whole repository: it is run from the root.
import js from "@eslint/js";
import globals from "globals";
import ts from "typescript-eslint";

const engine = "plugins/quickjs/js/*.js";
const web = "host/console/web/*.js";

export default [
  { ignores: ["**/.node", "**/.toolcrib", "**/.venv", "target"] },
  js.configs.recommended,
  ...ts.configs.recommended.map((config) => ({ ...config, files: ["**/*.ts"] })),
  { ignores: [engine, web], languageOptions: { globals: globals.node } },
  // The console's test hands functions to the browser.
  { files: [web, "tests/clients/console.js"], languageOptions: { globals: globals.browser } },
  { files: ["host/container/runners/*.js"], languageOptions: { sourceType: "commonjs", globals: { json: "readonly" } } },
  {
    files: [engine],
    languageOptions: {
      sourceType: "script",
      globals: { DOMException: "readonly", atob: "readonly", btoa: "readonly", exports: "readonly", native: "readonly", performance: "readonly", require: "readonly" },
    },
  },
];
