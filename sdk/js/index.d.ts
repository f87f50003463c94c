/** A value, or a promise of one. */
export type Awaitable<T> = T | PromiseLike<T>;

/**
 * A JSON object. In any JSON value, an integer beyond 2^53 is a `bigint`, and a decimal that a `number` cannot hold is
 * an `ExactNumber`.
 */
export type JsonObject = Record<string, unknown>;

/** A schema from zod, or from another library that implements Standard Schema and Standard JSON Schema. */
export interface TypedSchema<Input = unknown, Output = Input> {
  readonly "~standard": {
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
    readonly jsonSchema: object;
  };
}

/** A plain JSON Schema. It gives TypeScript no types, and its defaults are not filled in. */
export type JsonSchema = JsonObject & { "~standard"?: never };

/** Either kind of schema. */
export type Schema = TypedSchema | JsonSchema;

/** What a schema gives once it has parsed a value. */
export type Parsed<S, Otherwise = JsonObject> = S extends TypedSchema<unknown, infer Output> ? Output : Otherwise;

/** What a schema accepts. */
export type Accepted<S> = S extends TypedSchema<infer Input, unknown> ? Input : JsonObject;

/** A call that shows how to use a tool. `toolcrib plugin test` runs it. */
export interface Example<Args = JsonObject, Result = unknown> {
  title: string;
  description?: string;
  args: Args;
  /** The exact result. */
  result?: Result;
  /** The result in words, where it is not always the same. */
  hint?: string;
}

/** What the catalogue says of a tool. */
export interface ToolInfo<Input extends Schema = Schema, Output extends Schema = Schema> {
  /** What it does. Models find and choose it by this. */
  description: string;
  /** A name for people. */
  title?: string;
  /** Longer guidance, which is shown on request. */
  notes?: string;
  tags?: readonly string[];
  /** The schema of its arguments, which is that of an object. By default it has none. */
  input?: Input;
  /** The schema of its result. */
  output?: Output;
  examples?: readonly NoInfer<Example<Accepted<Input>, Parsed<Output, unknown>>>[];
  /** It changes nothing. */
  readOnly?: boolean;
  /** It may delete or overwrite. */
  destructive?: boolean;
  /** A second call with the same arguments changes nothing more. */
  idempotent?: boolean;
  /** It reaches things outside, such as the web. */
  openWorld?: boolean;
}

/** A tool. In a test, `run` can be called as the plain function that it is. */
export interface Tool<Args = never, Result = unknown> {
  readonly run: (args: Args) => Awaitable<Result>;
}

/** Defines a tool. Its name is the key that it is given in {@link plugin}. */
export function tool<Input extends Schema = JsonSchema, Output extends Schema = JsonSchema>(
  spec: ToolInfo<Input, Output> & { run(args: Parsed<Input>): Awaitable<NoInfer<Parsed<Output, unknown>>> },
): Tool<Parsed<Input>, Parsed<Output, unknown>>;

/** A source of tools that depend on the config or on the world outside. */
export interface Backend<Data = unknown> {
  /** The tools as they are now. The host keeps each one's `data` as JSON, and hands it to `call`. */
  list(): Awaitable<readonly (ToolInfo & { name: string; data?: Data })[]>;
  /** Runs a tool. `args` have passed its input schema, and are as the caller wrote them. */
  call(request: { name: string; data: Data; args: JsonObject }): unknown;
  /** Throws unless calls can be expected to work. */
  health?(): Awaitable<void>;
}

/** Defines a backend, inferring the type of `data` from `list`. */
export function backend<Data = null>(spec: Backend<Data>): Backend<Data>;

/** Runs programs for `execute_code`. */
export interface Executor {
  /** In lower case. Only those that the operator's `allow.languages` names are used. */
  languages: readonly string[];
  /** Gives the program's value. `console` is its output, and an error has its place in `details.line`. */
  execute(request: { language: string; code: string }): unknown;
}

/** A call that a skill means to make, with those of the arguments that are known. */
export interface Step {
  id: string;
  tool: string;
  args?: JsonObject;
}

/** The results of a skill's run. The caller gets them in the order in which they began, even if the run fails. */
export interface Steps {
  /** Calls a tool as the step `id`. Use `tools.call` for one whose result the caller need not see. */
  call<Result = unknown>(id: string, tool: string, args?: JsonObject): Promise<Result>;
  /** Does work of the skill's own as the step `id`. */
  run<Result>(id: string, work: () => Awaitable<Result>): Promise<Result>;
}

/**
 * A workflow. The host may run it again from the start, so its calls should follow from its input and earlier results.
 */
export interface Skill<Input = never> {
  readonly run: (input: Input, steps: Steps) => unknown;
}

/** Defines a skill. Its name is the key that it is given in {@link plugin}. */
export function skill<Input extends Schema = JsonSchema>(spec: {
  description: string;
  /** Longer guidance for a model. */
  instructions?: string;
  input?: Input;
  /** Its usual course, whatever the input. */
  outline?: readonly Step[];
  /** What `run` would do; by default the outline. It may look tools up, and do nothing else. */
  plan?(input: Parsed<Input>): Awaitable<readonly Step[]>;
  run(input: Parsed<Input>, steps: Steps): unknown;
}): Skill<Parsed<Input>>;

/** What a plugin is made of. It needs at least one of `tools`, `backend`, `executor` and `skills`. */
export interface PluginSpec {
  /** By default the name that it is built under. The version and description are those in package.json. */
  name?: string;
  tools?: Record<string, Tool>;
  backend?: Backend;
  executor?: Executor;
  skills?: Record<string, Skill>;
  /** The schema that the operator's `config` must fit. */
  config?: Schema;
  /** The access that it needs, in the shape of the operator's `allow`. Asking grants nothing. */
  requests?: JsonObject;
}

declare const brand: unique symbol;

/** What {@link plugin} makes. */
export interface Plugin {
  readonly [brand]: true;
}

/** Makes the plugin, which must be the default export of `src/plugin.js` or `src/plugin.ts`. */
export function plugin(spec: PluginSpec): Plugin;

/** The codes that the host passes on. It reports any other as `execution_failed`, with yours in `details.code`. */
export type ErrorCode =
  | "execution_failed"
  | "validation_input"
  | "permission_denied"
  | "rate_limited"
  | "limit_exceeded"
  | "timeout"
  | "no_backends"
  | (string & {});

/**
 * A failure that a tool means, or that the host reports. Any other exception is a bug, and is logged with its place.
 */
export class ToolError extends Error {
  /** Say why, and what would help: a model will read it. The code is `execution_failed` by default. */
  constructor(message: string, options?: { code?: ErrorCode; details?: JsonObject; cause?: unknown });
  code: ErrorCode;
  /** Facts that a program can act on. */
  details: JsonObject | undefined;
}

/** The operator's `config`, parsed by `schema` if one is given. */
export function config<S extends Schema = JsonSchema>(schema?: S): Parsed<S>;

/** An environment variable, if it is set and `allow.env` names it. */
export function env(name: string): string | undefined;

/** Writes a line to the operator's log. `debug` is hidden by default. */
export const log: Record<"debug" | "info" | "warn" | "error", (message: string) => void>;

/** Tells the caller how a long call is going, if the caller is listening. */
export const progress: {
  /** Says that `done` units of work, out of `total` if that is known, are finished. */
  report(done: number, total?: number, message?: string): void;
  /** Sends the next piece of output ahead of the result, which must still be whole. */
  partial(text: string): void;
};

/** Sends content along with the result of the running call, if that succeeds. */
export const attach: {
  image(bytes: Uint8Array, mimeType: string): void;
  audio(bytes: Uint8Array, mimeType: string): void;
  link(uri: string, name: string): void;
};

/** A number that a `number` cannot hold, such as 0.1234567890123456789012 or 1e400. Arithmetic on it throws. */
export class ExactNumber {
  /** `digits` must be a number as JSON spells it. */
  constructor(digits: string | number | bigint);
  /** What is written for it in JSON. */
  readonly text: string;
  toString(): string;
  /** The nearest `number`. */
  toNumber(): number;
}

/**
 * Like `JSON`, but with `bigint` and `ExactNumber` both ways. A `Map` is written as an object, a `Set` as an array.
 * What JSON lacks, such as NaN or an invalid `Date`, is a `TypeError` that names its path.
 */
export const json: {
  parse<Value = unknown>(text: string): Value;
  stringify(value: unknown): string;
};

/** JSON values that outlive calls and restarts. It needs `allow.storage`. */
export const storage: {
  get<Value = unknown>(key: string): Value | undefined;
  /** Past the quota it fails with `limit_exceeded`, and changes nothing. */
  set(key: string, value: unknown): void;
  delete(key: string): void;
  /** Stores and gives what `change` makes of the value. If another call gets in between, `change` runs again. */
  update<Value>(key: string, change: (value: Value | undefined) => Value): Value;
  /** All the keys that start with `prefix`, sorted. */
  keys(prefix?: string): string[];
};

/** The folders that `allow.files` grants. Paths are absolute, and any outside them is `permission_denied`. */
export const files: {
  /** The granted folders, as the plugin sees them. */
  mounts(): { path: string; writable: boolean }[];
  read(path: string): Uint8Array;
  /** Fails unless the file is UTF-8. */
  readText(path: string): string;
  /** Makes the file, or replaces what it holds. */
  write(path: string, content: string | Uint8Array): void;
  /** What a folder holds, sorted by name. */
  list(path: string): { name: string; isDirectory: boolean }[];
  /** Makes a folder, in one that exists. */
  makeDirectory(path: string): void;
  /** Removes a file or an empty folder. */
  remove(path: string): void;
};

/** How {@link fetch} makes its request. */
export interface FetchOptions {
  /** `GET` by default. */
  method?: string;
  headers?: Record<string, string>;
  body?: string | Uint8Array | undefined;
  /** A body to send as JSON, with that `content-type`. */
  json?: unknown;
  /** With `manual`, a redirect is the response. A 301 or 302 that answers a POST always is. */
  redirect?: "follow" | "manual";
}

/** A whole response, whatever its status. */
export interface FetchResponse {
  /** Where it came from, after any redirects. */
  readonly url: string;
  readonly status: number;
  /** Whether the status is 2xx. */
  readonly ok: boolean;
  /** Names are in lower case. */
  readonly headers: ReadonlyMap<string, string>;
  bytes(): Promise<Uint8Array>;
  text(): Promise<string>;
  json<Value = unknown>(): Promise<Value>;
  /** Unless it is `ok`, throws a {@link ToolError} with the start of the body, and `details.status`. */
  throwForStatus(): FetchResponse;
}

/** Makes a request to an origin that `allow.http` grants. Requests are made one at a time. */
export function fetch(url: string | { readonly href: string }, options?: FetchOptions): Promise<FetchResponse>;

/** A tool that a search found. */
export interface Match {
  id: string;
  name: string;
  namespace: string;
  shortDescription: string;
  tags: string[];
}

/** The other tools that `allow.tools` names. */
export const tools: {
  /** Gives a tool's result, or rejects with its {@link ToolError}. Calls overlap, as under `Promise.all`. */
  call<Result = unknown>(id: string, args?: JsonObject): Promise<Result>;
  /** Runs a chain. `steps` and the result are those of the meta-tool `run_chain`. */
  chain<Result = unknown>(steps: readonly JsonObject[]): Promise<Result>;
  /** The best matches for `query`: 20 by default, and at most 100. */
  search(query: string, limit?: number): Match[];
  /** All that is known of a tool. Its MCP definition is under `tool`. */
  describe(id: string): JsonObject;
  /** The namespaces that have tools, sorted. */
  namespaces(): string[];
};
