// For the whole repository: it is run from the root.
import js from "@eslint/js";
import globals from "globals";

const engine = "plugins/quickjs/js/*.js";

export default [
  { ignores: ["**/.node", "**/.venv", "target"] },
  js.configs.recommended,
  { ignores: [engine], languageOptions: { globals: globals.node } },
  { files: ["host/container/runners/*.js"], languageOptions: { sourceType: "commonjs", globals: { json: "readonly" } } },
  {
    files: [engine],
    languageOptions: {
      sourceType: "script",
      globals: { DOMException: "readonly", exports: "readonly", native: "readonly", performance: "readonly", require: "readonly" },
    },
  },
];
