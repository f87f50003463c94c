// Runs a JavaScript script under Node. The engine's json.js comes before this, as `json`.
(() => {
  const vm = require("node:vm");
  const PIECE = 4000;
  const LINGER_MS = 500;
  const PATIENCE_MS = 2000;
  // The most that a search gives.
  const MAX_FOUND = 100;
  // How many places are tried as the start of the last expression.
  const MAX_TRIES = 1000;
  // A comment, a string or a template.
  const TEXT = /\/\/.*|\/\*[^]*?\*\/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\[^]|[^`\\])*`/g;
  const EXPORT = new RegExp(`${TEXT.source}|(?<![.\\w$])export(?:\\s*\\{[^}]*\\}| +default\\b| +(?=async|function|const|let|var|class))`, "g");
  // White space and comments.
  const GAP = /(?:\s|\/\/.*(?!.)|\/\*(?:(?!\*\/)[^])*\*\/)*/.source;
  const FINAL_SEMICOLON = new RegExp(`;(?=${GAP}$)`);
  const MAY_CONTINUE = new RegExp(`^${GAP}(?!\\+\\+|--|/[/*])[-+([\`/]`);
  const mark = process.argv.pop();
  const open = new Map();
  // When each timer is first due.
  const timers = new Map();
  const run = {};
  let count = 0;
  let ending;

  // json.js needs these two, which Node has from version 20.
  const LONE_SURROGATE = /\p{Surrogate}/gu;
  String.prototype.isWellFormed ??= function () {
    return this.search(LONE_SURROGATE) < 0;
  };
  String.prototype.toWellFormed ??= function () {
    return this.replace(LONE_SURROGATE, "\ufffd");
  };

  function send(id, method, subject, input) {
    const message = Buffer.from(`${id} ${method} ${subject.replace(/\s/g, " ")}\t${input}`);
    for (let at = 0; at < message.length; at += PIECE) {
      process.stderr.write(Buffer.concat([Buffer.from(`${mark}+`), message.subarray(at, at + PIECE), Buffer.from("\n")]));
    }
    process.stderr.write(`${mark}.\n`);
  }

  async function ask(method, subject, input) {
    const error = Object.assign(new Error(), method === "call" ? { tool_id: `${subject}` } : {});
    send(++count, method, `${subject}`, json.encodeInput(input, method === "chain" ? "steps" : "args"));
    process.stdin.ref();
    const [status, answer] = await new Promise((resolve) => open.set(count, resolve));
    if (status !== "ok") throw Object.assign(error, { name: "ToolError" }, json.decode(answer));
    return json.decode(answer);
  }

  function receive(line) {
    const [head, id, status] = /^(\d+) (\w+) /.exec(line);
    open.get(+id)([status, line.slice(head.length)]);
    open.delete(+id);
  }

  function search(query, limit) {
    const most = query?.limit ?? limit?.limit ?? limit;
    return ask("search", query?.query ?? query ?? "", typeof most === "number" ? Math.min(most, MAX_FOUND) : most);
  }

  globalThis.ExactNumber = json.ExactNumber;
  globalThis.tools = {
    call: (id, args) => ask("call", id, args ?? {}),
    chain: (steps) => ask("chain", "", steps),
    search,
    namespaces: () => ask("namespaces", ""),
    describe: (id) => ask("describe", id),
    examples: (id) => ask("examples", id),
  };

  for (const name of ["setTimeout", "setInterval"]) {
    const apply = (start, _, args) => {
      const timer = start(...args);
      timers.set(timer, performance.now() + (+args[1] || 0));
      return timer;
    };
    globalThis[name] = new Proxy(globalThis[name], { apply });
  }
  const pending = () => [...timers].filter(([timer]) => !timer._destroyed && timer.hasRef()).map(([, due]) => due);

  const compile = (body) => new vm.Script(`(async function (__run) {__run.out = () => __out;${body}\n})`, { filename: "script" });
  function compiles(body) {
    try {
      return compile(body);
    } catch {
      return undefined;
    }
  }

  // Node has no parser to offer. So the last expression is found as the shortest end of the script
  // that is an expression, and that has whole statements before it.
  function returningLast(code) {
    const starts = [0, ...Array.from(code.matchAll(/[;}\n]/g), (end) => end.index + 1)];
    for (const at of starts.slice(-MAX_TRIES).reverse()) {
      const [before, rest] = [code.slice(0, at), code.slice(at)];
      const last = [rest, rest.replace(FINAL_SEMICOLON, "")].find((it) => compiles(`(${it}\n)`));
      if (last === undefined || /^\s*(class\b|(async\s+)?function[\s*]+[\w$])/.test(bare(last))) continue;
      // Only an expression that is still open can be multiplied.
      const continues = MAY_CONTINUE.test(last) && compiles(`${before}\n* 1`);
      const script = !continues && compiles(before) && compiles(`${before};return (${last}\n)`);
      if (script) return script;
    }
  }

  const bare = (code) => code.replace(TEXT, (text) => (text[0] === "`" ? text : text[0] === "/" ? " " : "0"));

  // The name of a lone function, or of a `main` that nothing uses, if that takes nothing but `tools`.
  function uncalled(source) {
    const code = bare(source).replace(/[\s;]*$/, "");
    const [, variable, declared] = /^\s*(?:(?:const|let|var)\s+([\w$]+)\s*=|(?:async\s+)?function\s+([\w$]+))/.exec(code) ?? [];
    const isLone = (variable ?? declared) && compiles(`(${variable ? code.slice(code.indexOf("=") + 1) : code})`);
    if (!isLone && code.match(/(?<![.\w$])main(?![\w$:])/g)?.length !== 1) return undefined;
    const name = isLone ? (variable ?? declared) : "main";
    const head = String.raw`(function\s+NAME|NAME\s*=\s*(async)?\s*(function[\s\w]*)?)\s*(\(\s*(tools\s*)?\)|tools\s*=>)`;
    return new RegExp(head.replaceAll("NAME", () => name.replaceAll("$", "\\$"))).test(code) ? name : undefined;
  }

  function prepare(source) {
    const unexported = (found) => (found.startsWith("export") ? found.replace(/.+/g, "") : found);
    const code = compiles(source) ? source : source.replace(EXPORT, unexported);
    const exported = /\bexport +default\s+(?:async\s+)?function\s+([\w$]+)/.exec(bare(source))?.[1];
    const calling = (name) => compile(name ? `${code}\n;return typeof ${name} === "function" ? ${name} : undefined` : code);
    return returningLast(code) ?? calling(exported ?? uncalled(code));
  }

  function out() {
    try {
      return run.out();
    } catch {
      return undefined;
    }
  }

  function end(method, value) {
    send(0, method, "", json.encode(value));
    process.stdout.write("", () => process.stderr.write("", () => process.exit(0)));
    process.removeAllListeners("beforeExit");
  }

  function fail(thrown, remark = "") {
    const { name, message, code, tool_id, stack } = thrown instanceof Error ? thrown : { name: "uncaught", message: `${thrown}` };
    const line = +/(?:^|[( ])script:(\d+)/.exec(stack)?.[1] || undefined;
    const isToolError = name === "ToolError";
    const cause = isToolError ? json.causeOf(thrown) : undefined;
    const what = isToolError ? `${tool_id ? `the call to \`${tool_id}\`` : "a request to `tools`"} failed with ${code}` : name;
    const text = `${line ? `line ${line}: ` : ""}${what}: ${message}${remark}`;
    end("error", { message: text.toWellFormed(), details: { line, cause: cause && json.decode(cause) } });
  }

  async function finish() {
    if (!ending) throw new Error("the code awaits a promise that never settles: no tool call or timer is left to settle it");
    clearInterval(ending.watch);
    const [value, dropped] = [out() === undefined ? ending.value : await out(), pending().length];
    if (dropped) process.stderr.write(`warning: the script ended, so ${dropped} timer(s) were dropped; await what has to finish\n`);
    end("value", value);
  }

  // Ends a script that only its timers keep going.
  function watch() {
    const [dues, hasValue] = [pending(), out() !== undefined || ending.value !== undefined];
    const areFar = dues.length > 0 && dues.every((due) => due > performance.now() + PATIENCE_MS);
    if (open.size === 0 && (hasValue || areFar)) finish().catch(fail);
  }

  async function start(source) {
    json.noteLiterals(source);
    let value = await prepare(source).runInThisContext()(run);
    if (typeof value === "function") value = await value(globalThis.tools);
    ending = { value: value?.constructor?.name === "Timeout" ? undefined : value, watch: setInterval(watch, LINGER_MS).unref() };
  }

  process.on("uncaughtException", (thrown) => fail(thrown));
  process.on("unhandledRejection", (thrown) => fail(thrown, " (in a promise that was never awaited)"));
  process.once("beforeExit", () => finish().catch(fail));
  let unread = "";
  let handle = (line) => {
    handle = receive;
    start(JSON.parse(line)).catch(fail);
  };
  process.stdin.setEncoding("utf8").on("data", (text) => {
    const lines = text.split("\n");
    lines[0] = unread + lines[0];
    unread = lines.pop();
    lines.forEach((line) => handle(line));
    if (handle === receive && open.size === 0) process.stdin.unref();
  });
})();
