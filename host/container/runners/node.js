// Runs a JavaScript script under Node. The engine's json.js comes before this, as `json`.
(() => {
  const vm = require("node:vm");
  const PIECE = 4000;
  const LINGER_MS = 500;
  // How many places are tried as the start of the last expression.
  const MAX_TRIES = 200;
  const mark = process.argv.pop();
  const open = new Map();
  const run = {};
  let count = 0;
  let ending;

  function send(id, method, subject, input) {
    const message = Buffer.from(`${id} ${method} ${subject.replace(/\s/g, " ")}\t${input}`);
    for (let at = 0; at < message.length; at += PIECE) {
      process.stderr.write(Buffer.concat([Buffer.from(`${mark}+`), message.subarray(at, at + PIECE), Buffer.from("\n")]));
    }
    process.stderr.write(`${mark}.\n`);
  }

  async function ask(method, subject, input) {
    const error = Object.assign(new Error(), method === "call" ? { tool_id: `${subject}` } : {});
    send(++count, method, `${subject}`, json.encode(input));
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

  globalThis.tools = {
    call: (id, args) => ask("call", id, args ?? {}),
    chain: (steps) => ask("chain", "", steps),
    search: (query, limit) => ask("search", query ?? "", limit),
    namespaces: () => ask("namespaces", ""),
    describe: (id) => ask("describe", id),
    examples: (id) => ask("examples", id),
  };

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
  function returningLast(source) {
    const code = source.replace(/^(\s*)export\s+default\s/, "$1").replace(/;(\s*(\/\/.*)?)\s*$/, "$1");
    const starts = [0, ...Array.from(code.matchAll(/[;}\n]/g), (end) => end.index + 1)];
    for (const at of starts.slice(-MAX_TRIES).reverse()) {
      const [before, last] = [code.slice(0, at), code.slice(at)];
      const continues = /^\s*[-+([`/]/.test(last) && !/^\s*\/[/*]/.test(last) && !/(^|;)\s*$/.test(before);
      const declares = /^\s*(class|(async\s+)?function)\b(?!\s+main\b)/.test(last) && before.trim();
      const script = !continues && !declares && compiles(before) && compiles(`${before};return (${last}\n)`);
      if (script) return before.includes("main(") && /^\s*(async\s+)?function\b/.test(last) ? compile(source) : script;
    }
    return compile(source);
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

  function fail(thrown) {
    const { name, message, code, tool_id, details, stack } = thrown instanceof Error ? thrown : { name: "uncaught", message: `${thrown}` };
    const line = +/(?:^|[( ])script:(\d+)/.exec(stack)?.[1] || undefined;
    const cause = name === "ToolError" ? { code, message, tool_id, details: details ?? undefined } : undefined;
    const what = cause ? `${tool_id ? `the call to \`${tool_id}\`` : "a request to `tools`"} failed with ${code}` : name;
    end("error", { message: `${line ? `line ${line}: ` : ""}${what}: ${message}`, details: { line, cause } });
  }

  async function finish() {
    if (!ending) throw new Error("the code awaits a promise that never settles: no tool call or timer is left to settle it");
    end("value", out() === undefined ? ending.value : await out());
  }

  async function start(source) {
    let value = await returningLast(source).runInThisContext()(run);
    if (typeof value === "function") value = await value(globalThis.tools);
    ending = { value: value?.constructor?.name === "Timeout" ? undefined : value };
    if ((out() ?? ending.value) !== undefined) setInterval(() => open.size || finish(), LINGER_MS).unref();
  }

  process.on("uncaughtException", fail).on("unhandledRejection", fail).once("beforeExit", finish);
  let unread = "";
  let handle = (line) => {
    handle = receive;
    start(JSON.parse(line));
  };
  process.stdin.setEncoding("utf8").on("data", (text) => {
    const lines = text.split("\n");
    lines[0] = unread + lines[0];
    unread = lines.pop();
    lines.forEach((line) => handle(line));
    if (handle === receive && open.size === 0) process.stdin.unref();
  });
})();
