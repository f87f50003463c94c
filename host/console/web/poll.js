// Reads that are repeated, and the banner that shows while any of them fails.
import { el, setChildren, skipUnchanged } from "./dom.js";

const RETRY_MS = 1500;

/** By poll, the message of each read that is failing. The banner shows the oldest. */
const failures = new Map();

const drawBanner = skipUnchanged((message) => {
  const banner = message && el("p", {}, el("strong", {}, message), " ", el("span", {}, "Trying again…"));
  setChildren(document.getElementById("trouble"), banner);
});

function updateBanner() {
  const [oldestMessage] = failures.values();
  drawBanner(oldestMessage ?? "");
}

function setFailure(pollId, error) {
  failures.set(pollId, error.message);
  updateBanner();
}

function clearFailure(pollId) {
  failures.delete(pollId);
  updateBanner();
}

function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Gives `{data}` or `{error}`. */
async function tryRead(read) {
  try {
    return { data: await read() };
  } catch (error) {
    return { error };
  }
}

/**
 * Gives `onData` what `read` returns, until `signal` aborts: every `intervalMs`, or else once.
 * A failed read is tried again, so that the page recovers when the server does.
 */
export async function poll({ read, onData, intervalMs, signal }) {
  const pollId = Symbol("poll");
  const onAbort = () => clearFailure(pollId);
  signal.addEventListener("abort", onAbort);
  while (!signal.aborted) {
    const { data, error } = await tryRead(read);
    if (signal.aborted) break;
    if (error) {
      setFailure(pollId, error);
      await sleep(RETRY_MS);
      continue;
    }
    clearFailure(pollId);
    onData(data);
    if (!intervalMs) break;
    await sleep(intervalMs);
  }
  signal.removeEventListener("abort", onAbort);
}

/** Hands out abort signals of which only the newest is live, so that only the latest read is shown. */
export class LatestSignal {
  #parentSignal;
  #controller;

  /** All signals abort when `parentSignal` does. */
  constructor(parentSignal) {
    this.#parentSignal = parentSignal;
    parentSignal.addEventListener("abort", () => this.#controller?.abort());
  }

  /** Aborts the previous signal, and gives a new one. */
  next() {
    this.#controller?.abort();
    this.#controller = new AbortController();
    if (this.#parentSignal.aborted) this.#controller.abort();
    return this.#controller.signal;
  }
}
