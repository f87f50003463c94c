// Granted folders, over `wasi:filesystem`.
import preopens from "wasi:filesystem/preopens@0.2.0";

import { concat } from "../src/bytes.js";
import { attempt } from "./failure.js";

const CHUNK = 65536;

const open = (folder, path, how, access) => folder.openAt({ symlinkFollow: true }, path, how, access);

function read(folder, path) {
  using file = open(folder, path, {}, { read: true });
  const chunks = [];
  for (let at = 0; ;) {
    const [chunk, isLast] = file.read(BigInt(CHUNK), BigInt(at));
    chunks.push(chunk);
    at += chunk.length;
    if (isLast) return concat(chunks);
  }
}

function write(folder, path, bytes) {
  using file = open(folder, path, { create: true, truncate: true }, { write: true });
  for (let at = 0; at < bytes.length;) at += Number(file.write(bytes.slice(at, at + CHUNK), BigInt(at)));
}

function list(folder, path) {
  using directory = open(folder, path, { directory: true }, { read: true });
  using stream = directory.readDirectory();
  const entries = [];
  for (let entry; (entry = stream.readDirectoryEntry());)
    entries.push({ name: entry.name, isDirectory: entry.type === "directory" });
  return entries;
}

function remove(folder, path) {
  try {
    folder.removeDirectoryAt(path);
  } catch (thrown) {
    if (/** @type {{payload?: string}} */ (thrown).payload !== "not-directory") throw thrown;
    folder.unlinkFileAt(path);
  }
}

const makeDirectory = (folder, path) => folder.createDirectoryAt(path);

/** @returns {import("../src/host.js").Mount} */
function toMount([folder, path]) {
  const bind = (operate) => (relative, bytes) =>
    attempt(
      () => operate(folder, relative, bytes),
      (code) => ({ code }),
    );
  const writable = folder.getFlags().mutateDirectory;
  return {
    path,
    writable,
    read: bind(read),
    write: bind(write),
    list: bind(list),
    makeDirectory: bind(makeDirectory),
    remove: bind(remove),
  };
}

/** @type {import("../src/host.js").Mount[] | undefined} */
let granted;

export const mounts = () => (granted ??= /** @type {[unknown, string][]} */ (preopens.getDirectories()).map(toMount));
