// Random numbers from the host. The engine's own generator is in the snapshot, so it would repeat itself in every call.
import source from "wasi:random/random@0.2.0";

import { isConnected } from "../src/host.js";

const WORDS_IN_A_BATCH = 128;
const engineRandom = Math.random;

const words = new Uint32Array(WORDS_IN_A_BATCH);
let unused = 0;

function getRandomValues(view) {
  if (!isConnected())
    throw new Error("random values made at the top level would be the same in every call: make them in a tool");
  new Uint8Array(view.buffer, view.byteOffset, view.byteLength).set(source.getRandomBytes(BigInt(view.byteLength)));
  return view;
}

function randomUUID() {
  const bytes = getRandomValues(new Uint8Array(16));
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

export function random() {
  if (!isConnected()) return engineRandom();
  if (unused === 0) unused = getRandomValues(words).length;
  return ((words[--unused] >>> 11) * 2 ** 32 + words[--unused]) / 2 ** 53;
}

export const crypto = { getRandomValues, randomUUID };
