// Random numbers from the host. The engine's generator is in the snapshot, so it would repeat itself in every call.
import wasiRandom from "wasi:random/random@0.2.0";

import { isConnected } from "../src/host.js";

const WORDS_PER_BATCH = 128;
const engineRandom = Math.random;

/** `random` takes 32-bit words from the end of this batch. */
const words = new Uint32Array(WORDS_PER_BATCH);
let wordsLeft = 0;

function getRandomValues(view) {
  if (!isConnected()) {
    throw new Error("random values made at the top level would be the same in every call: make them in a tool");
  }
  const bytes = new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
  bytes.set(wasiRandom.getRandomBytes(BigInt(view.byteLength)));
  return view;
}

function randomUUID() {
  const bytes = getRandomValues(new Uint8Array(16));
  // These bits mark a UUID of version 4, in the variant of RFC 9562.
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

export function random() {
  if (!isConnected()) return engineRandom();
  if (wordsLeft === 0) {
    getRandomValues(words);
    wordsLeft = words.length;
  }
  wordsLeft -= 2;
  // A double holds 53 bits: 21 from one word, and 32 from the other.
  const highBits = words[wordsLeft + 1] >>> 11;
  const lowBits = words[wordsLeft];
  return (highBits * 2 ** 32 + lowBits) / 2 ** 53;
}

export const crypto = { getRandomValues, randomUUID };
