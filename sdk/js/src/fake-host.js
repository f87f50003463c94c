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
const SDK_SOURCE_FOLDER = fileURLToPath(new URL(".", import.meta.url));
const TESTING_MODULE = join(SDK_SOURCE_FOLDER, "../testing.js");
/** Captures the path or `file:` URL of a frame in Node's stack traces, and its line. */
const STACK_FRAME = /[ (]((?:file:\/\/)?\/.+):(\d+):\d+\)?$/gm;

function isAuthorFile(file) {
  return !file.startsWith(SDK_SOURCE_FOLDER) && file !== TESTING_MODULE && !file.includes("node_modules");
}

function authorLocations(stack) {
  const locations = [];
  for (const [, pathOrUrl, line] of stack.matchAll(STACK_FRAME)) {
    const file = pathOrUrl.startsWith("file:") ? fileURLToPath(pathOrUrl) : pathOrUrl;
    if (isAuthorFile(file)) locations.push(`${relative(".", file)}:${line}`);
  }
  return locations;
}

/** toolcrib orders keys by their UTF-8 bytes. */
function compareKeys(left, right) {
  return Buffer.compare(toBytes(left), toBytes(right));
}

/** @returns {import("./host.js").Storage} */
function createMemoryStorage() {
  const store = new Map();
  return {
    get(key) {
      return store.get(key) ?? null;
    },
    set(key, value) {
      store.set(key, value);
    },
    delete(key) {
      store.delete(key);
    },
    swap(key, expected, value) {
      const current = store.get(key) ?? null;
      if (current !== expected) return false;
      store.set(key, value);
      return true;
    },
    keys(prefix, after) {
      const matching = [...store.keys()].filter((key) => key.startsWith(prefix));
      const remaining = matching.filter((key) => after === null || compareKeys(key, after) > 0);
      return remaining.sort(compareKeys);
    },
  };
}

function readFile(path) {
  return new Uint8Array(fs.readFileSync(path));
}

function listFolder(path) {
  const entries = fs.readdirSync(path, { withFileTypes: true });
  return entries.map((entry) => ({ name: entry.name, isDirectory: entry.isDirectory() }));
}

function removeFileOrFolder(path) {
  if (fs.lstatSync(path).isDirectory()) {
    fs.rmdirSync(path);
  } else {
    fs.unlinkSync(path);
  }
}

/** A mount's functions throw `{code}`, with WASI's error code. */
function callFilesystem(call) {
  try {
    return call();
  } catch (error) {
    const { code } = /** @type {{code: string}} */ (error);
    throw { code: WASI_CODES[code] ?? "io" };
  }
}

/** @returns {import("./host.js").Mount} */
function toMount({ path: folder, mount = resolve(folder), write = false }) {
  return {
    path: mount,
    writable: write,
    read: (path) => callFilesystem(() => readFile(join(folder, path))),
    write: (path, bytes) => callFilesystem(() => fs.writeFileSync(join(folder, path), bytes)),
    list: (path) => callFilesystem(() => listFolder(join(folder, path))),
    makeDirectory: (path) => callFilesystem(() => fs.mkdirSync(join(folder, path))),
    remove: (path) => callFilesystem(() => removeFileOrFolder(join(folder, path))),
  };
}

/** An option that a test leaves out is like a grant that the operator has not made. */
function requireOption(options, name) {
  if (!options[name]) throw denied(`this needs the TestHost's option \`${name}\``);
  return options[name];
}

/** @returns {import("./host.js").Tools} */
function createFakeTools(options) {
  return {
    async call(id, args) {
      const onCall = requireOption(options, "onCall");
      return json.stringify(await onCall(id, json.parse(args)));
    },
    async chain(steps) {
      const onChain = requireOption(options, "onChain");
      return json.stringify(await onChain(json.parse(steps)));
    },
    search(query, limit) {
      const onSearch = requireOption(options, "onSearch");
      return json.stringify(onSearch(query).slice(0, limit));
    },
    describe(id) {
      const onDescribe = requireOption(options, "onDescribe");
      return json.stringify(onDescribe(id));
    },
    namespaces: () => requireOption(options, "namespaces"),
  };
}

/**
 * @param {import("../testing.js").TestOptions} options
 * @param {import("../testing.js").HostEvent[]} events
 * @returns {import("./host.js").Host}
 */
export function createFakeHost(options, events) {
  return {
    config: () => json.stringify(options.config ?? {}),
    env: (name) => options.env?.[name],
    authorLocations,
    storage: createMemoryStorage(),
    tools: createFakeTools(options),
    mounts: () => (options.files ?? []).map(toMount),

    log(level, message) {
      events.push({ type: "log", level, message });
    },

    report(done, total, message) {
      // The trip through JSON drops the fields that are undefined.
      events.push(json.parse(json.stringify({ type: "progress", done, total, message })));
    },

    partial(text) {
      events.push({ type: "partial", text });
    },

    async send({ method, url, headers, body }) {
      const onRequest = requireOption(options, "onRequest");
      const reply = await onRequest({ method, url: url.href, headers: Object.fromEntries(headers), body });
      return {
        status: reply.status ?? 200,
        headers: Object.entries(reply.headers ?? {}),
        body: toBytes(reply.body ?? ""),
      };
    },
  };
}
