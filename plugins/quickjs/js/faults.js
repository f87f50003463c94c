// What an uncaught error tells whoever sent the code.
const HINTS = [
  [/^(require|fetch|process|Deno|Bun|XMLHttpRequest|WebSocket|window|document) is not defined|could not load module/, native.noModules],
  [/^(module|exports) is not defined/, "a script is not a module: `return` its value"],
  [/^Abort(Controller|Signal) is not defined/, "a call cannot be aborted, but `Promise.race` with a timer stops waiting for it"],
];

// The frames of a stack, without those of the error's own constructors.
function frames(error) {
  const makers = [];
  for (let type = error.constructor; type?.name; type = Object.getPrototypeOf(type)) makers.push(type.name);
  return `${error.stack}`.split("\n").filter((frame) => !makers.includes(/at (\S+)/.exec(frame)?.[1]));
}

function factsOf(thrown, file, lastThrow) {
  if (!(thrown instanceof Error)) return { message: `uncaught ${require("console").show(thrown)}`, line: lastThrow };
  const { name, message, code, tool_id } = thrown;
  const [, line, column] = new RegExp(`[( ]${file}:(\\d+)(?::(\\d+))?`).exec(frames(thrown).join()) ?? [];
  const facts = { message: `${name}: ${message}`, line: line && +line, column: column && +column };
  if (name === "ToolError") {
    facts.message = `${tool_id ? `the call to \`${tool_id}\`` : "a request to `tools`"} failed with ${code}: ${message}`;
    facts.cause = require("json").causeOf(thrown);
  } else {
    for (const [pattern, hint] of HINTS) if (pattern.test(message)) facts.message += `; ${hint}`;
  }
  return facts;
}

exports.explain = (thrown, file, { line, isForgotten }) => {
  const facts = factsOf(thrown, file, line);
  return { ...facts, message: `${facts.message}${isForgotten ? " (in a promise that was never awaited)" : ""}`.toWellFormed() };
};
