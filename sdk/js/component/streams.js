// Whole byte strings, over `wasi:io`.
import { concat } from "../src/bytes.js";

const CHUNK_BYTES = 65536n;

export function writeAll(stream, bytes) {
  using ready = stream.subscribe();
  let offset = 0;
  while (offset < bytes.length) {
    ready.block();
    const chunk = bytes.slice(offset, offset + Number(stream.checkWrite()));
    stream.write(chunk);
    offset += chunk.length;
  }
  stream.blockingFlush();
}

export function readAll(stream) {
  const chunks = [];
  try {
    while (true) {
      chunks.push(stream.blockingRead(CHUNK_BYTES));
    }
  } catch (thrown) {
    // WASI reports the end of a stream as the error `closed`.
    if (/** @type {{payload?: {tag: string}}} */ (thrown).payload?.tag !== "closed") throw thrown;
  }
  return concat(chunks);
}
