// The SDK's host under Node, for unit tests.
import fs from "node:fs";
import { join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";

import { toBytes } from "./bytes.js";
import { denied } from "./error.js";
import { json } from "./json.js";

const WASI_CODES = {
  ENOENT: "no-entry",
  EEXIST: "exist",
  EISDIR: "is-directory",
  ENOTDIR: "not-directory",
  ENOTEMPTY: "not-empty",
  EACCES: "access",
};
const SDK = fileURLToPath(new URL(".", import.meta.url));

function places(stack) {
  const frames = Array.from(stack.matchAll(/[ (]((?:file:\/\/)?\/.+):(\d+):\d+\)?$/gm), ([, file, line]) => {
    return { file: file.startsWith("file:") ? fileURLToPath(file) : file, line };
  });
  const isAuthors = ({ file }) =>
    !file.startsWith(SDK) && file !== join(SDK, "../testing.js") && !file.includes("node_modules");
  return frames.filter(isAuthors).map(({ file, line }) => `${relative(".", file)}:${line}`);
}

/** @returns {import("./host.js").Storage} */
function memoryStorage() {
  const store = new Map();
  const compare = (a, b) => Buffer.compare(toBytes(a), toBytes(b));
  return {
    get: (key) => store.get(key) ?? null,
    set: (key, value) => void store.set(key, value),
    delete: (key) => void store.delete(key),
    swap: (key, expected, value) => (store.get(key) ?? null) === expected && Boolean(store.set(key, value)),
    keys: (prefix, after) =>
      [...store.keys()]
        .filter((key) => key.startsWith(prefix) && (after === null || compare(key, after) > 0))
        .sort(compare),
  };
}

/** @returns {import("./host.js").Mount} */
function toMount({ path, mount = resolve(path), write = false }) {
  const bind = (operate) => (within, bytes) => {
    try {
      return operate(join(path, within), bytes);
    } catch (error) {
      throw { code: WASI_CODES[/** @type {{code: string}} */ (error).code] ?? "io" };
    }
  };
  return {
    path: mount,
    writable: write,
    read: bind((file) => new Uint8Array(fs.readFileSync(file))),
    write: bind(fs.writeFileSync),
    list: bind((folder) =>
      fs.readdirSync(folder, { withFileTypes: true }).map((it) => ({ name: it.name, isDirectory: it.isDirectory() })),
    ),
    makeDirectory: bind((folder) => fs.mkdirSync(folder)),
    remove: bind((file) => (fs.lstatSync(file).isDirectory() ? fs.rmdirSync(file) : fs.unlinkSync(file))),
  };
}

/**
 * @param {import("../testing.js").TestOptions} options
 * @param {import("../testing.js").HostEvent[]} events
 * @returns {import("./host.js").Host}
 */
export function standIn(options, events) {
  const given = (name) => {
    if (!options[name]) throw denied(`this needs the TestHost's option \`${name}\``);
    return options[name];
  };
  return {
    config: () => json.stringify(options.config ?? {}),
    env: (name) => options.env?.[name],
    log: (level, message) => void events.push({ type: "log", level, message }),
    places,
    report: (done, total, message) =>
      void events.push(json.parse(json.stringify({ type: "progress", done, total, message }))),
    partial: (text) => void events.push({ type: "partial", text }),
    storage: memoryStorage(),
    tools: {
      call: async (id, args) => json.stringify(await given("onCall")(id, json.parse(args))),
      chain: async (steps) => json.stringify(await given("onChain")(json.parse(steps))),
      search: (query, limit) => json.stringify(given("onSearch")(query).slice(0, limit)),
      describe: (id) => json.stringify(given("onDescribe")(id)),
      namespaces: () => given("namespaces"),
    },
    mounts: () => (options.files ?? []).map(toMount),
    async send({ method, url, headers, body }) {
      const reply = await given("onRequest")({ method, url: url.href, headers: Object.fromEntries(headers), body });
      return {
        status: reply.status ?? 200,
        headers: Object.entries(reply.headers ?? {}),
        body: toBytes(reply.body ?? ""),
      };
    },
  };
}
