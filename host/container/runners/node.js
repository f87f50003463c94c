// Runs a JavaScript script under Node. The engine's json.js comes before this, as `json`.
//
// The first line on stdin is the script, as a JSON string. The runner sends the host its `tools` requests and the
// script's outcome on stderr, behind a random mark. Each further line on stdin answers one request.
//
// Everything is inside one function, so that the script sees none of these names.
(() => {
  const vm = require("node:vm");

  // json.js needs these two methods, which Node has from version 20.
  const LONE_SURROGATE = /\p{Surrogate}/gu;
  String.prototype.isWellFormed ??= function () {
    return this.search(LONE_SURROGATE) < 0;
  };
  String.prototype.toWellFormed ??= function () {
    return this.replace(LONE_SURROGATE, "\ufffd");
  };

  // ---- Requests to the host ----

  // A pipe takes a write of up to 4096 bytes whole, so other output cannot land in the middle of a chunk.
  const MAX_CHUNK_BYTES = 4000;
  const MAX_SEARCH_RESULTS = 100;
  const mark = process.argv.pop();
  // By each request's ID, the function that takes its answer.
  const openRequests = new Map();
  let lastRequestId = 0;

  // A message is sent as lines of `MARK+CHUNK`, and then the line `MARK.`.
  function send(id, method, subject, input) {
    const message = Buffer.from(`${id} ${method} ${subject.replace(/\s/g, " ")}\t${input}`);
    for (let offset = 0; offset < message.length; offset += MAX_CHUNK_BYTES) {
      const chunk = message.subarray(offset, offset + MAX_CHUNK_BYTES);
      process.stderr.write(Buffer.concat([Buffer.from(`${mark}+`), chunk, Buffer.from("\n")]));
    }
    process.stderr.write(`${mark}.\n`);
  }

  async function request(method, subject, input) {
    // Made before the wait, the error's stack has the script's line.
    const error = new Error();
    if (method === "call") error.tool_id = `${subject}`;
    lastRequestId++;
    const id = lastRequestId;
    send(id, method, `${subject}`, json.encodeInput(input, method === "chain" ? "steps" : "args"));
    process.stdin.ref();
    const { status, body } = await new Promise((resolve) => openRequests.set(id, resolve));
    if (status !== "ok") throw Object.assign(error, { name: "ToolError" }, json.decode(body));
    return json.decode(body);
  }

  function receiveAnswer(line) {
    const [head, id, status] = /^(\d+) (\w+) /.exec(line);
    const resolve = openRequests.get(Number(id));
    resolve({ status, body: line.slice(head.length) });
    openRequests.delete(Number(id));
  }

  // A script may write `search(query, limit)`, `search(query, {limit})` or `search({query, limit})`.
  function search(query, limit) {
    let maxResults = query?.limit ?? limit?.limit ?? limit;
    if (typeof maxResults === "number") maxResults = Math.min(maxResults, MAX_SEARCH_RESULTS);
    return request("search", query?.query ?? query ?? "", maxResults);
  }

  globalThis.ExactNumber = json.ExactNumber;
  globalThis.tools = {
    call: (id, args) => request("call", id, args ?? {}),
    chain: (steps) => request("chain", "", steps),
    search,
    namespaces: () => request("namespaces", ""),
    describe: (id) => request("describe", id),
    examples: (id) => request("examples", id),
  };

  // ---- Timers ----

  // When each timer is first due.
  const dueTimes = new Map();

  function startAndTrackTimer(startTimer, _, args) {
    const timer = startTimer(...args);
    const delayMs = +args[1] || 0;
    dueTimes.set(timer, performance.now() + delayMs);
    return timer;
  }

  globalThis.setTimeout = new Proxy(setTimeout, { apply: startAndTrackTimer });
  globalThis.setInterval = new Proxy(setInterval, { apply: startAndTrackTimer });

  // The due times of the timers that keep the process alive.
  function pendingDueTimes() {
    const pending = [...dueTimes].filter(([timer]) => !timer._destroyed && timer.hasRef());
    return pending.map(([, due]) => due);
  }

  // ---- Compiling the script ----

  // How many places are tried as the start of the last expression.
  const MAX_TRIES = 1000;
  const COMMENT_OR_STRING = /\/\/.*|\/\*[^]*?\*\/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\[^]|[^`\\])*`/g;
  const EXPORT = /(?<![.\w$])export(?:\s*\{[^}]*\}| +default\b| +(?=async|function|const|let|var|class))/;
  const SPACE_AND_COMMENTS = /(?:\s|\/\/.*(?!.)|\/\*(?:(?!\*\/)[^])*\*\/)*/.source;
  const FINAL_SEMICOLON = new RegExp(`;(?=${SPACE_AND_COMMENTS}$)`);
  // Code that starts with an operator or a bracket, and so may continue the line before it.
  const MAY_CONTINUE = new RegExp(`^${SPACE_AND_COMMENTS}(?!\\+\\+|--|/[/*])[-+([\`/]`);
  const DECLARATION = /^\s*(class\b|(async\s+)?function[\s*]+[\w$])/;
  const FIRST_DEFINITION = /^\s*(?:(?:const|let|var)\s+([\w$]+)\s*=|(?:async\s+)?function\s+([\w$]+))/;
  const DEFAULT_EXPORT = /\bexport +default\s+(?:async\s+)?function\s+([\w$]+)/;

  function compile(body) {
    return new vm.Script(`(async function (__run) {__run.out = () => __out;${body}\n})`, { filename: "script" });
  }

  function tryCompile(body) {
    try {
      return compile(body);
    } catch {
      return undefined;
    }
  }

  // Makes a space of each comment and a 0 of each quoted string, so that a pattern matches only code.
  function maskCommentsAndStrings(code) {
    return code.replace(COMMENT_OR_STRING, (text) => {
      if (text.startsWith("`")) return text;
      return text.startsWith("/") ? " " : "0";
    });
  }

  // Line breaks are kept, so that errors have the right lines.
  function removeExports(source) {
    const pattern = new RegExp(`${COMMENT_OR_STRING.source}|${EXPORT.source}`, "g");
    return source.replace(pattern, (found) => (found.startsWith("export") ? found.replace(/.+/g, "") : found));
  }

  // Compiles the code so that it returns its last expression, if it ends in one. Node has no parser to offer, so that
  // is found as the shortest end of the script that is an expression, and that has whole statements before it.
  function compileReturningLastExpression(code) {
    const starts = [0, ...Array.from(code.matchAll(/[;}\n]/g), (end) => end.index + 1)];
    for (const start of starts.slice(-MAX_TRIES).reverse()) {
      const before = code.slice(0, start);
      const rest = code.slice(start);
      const expression = [rest, rest.replace(FINAL_SEMICOLON, "")].find((text) => tryCompile(`(${text}\n)`));
      if (expression === undefined || DECLARATION.test(maskCommentsAndStrings(expression))) continue;
      // Only an expression that is still open can be multiplied.
      const continuesBefore = MAY_CONTINUE.test(expression) && tryCompile(`${before}\n* 1`);
      if (continuesBefore || !tryCompile(before)) continue;
      const script = tryCompile(`${before};return (${expression}\n)`);
      if (script) return script;
    }
    return undefined;
  }

  // The name of the function that is all of `code`, if there is one.
  function findLoneFunction(code) {
    const [, variableName, functionName] = FIRST_DEFINITION.exec(code) ?? [];
    const name = variableName ?? functionName;
    if (!name) return undefined;
    const definition = variableName ? code.slice(code.indexOf("=") + 1) : code;
    return tryCompile(`(${definition})`) ? name : undefined;
  }

  function findUnusedMain(code) {
    const mentions = code.match(/(?<![.\w$])main(?![\w$:])/g) ?? [];
    return mentions.length === 1 ? "main" : undefined;
  }

  function takesNothingButTools(code, functionName) {
    const name = functionName.replaceAll("$", "\\$");
    const head = String.raw`(function\s+${name}|${name}\s*=\s*(async)?\s*(function[\s\w]*)?)`;
    const parameters = String.raw`\s*(\(\s*(tools\s*)?\)|tools\s*=>)`;
    return new RegExp(head + parameters).test(code);
  }

  // The name of a lone function, or of a `main` that nothing uses, if that takes nothing but `tools`.
  function findUncalledFunction(source) {
    const code = maskCommentsAndStrings(source).replace(/[\s;]*$/, "");
    const name = findLoneFunction(code) ?? findUnusedMain(code);
    return name && takesNothingButTools(code, name) ? name : undefined;
  }

  function compileScript(source) {
    const code = tryCompile(source) ? source : removeExports(source);
    const script = compileReturningLastExpression(code);
    if (script) return script;
    const entry = DEFAULT_EXPORT.exec(maskCommentsAndStrings(source))?.[1] ?? findUncalledFunction(code);
    if (!entry) return compile(code);
    return compile(`${code}\n;return typeof ${entry} === "function" ? ${entry} : undefined`);
  }

  // ---- Running the script ----

  // How long the timers that are left may hold up a script that has its value.
  const TIMER_GRACE_MS = 500;
  // How far off the next timer may be for a script that has ended without a value.
  const MAX_TIMER_WAIT_MS = 2000;
  // The message with the script's outcome is not answered.
  const OUTCOME_ID = 0;
  // The script gets this as `__run`, and leaves in it `out`, a function that reads its variable `__out`.
  const runState = {};
  // Once the script's own code has ended, this has its `value`, and the `interval` that checks on its timers.
  let ended;

  function readOut() {
    try {
      return runState.out();
    } catch {
      // Reading `__out` throws until it is declared.
      return undefined;
    }
  }

  function sendOutcomeAndExit(method, value) {
    send(OUTCOME_ID, method, "", json.encode(value));
    // An empty write calls back once all that came before it has been flushed.
    process.stdout.write("", () => process.stderr.write("", () => process.exit(0)));
    process.removeAllListeners("beforeExit");
  }

  function fail(thrown, remark = "") {
    const error = thrown instanceof Error ? thrown : { name: "uncaught", message: `${thrown}` };
    const { name, message, code, tool_id, stack } = error;
    const line = Number(/(?:^|[( ])script:(\d+)/.exec(stack)?.[1]) || undefined;
    let summary = name;
    let cause;
    if (name === "ToolError") {
      const subject = tool_id ? `the call to \`${tool_id}\`` : "a request to `tools`";
      summary = `${subject} failed with ${code}`;
      const causeJson = json.encodeToolError(thrown);
      if (causeJson) cause = json.decode(causeJson);
    }
    const location = line ? `line ${line}: ` : "";
    const text = `${location}${summary}: ${message}${remark}`;
    sendOutcomeAndExit("error", { message: text.toWellFormed(), details: { line, cause } });
  }

  async function finish() {
    if (!ended) {
      throw new Error("the code awaits a promise that never settles: no tool call or timer is left to settle it");
    }
    clearInterval(ended.interval);
    const value = readOut() === undefined ? ended.value : await readOut();
    const count = pendingDueTimes().length;
    if (count > 0) {
      process.stderr.write(`warning: the script ended, so ${count} timer(s) were dropped; await what has to finish\n`);
    }
    sendOutcomeAndExit("value", value);
  }

  function finishIfOnlyTimersRemain() {
    if (openRequests.size > 0) return;
    const hasValue = readOut() !== undefined || ended.value !== undefined;
    const pending = pendingDueTimes();
    const areAllFarOff = pending.length > 0 && pending.every((due) => due > performance.now() + MAX_TIMER_WAIT_MS);
    if (hasValue || areAllFarOff) finish().catch(fail);
  }

  async function runScript(source) {
    json.noteLiterals(source);
    const scriptFunction = compileScript(source).runInThisContext();
    let value = await scriptFunction(runState);
    if (typeof value === "function") value = await value(globalThis.tools);
    // A script whose last expression sets a timer has no value.
    if (value?.constructor?.name === "Timeout") value = undefined;
    ended = { value, interval: setInterval(finishIfOnlyTimersRemain, TIMER_GRACE_MS).unref() };
  }

  let hasScript = false;
  let partialLine = "";

  function readStdin(text) {
    const lines = text.split("\n");
    lines[0] = partialLine + lines[0];
    partialLine = lines.pop();
    for (const line of lines) {
      if (hasScript) {
        receiveAnswer(line);
      } else {
        hasScript = true;
        runScript(JSON.parse(line)).catch(fail);
      }
    }
    // Stdin keeps the process alive only while an answer is due.
    if (hasScript && openRequests.size === 0) process.stdin.unref();
  }

  process.on("uncaughtException", (thrown) => fail(thrown));
  process.on("unhandledRejection", (thrown) => fail(thrown, " (in a promise that was never awaited)"));
  process.once("beforeExit", () => finish().catch(fail));
  process.stdin.setEncoding("utf8").on("data", readStdin);
})();
