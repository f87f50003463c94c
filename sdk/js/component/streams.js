// Whole byte strings, over `wasi:io`.
import { concat } from "../src/bytes.js";

const CHUNK = 65536n;

export function writeAll(stream, bytes) {
  using ready = stream.subscribe();
  for (let at = 0; at < bytes.length;) {
    ready.block();
    const chunk = bytes.slice(at, at + Number(stream.checkWrite()));
    stream.write(chunk);
    at += chunk.length;
  }
  stream.blockingFlush();
}

export function readAll(stream) {
  const chunks = [];
  try {
    for (;;) chunks.push(stream.blockingRead(CHUNK));
  } catch (thrown) {
    if (/** @type {{payload?: {tag: string}}} */ (thrown).payload?.tag !== "closed") throw thrown;
  }
  return concat(chunks);
}
