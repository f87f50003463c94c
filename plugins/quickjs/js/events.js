// What a script can wait for: tool calls and timers.
const { encodeInput, decode } = require("json");

// How long the timers that are left may hold up a script that has its value.
const TIMER_GRACE_MS = 500;
// How far off the next timer may be for a script that has ended without a value.
const MAX_TIMER_WAIT_MS = 2000;
// Further calls wait in a queue, since the host bounds how many are under way.
const MAX_RUNNING_CALLS = 64;
const DEFAULT_SEARCH_LIMIT = 20;
// `native.lookUp` always takes a limit, which only a search uses.
const UNUSED_LIMIT = 0;
// The second argument of `native.print`.
const TO_STDERR = true;

// ---- Tool calls ----

// By each running call's number, the function that takes its outcome.
const runningCalls = new Map();
// For each call that waits for its turn, the function that lets it start.
const queuedCalls = [];
let lastCallNumber = 0;

// Makes the error that a request will throw if it fails. Made with the request, its stack has the script's line.
function prepareError(toolId) {
  const error = new Error();
  if (toolId !== undefined) error.tool_id = `${toolId}`;
  return error;
}

// An outcome has either `value` or `error`, as JSON text.
function unwrapOutcome(preparedError, outcome) {
  if (outcome.error !== undefined) {
    throw Object.assign(preparedError, { name: "ToolError" }, decode(outcome.error));
  }
  return decode(outcome.value);
}

// With no `toolId`, the `input` is the steps of a chain.
async function callToolOrChain(toolId, input) {
  const error = prepareError(toolId);
  const json = encodeInput(input, toolId === undefined ? "steps" : "args");
  if (runningCalls.size >= MAX_RUNNING_CALLS) {
    await new Promise((resume) => queuedCalls.push(resume));
  }
  lastCallNumber++;
  native.start(lastCallNumber, toolId?.toWellFormed(), json);
  const outcome = await new Promise((resolve) => runningCalls.set(lastCallNumber, resolve));
  return unwrapOutcome(error, outcome);
}

async function describe(toolId) {
  return unwrapOutcome(prepareError(toolId), native.lookUp("describe", toolId, UNUSED_LIMIT));
}

// A script may write `search(query, limit)`, `search(query, {limit})` or `search({query, limit})`.
async function search(query, limit) {
  let options = { query, limit };
  if (typeof query === "object") options = { ...options, ...query };
  if (typeof limit === "object") options.limit = limit?.limit;
  const outcome = native.lookUp("search", options.query ?? "", options.limit ?? DEFAULT_SEARCH_LIMIT);
  return unwrapOutcome(prepareError(), outcome);
}

async function namespaces() {
  return unwrapOutcome(prepareError(), native.lookUp("namespaces", "", UNUSED_LIMIT));
}

async function examples(toolId) {
  const description = await describe(toolId);
  return { examples: description.examples };
}

exports.tools = {
  call: (toolId, args) => callToolOrChain(`${toolId}`, args ?? {}),
  chain: (steps) => callToolOrChain(undefined, steps),
  search,
  namespaces,
  describe,
  examples,
};

// ---- Timers ----

// The values of a timer's `repeats`.
const ONCE = false;
const REPEATEDLY = true;

const timers = new Set();

// A timer, with the methods of Node's that scripts use.
class Timeout {
  constructor(callback, delay, args, repeats) {
    if (typeof callback !== "function") throw new TypeError("a timer needs a function to call");
    this.callback = callback;
    this.delay = Math.max(+delay || 0, 1);
    this.args = args;
    this.repeats = repeats;
    this.refresh();
  }

  refresh() {
    this.due = performance.now() + this.delay;
    timers.add(this);
  }

  unref() {
    return this;
  }

  // A script whose last expression sets a timer has no value.
  toJSON() {}
}

exports.setTimeout = (callback, delay, ...args) => new Timeout(callback, delay, args, ONCE);
exports.setInterval = (callback, delay, ...args) => new Timeout(callback, delay, args, REPEATEDLY);
exports.setImmediate = (callback, ...args) => new Timeout(callback, 0, args, ONCE);
exports.clearTimeout = (timer) => {
  timers.delete(timer);
};
exports.clearInterval = exports.clearTimeout;

// ---- The event loop ----

// When the timers' grace ends. This is set once the script has a value.
let graceEnd;

// The latest time for which a timer is still awaited, once the script has ended with `scriptValue`.
function timerDeadline(scriptValue) {
  const hasValue = scriptValue !== undefined && !(scriptValue instanceof Timeout);
  if (hasValue) graceEnd ??= performance.now() + TIMER_GRACE_MS;
  return graceEnd ?? performance.now() + MAX_TIMER_WAIT_MS;
}

// Waits for one event and handles it. Says whether there was one to wait for. The engine (engine.rs) calls this.
require.turn = (hasScriptEnded, scriptValue) => {
  if (runningCalls.size === 0 && timers.size === 0) return false;

  const deadline = hasScriptEnded ? timerDeadline(scriptValue) : Infinity;
  let nextTimer;
  for (const timer of timers) {
    if (!nextTimer || timer.due < nextTimer.due) nextTimer = timer;
  }
  const isTimerAwaited = nextTimer !== undefined && nextTimer.due <= deadline;
  if (runningCalls.size === 0 && !isTimerAwaited) {
    const warning = `warning: the script ended, so ${timers.size} timer(s) were dropped; await what has to finish\n`;
    native.print(warning, TO_STDERR);
    return false;
  }

  const timeoutMs = nextTimer ? Math.max(nextTimer.due - performance.now(), 0) : undefined;
  const outcome = native.wait(timeoutMs);
  if (outcome) {
    const resolveCall = runningCalls.get(outcome.number);
    resolveCall(outcome);
    runningCalls.delete(outcome.number);
    const resumeQueuedCall = queuedCalls.shift();
    if (resumeQueuedCall) resumeQueuedCall();
  } else {
    timers.delete(nextTimer);
    if (nextTimer.repeats) nextTimer.refresh();
    nextTimer.callback.call(undefined, ...nextTimer.args);
  }
  return true;
};
