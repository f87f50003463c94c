// Each of these is documented in index.d.ts.
export { attach } from "./src/content.js";
export { ToolError } from "./src/error.js";
export { files } from "./src/files.js";
export { fetch } from "./src/http.js";
export { json } from "./src/json.js";
export { ExactNumber } from "./src/number.js";
export { backend, plugin } from "./src/plugin.js";
export { log, progress } from "./src/reporting.js";
export { config, env } from "./src/settings.js";
export { skill } from "./src/skill.js";
export { storage } from "./src/storage.js";
export { tool } from "./src/tool.js";
export { tools } from "./src/tools.js";
