// What a running call tells the operator and the caller.
import { wellFormed } from "./bytes.js";
import { host } from "./host.js";

/** @type {typeof import("../index.js").log} */
export const log = {
  debug: (message) => host().log("debug", wellFormed(message)),
  info: (message) => host().log("info", wellFormed(message)),
  warn: (message) => host().log("warn", wellFormed(message)),
  error: (message) => host().log("error", wellFormed(message)),
};

function convertOptional(value, convert) {
  if (value === undefined || value === null) return undefined;
  return convert(value);
}

/** @type {typeof import("../index.js").progress} */
export const progress = {
  report(done, total, message) {
    host().report(Number(done), convertOptional(total, Number), convertOptional(message, wellFormed));
  },

  partial(text) {
    host().partial(wellFormed(text));
  },
};
