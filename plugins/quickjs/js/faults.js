// What an uncaught error tells whoever sent the code.

// The globals of other runtimes that reach modules, files, the network or the environment.
const MISSING_GLOBALS = "require|fetch|process|Deno|Bun|XMLHttpRequest|WebSocket|window|document";

// Advice for common mistakes, by the error's message, which is all that QuickJS tells its own errors apart by.
const HINTS = [
  {
    pattern: new RegExp(`^(${MISSING_GLOBALS}) is not defined|could not load module`),
    hint: native.noModules,
  },
  {
    pattern: /^(module|exports) is not defined/,
    hint: "a script is not a module: `return` its value",
  },
  {
    pattern: /^Abort(Controller|Signal) is not defined/,
    hint: "a call cannot be aborted, but `Promise.race` with a timer stops waiting for it",
  },
];

// The frames of an error's stack, without those of the error's own constructors.
function callerFrames(error) {
  const constructorNames = [];
  for (let type = error.constructor; type?.name; type = Object.getPrototypeOf(type)) {
    constructorNames.push(type.name);
  }
  return `${error.stack}`.split("\n").filter((frame) => {
    const functionName = /at (\S+)/.exec(frame)?.[1];
    return !constructorNames.includes(functionName);
  });
}

// The `line` and `column` of the error's innermost frame in the script, as far as the stack has them.
function findPosition(error, scriptFileName) {
  const positionPattern = new RegExp(`[( ]${scriptFileName}:(\\d+)(?::(\\d+))?`);
  const [, line, column] = positionPattern.exec(callerFrames(error).join()) ?? [];
  return {
    line: line === undefined ? undefined : Number(line),
    column: column === undefined ? undefined : Number(column),
  };
}

function describeError(error, scriptFileName) {
  const { name, message, code, tool_id } = error;
  const { line, column } = findPosition(error, scriptFileName);
  if (name === "ToolError") {
    const request = tool_id ? `the call to \`${tool_id}\`` : "a request to `tools`";
    const cause = require("json").encodeToolError(error);
    return { message: `${request} failed with ${code}: ${message}`, line, column, cause };
  }
  let text = `${name}: ${message}`;
  for (const { pattern, hint } of HINTS) {
    if (pattern.test(message)) text += `; ${hint}`;
  }
  return { message: text, line, column };
}

// Gives the engine (engine.rs) the `message`, `line`, `column` and `cause` of what was thrown.
// In `runState`, `line` is that of the script's latest `throw`, and `isForgotten` marks an unhandled rejection.
exports.explain = (thrown, scriptFileName, runState) => {
  const { line, isForgotten } = runState;
  let description;
  if (thrown instanceof Error) {
    description = describeError(thrown, scriptFileName);
  } else {
    description = { message: `uncaught ${require("console").inspect(thrown)}`, line };
  }
  if (isForgotten) description.message += " (in a promise that was never awaited)";
  description.message = description.message.toWellFormed();
  return description;
};
