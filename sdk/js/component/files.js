// Granted folders, over `wasi:filesystem`.
import preopens from "wasi:filesystem/preopens@0.2.0";

import { concat } from "../src/bytes.js";
import { callImport } from "./failure.js";

const CHUNK_BYTES = 65536;

function open(folder, path, openFlags, descriptorFlags) {
  return folder.openAt({ symlinkFollow: true }, path, openFlags, descriptorFlags);
}

function read(folder, path) {
  using file = open(folder, path, {}, { read: true });
  const chunks = [];
  let offset = 0;
  while (true) {
    const [chunk, isLast] = file.read(BigInt(CHUNK_BYTES), BigInt(offset));
    chunks.push(chunk);
    offset += chunk.length;
    if (isLast) return concat(chunks);
  }
}

function write(folder, path, bytes) {
  using file = open(folder, path, { create: true, truncate: true }, { write: true });
  let offset = 0;
  while (offset < bytes.length) {
    const written = file.write(bytes.slice(offset, offset + CHUNK_BYTES), BigInt(offset));
    offset += Number(written);
  }
}

function list(folder, path) {
  using directory = open(folder, path, { directory: true }, { read: true });
  using stream = directory.readDirectory();
  const entries = [];
  while (true) {
    const entry = stream.readDirectoryEntry();
    if (!entry) return entries;
    entries.push({ name: entry.name, isDirectory: entry.type === "directory" });
  }
}

function remove(folder, path) {
  try {
    folder.removeDirectoryAt(path);
  } catch (thrown) {
    if (/** @type {{payload?: string}} */ (thrown).payload !== "not-directory") throw thrown;
    folder.unlinkFileAt(path);
  }
}

/** A mount's functions throw `{code}`, with WASI's error code. */
function callFilesystem(call) {
  return callImport(call, (code) => ({ code }));
}

/** @returns {import("../src/host.js").Mount} */
function toMount([folder, mountPath]) {
  return {
    path: mountPath,
    writable: folder.getFlags().mutateDirectory,
    read: (path) => callFilesystem(() => read(folder, path)),
    write: (path, bytes) => callFilesystem(() => write(folder, path, bytes)),
    list: (path) => callFilesystem(() => list(folder, path)),
    makeDirectory: (path) => callFilesystem(() => folder.createDirectoryAt(path)),
    remove: (path) => callFilesystem(() => remove(folder, path)),
  };
}

/** @type {import("../src/host.js").Mount[] | undefined} */
let cachedMounts;

export function mounts() {
  cachedMounts ??= /** @type {[unknown, string][]} */ (preopens.getDirectories()).map(toMount);
  return cachedMounts;
}
