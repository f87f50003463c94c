// The event loop. It has two sources of events, calls to other tools and timers, and the host waits for both at once.
import toolsImport from "toolcrib:plugin/tools@0.1.0";

import { logUncaught } from "../src/error.js";
import { fromWit } from "./failure.js";
import { runJobs, takeUnhandled } from "./promise.js";

const MAX_WAIT_MS = 2 ** 32 - 1;

/** By ticket, how to settle each call that is running. */
const calls = new Map();
/** The soonest is first. */
let timers = [];
let lastTimer = 0;

export function setTimeout(callback, ms, ...args) {
  const due = performance.now() + Math.max(Number(ms) || 0, 0);
  const at = timers.findLastIndex((timer) => timer.due <= due) + 1;
  timers.splice(at, 0, { id: ++lastTimer, due, fire: () => callback(...args) });
  return lastTimer;
}

export function clearTimeout(id) {
  timers = timers.filter((timer) => timer.id !== id);
}

/** @returns {Promise<string>} */
export const outcomeOf = (ticket) => new Promise((resolve, reject) => calls.set(ticket, { resolve, reject }));

function handleNextEvent() {
  if (calls.size === 0 && timers.length === 0) throw new Error("the call waits for a promise that nothing will settle");
  const ms = timers.length > 0 ? Math.min(Math.ceil(timers[0].due - performance.now()), MAX_WAIT_MS) : null;
  const finished = toolsImport.wait(ms === null ? null : Math.max(ms, 0));
  if (finished) {
    const { ticket, outcome } = finished;
    const { resolve, reject } = calls.get(ticket);
    calls.delete(ticket);
    if (outcome.tag === "ok") resolve(outcome.val);
    else reject(fromWit(outcome.val));
  } else if (timers[0]?.due <= performance.now()) {
    timers.shift().fire();
  }
}

function waitFor(promise) {
  /** @type {{value?: unknown, error?: unknown} | undefined} */
  let outcome;
  promise.then(
    (value) => (outcome = { value }),
    (error) => (outcome = { error }),
  );
  for (runJobs(); !outcome; runJobs()) handleNextEvent();
  if ("error" in outcome) throw outcome.error;
  return outcome.value;
}

/** Gives what `work` comes to. What it leaves unfinished is dropped, so that a kept instance starts each call clean. */
export function runToEnd(work) {
  try {
    const result = work();
    return result instanceof Promise ? waitFor(result) : result;
  } finally {
    runJobs();
    takeUnhandled().forEach(logUncaught);
    calls.clear();
    timers.length = 0;
  }
}
