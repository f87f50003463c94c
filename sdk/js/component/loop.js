// The event loop. It has two sources of events, calls to other tools and timers, and the host waits for both at once.
import toolsImport from "toolcrib:plugin/tools@0.1.0";

import { logUncaught } from "../src/error.js";
import { fromWitError } from "./failure.js";
import { runJobs, takeUnhandledRejections } from "./promise.js";

const MAX_WAIT_MS = 2 ** 32 - 1;

/** By ticket, how to settle each call that is running. */
const runningCalls = new Map();
/** The timers that are set, with the soonest first. */
let timers = [];
let lastTimerId = 0;

export function setTimeout(callback, ms, ...args) {
  const due = performance.now() + Math.max(Number(ms) || 0, 0);
  const index = timers.findLastIndex((timer) => timer.due <= due) + 1;
  lastTimerId++;
  timers.splice(index, 0, { id: lastTimerId, due, fire: () => callback(...args) });
  return lastTimerId;
}

export function clearTimeout(id) {
  timers = timers.filter((timer) => timer.id !== id);
}

/** @returns {Promise<string>} */
export function waitForCall(ticket) {
  return new Promise((resolve, reject) => runningCalls.set(ticket, { resolve, reject }));
}

/** Gives `null`, which is WIT's `none`, if no timer is set. */
function msUntilNextTimer() {
  if (timers.length === 0) return null;
  const ms = Math.ceil(timers[0].due - performance.now());
  return Math.max(Math.min(ms, MAX_WAIT_MS), 0);
}

function settleCall({ ticket, outcome }) {
  const { resolve, reject } = runningCalls.get(ticket);
  runningCalls.delete(ticket);
  if (outcome.tag === "ok") {
    resolve(outcome.val);
  } else {
    reject(fromWitError(outcome.val));
  }
}

function handleNextEvent() {
  if (runningCalls.size === 0 && timers.length === 0) {
    throw new Error("the call waits for a promise that nothing will settle");
  }
  const finishedCall = toolsImport.wait(msUntilNextTimer());
  if (finishedCall) {
    settleCall(finishedCall);
  } else if (timers.length > 0 && timers[0].due <= performance.now()) {
    timers.shift().fire();
  }
}

/** Runs the event loop until `promise` settles, and gives its value or throws its error. */
function blockOn(promise) {
  /** @type {{value?: unknown, error?: unknown} | undefined} */
  let outcome;
  promise.then(
    (value) => {
      outcome = { value };
    },
    (error) => {
      outcome = { error };
    },
  );
  runJobs();
  while (!outcome) {
    handleNextEvent();
    runJobs();
  }
  if ("error" in outcome) throw outcome.error;
  return outcome.value;
}

/**
 * Gives the value of `work`, waiting for it if it is a promise.
 * What `work` leaves unfinished is dropped, so that a kept instance starts each call clean.
 */
export function runToCompletion(work) {
  try {
    const result = work();
    return result instanceof Promise ? blockOn(result) : result;
  } finally {
    runJobs();
    takeUnhandledRejections().forEach(logUncaught);
    runningCalls.clear();
    timers.length = 0;
  }
}
