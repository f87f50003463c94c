// What a script can wait for: tool calls and timers.
const { encodeInput, decode } = require("json");
// How long the timers that are left may hold up a script that has its value.
const LINGER_MS = 500;
// How far off the next timer may be for a script that has ended without a value.
const PATIENCE_MS = 2000;
// Further calls wait here, since the host bounds how many are under way.
const MAX_STARTED = 64;

const started = new Map();
const queued = [];
const timers = new Set();
let count = 0;
let lastCall;

// `error` is made when the call is, so that its stack has the script's line.
function settle(error, outcome) {
  if (outcome.error === undefined) return decode(outcome.value);
  throw Object.assign(error, { name: "ToolError" }, decode(outcome.error));
}

const failureOf = (id) => Object.assign(new Error(), id === undefined ? {} : { tool_id: `${id}` });

async function begin(id, input) {
  const [error, json] = [failureOf(id), encodeInput(input, id === undefined ? "steps" : "args")];
  if (started.size >= MAX_STARTED) await new Promise((resume) => queued.push(resume));
  native.start(++count, id?.toWellFormed(), json);
  return settle(error, await new Promise((resolve) => started.set(count, resolve)));
}

const describe = async (id) => settle(failureOf(id), native.lookUp("describe", id, 0));

async function search(query, limit) {
  const options = { query, limit, ...(typeof query === "object" && query), ...(typeof limit === "object" && { limit: limit?.limit }) };
  return settle(failureOf(), native.lookUp("search", options.query ?? "", options.limit ?? 20));
}

exports.tools = {
  call: (id, args) => begin(`${id}`, args ?? {}),
  chain: (steps) => begin(undefined, steps),
  search,
  namespaces: async () => settle(failureOf(), native.lookUp("namespaces", "", 0)),
  describe,
  examples: async (id) => ({ examples: (await describe(id)).examples }),
};

class Timeout {
  constructor(callback, delay, args, repeats) {
    if (typeof callback !== "function") throw new TypeError("a timer needs a function to call");
    Object.assign(this, { callback, delay: Math.max(+delay || 0, 1), args, repeats });
    this.refresh();
  }
  refresh() {
    this.due = performance.now() + this.delay;
    timers.add(this);
  }
  unref() {
    return this;
  }
  toJSON() {}
}

exports.setTimeout = (callback, delay, ...args) => new Timeout(callback, delay, args, false);
exports.setInterval = (callback, delay, ...args) => new Timeout(callback, delay, args, true);
exports.setImmediate = (callback, ...args) => new Timeout(callback, 0, args, false);
exports.clearTimeout = exports.clearInterval = (timer) => void timers.delete(timer);

// The latest time for which a timer is still awaited, once the script has ended with `value`.
function deadline(value) {
  if (value !== undefined && !(value instanceof Timeout)) lastCall ??= performance.now() + LINGER_MS;
  return lastCall ?? performance.now() + PATIENCE_MS;
}

// Waits for one event and handles it.
require.turn = (hasEnded, value) => {
  if (started.size + timers.size === 0) return false;
  const latest = hasEnded ? deadline(value) : Infinity;
  let next;
  for (const timer of timers) if (!next || timer.due < next.due) next = timer;
  if (started.size === 0 && !(next?.due <= latest)) {
    if (next) native.print(`warning: the script ended, so ${timers.size} timer(s) were dropped; await what has to finish\n`, true);
    return false;
  }

  const ended = native.wait(next && Math.max(next.due - performance.now(), 0));
  if (ended) {
    started.get(ended.number)(ended);
    started.delete(ended.number);
    queued.shift()?.();
  } else {
    timers.delete(next);
    if (next.repeats) next.refresh();
    next.callback.call(undefined, ...next.args);
  }
  return true;
};
