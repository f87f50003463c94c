// Absolute paths, over the folders that the host has granted.
import { toBytes, wellFormed } from "./bytes.js";
import { ToolError, denied, invalidInput } from "./error.js";
import { host } from "./host.js";

const REASONS = {
  "no-entry": "there is no such file or folder",
  exist: "it exists already",
  "is-directory": "it is a folder",
  // What WASI answers to reading a folder that it has opened.
  "bad-descriptor": "it is a folder",
  "not-directory": "it is not a folder",
  "not-empty": "it is not empty",
};
const REFUSALS = ["access", "not-permitted", "read-only"];

/** The names in a path, with `.` and `..` resolved. */
function split(path) {
  const names = [];
  for (const name of path.split("/")) {
    if (name === "..") names.pop();
    else if (name !== "" && name !== ".") names.push(name);
  }
  return names;
}

/** The innermost granted folder that holds `names`. */
function mountOf(names) {
  const holders = host()
    .mounts()
    .filter((mount) => split(mount.path).every((name, at) => name === names[at]));
  return holders.sort((a, b) => a.path.length - b.path.length).at(-1);
}

/**
 * @template T
 * @param {(mount: import("./host.js").Mount, relative: string) => T} operate
 */
function within(path, verb, operate) {
  path = wellFormed(path);
  if (!path.startsWith("/")) throw invalidInput(`cannot ${verb} ${path}: the path must be absolute`);
  const names = split(path);
  const mount = mountOf(names);
  const write = verb !== "read" && verb !== "list";
  if (!mount || (write && !mount.writable)) {
    const folder = mount?.path ?? `/${(verb === "list" ? names : names.slice(0, -1)).join("/")}`;
    const why = mount ? "its folder is granted only for reading" : "it is not in a granted folder";
    throw denied(`cannot ${verb} ${path}: ${why}`, { allow: { files: [{ path: folder, write }] } });
  }
  try {
    return operate(mount, names.slice(split(mount.path).length).join("/") || ".");
  } catch (thrown) {
    const { code } = /** @type {{code?: string}} */ (thrown);
    if (!code) throw thrown;
    if (REFUSALS.includes(code)) throw denied(`cannot ${verb} ${path}: it is not permitted`);
    throw new ToolError(`cannot ${verb} ${path}: ${REASONS[code] ?? code}`, { details: { reason: code } });
  }
}

/** @type {typeof import("../index.js").files} */
export const files = {
  mounts: () =>
    host()
      .mounts()
      .map(({ path, writable }) => ({ path, writable })),
  read: (path) => within(path, "read", (mount, at) => mount.read(at)),
  write: (path, content) => within(path, "write", (mount, at) => mount.write(at, toBytes(content))),
  list: (path) => within(path, "list", (mount, at) => mount.list(at)).sort((a, b) => (a.name < b.name ? -1 : 1)),
  makeDirectory: (path) => within(path, "make", (mount, at) => mount.makeDirectory(at)),
  remove: (path) => within(path, "remove", (mount, at) => mount.remove(at)),

  readText(path) {
    const bytes = files.read(path);
    try {
      return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
    } catch {
      throw new ToolError(`cannot read ${path}: it is not UTF-8 text`);
    }
  },
};
