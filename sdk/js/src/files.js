// Absolute paths, over the folders that the host has granted.
import { toBytes, wellFormed } from "./bytes.js";
import { ToolError, denied, invalidInput } from "./error.js";
import { host } from "./host.js";

/** The words for each of WASI's error codes. */
const FAILURE_REASONS = {
  "no-entry": "there is no such file or folder",
  exist: "it exists already",
  "is-directory": "it is a folder",
  // What WASI answers to reading a folder that it has opened.
  "bad-descriptor": "it is a folder",
  "not-directory": "it is not a folder",
  "not-empty": "it is not empty",
};
const PERMISSION_CODES = ["access", "not-permitted", "read-only"];

/** The segments of a path, with `.` and `..` resolved. */
function splitPath(path) {
  const segments = [];
  for (const segment of path.split("/")) {
    if (segment === "..") {
      segments.pop();
    } else if (segment !== "" && segment !== ".") {
      segments.push(segment);
    }
  }
  return segments;
}

function isWithinMount(segments, mount) {
  return splitPath(mount.path).every((segment, index) => segment === segments[index]);
}

/** The innermost granted folder that holds the path with these `segments`. */
function findMount(segments) {
  const mounts = host().mounts();
  const enclosingMounts = mounts.filter((mount) => isWithinMount(segments, mount));
  enclosingMounts.sort((left, right) => left.path.length - right.path.length);
  return enclosingMounts.at(-1);
}

/** The details of a denial, which name the grant that would allow the operation. */
function suggestGrant(folder, write) {
  return { allow: { files: [{ path: folder, write }] } };
}

/**
 * Checks that `path` is granted for the operation `verb`, and runs that in the mount which holds the path.
 *
 * @template T
 * @param {"read" | "list" | "write" | "make" | "remove"} verb
 * @param {(mount: import("./host.js").Mount, relativePath: string) => T} operate
 */
function inMount(rawPath, verb, operate) {
  const path = wellFormed(rawPath);
  if (!path.startsWith("/")) throw invalidInput(`cannot ${verb} ${path}: the path must be absolute`);
  const segments = splitPath(path);
  const mount = findMount(segments);
  const needsWrite = verb !== "read" && verb !== "list";
  if (!mount) {
    const folderSegments = verb === "list" ? segments : segments.slice(0, -1);
    const details = suggestGrant(`/${folderSegments.join("/")}`, needsWrite);
    throw denied(`cannot ${verb} ${path}: it is not in a granted folder`, details);
  }
  if (needsWrite && !mount.writable) {
    const details = suggestGrant(mount.path, needsWrite);
    throw denied(`cannot ${verb} ${path}: its folder is granted only for reading`, details);
  }

  const relativePath = segments.slice(splitPath(mount.path).length).join("/") || ".";
  try {
    return operate(mount, relativePath);
  } catch (thrown) {
    const { code } = /** @type {{code?: string}} */ (thrown);
    if (!code) throw thrown;
    if (PERMISSION_CODES.includes(code)) throw denied(`cannot ${verb} ${path}: it is not permitted`);
    throw new ToolError(`cannot ${verb} ${path}: ${FAILURE_REASONS[code] ?? code}`, { details: { reason: code } });
  }
}

/** @type {typeof import("../index.js").files} */
export const files = {
  read: (path) => inMount(path, "read", (mount, relativePath) => mount.read(relativePath)),
  makeDirectory: (path) => inMount(path, "make", (mount, relativePath) => mount.makeDirectory(relativePath)),
  remove: (path) => inMount(path, "remove", (mount, relativePath) => mount.remove(relativePath)),

  write(path, content) {
    inMount(path, "write", (mount, relativePath) => mount.write(relativePath, toBytes(content)));
  },

  list(path) {
    const entries = inMount(path, "list", (mount, relativePath) => mount.list(relativePath));
    return entries.sort((left, right) => (left.name < right.name ? -1 : 1));
  },

  mounts() {
    const mounts = host().mounts();
    return mounts.map(({ path, writable }) => ({ path, writable }));
  },

  readText(path) {
    const bytes = files.read(path);
    try {
      return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
    } catch {
      throw new ToolError(`cannot read ${path}: it is not UTF-8 text`);
    }
  },
};
