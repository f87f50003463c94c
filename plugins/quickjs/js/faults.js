// What an uncaught error tells whoever sent the code.
const OUTSIDE = /^(require|fetch|process|Deno|Bun|XMLHttpRequest|WebSocket|window|document) is not defined|could not load module/;

exports.explain = (thrown, file, lastThrow) => {
  if (!(thrown instanceof Error)) return { message: `uncaught ${require("console").show(thrown)}`.toWellFormed(), line: lastThrow };
  const { name, message, code, tool_id, details } = thrown;
  const [, line, column] = new RegExp(`[( ]${file}:(\\d+)(?::(\\d+))?`).exec(thrown.stack) ?? [];
  const facts = { message: `${name}: ${message}`, line: line && +line, column: column && +column };
  if (name === "ToolError") {
    facts.message = `${tool_id ? `the call to \`${tool_id}\`` : "a request to `tools`"} failed with ${code}: ${message}`;
    facts.cause = require("json").encode({ code, message, tool_id, details: details ?? undefined });
  } else if (OUTSIDE.test(message)) {
    facts.message += `; ${native.noModules}`;
  }
  return { ...facts, message: facts.message.toWellFormed() };
};
