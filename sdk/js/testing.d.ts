import type { Awaitable, JsonObject, Match, Plugin } from "./index.js";

/** Something that the plugin told the host. */
export type HostEvent =
  | { type: "log"; level: "debug" | "info" | "warn" | "error"; message: string }
  | { type: "progress"; done: number; total?: number; message?: string }
  | { type: "partial"; text: string };

/** What the plugin is given. It has storage, which starts empty; whatever else is left out is `permission_denied`. */
export interface TestOptions {
  config?: JsonObject;
  env?: Record<string, string>;
  /** Real folders, as in `allow.files`. */
  files?: { path: string; mount?: string; write?: boolean }[];
  /** Stands in for the network. Each redirect is a request of its own. */
  onRequest?(request: {
    method: string;
    url: string;
    headers: Record<string, string>;
    body: Uint8Array;
  }): Awaitable<{ status?: number; headers?: Record<string, string>; body?: string | Uint8Array }>;
  /** Stands in for other tools. */
  onCall?(id: string, args: JsonObject): unknown;
  /** Stands in for `tools.chain`. */
  onChain?(steps: JsonObject[]): unknown;
  /** Stands in for `tools.search`. */
  onSearch?(query: string): Partial<Match>[];
  /** Stands in for `tools.describe`. */
  onDescribe?(id: string): JsonObject;
  /** What `tools.namespaces` gives. */
  namespaces?: string[];
}

/**
 * Stands in for toolcrib, so that a plugin runs in Node with no WebAssembly. Values pass through JSON as a caller's do,
 * and a failure rejects with a `ToolError`. A plugin talks to the host that was last made or used, so use one at a
 * time.
 */
export class TestHost {
  constructor(plugin: Plugin, options?: TestOptions);
  /** Log lines, progress and partial output, in order. */
  readonly events: HostEvent[];
  /** What the last call attached, as MCP content. */
  content: JsonObject[];
  /** The MCP definitions of the plugin's tools, a backend's too. */
  definitions(): Promise<JsonObject[]>;
  /** Calls a tool. A zod schema checks the arguments; a plain JSON Schema is checked only by the real host. */
  call<Result = unknown>(name: string, args?: JsonObject): Promise<Result>;
  /** Runs every example, and rejects if there is none, or one fails or gives another `result` than it declares. */
  checkExamples(): Promise<void>;
  /** Gives the value of a program. */
  execute<Value = unknown>(language: string, code: string): Promise<Value>;
  /** Gives a skill's steps, each `{id, tool_id, inputs}`. */
  planSkill(name: string, input?: JsonObject): Promise<JsonObject[]>;
  /** Gives a skill's results, each `{step_id, value}` or `{step_id, error}`, and its error if it failed. */
  runSkill(name: string, input?: JsonObject): Promise<{ results: JsonObject[]; error?: JsonObject }>;
}
