// With `node --import toolcrib-sdk/register`, Node 20 can import TypeScript, and shows its lines in stack traces.
import { register } from "node:module";

process.setSourceMapsEnabled(true);
register("./builder/typescript-hooks.js", import.meta.url);
