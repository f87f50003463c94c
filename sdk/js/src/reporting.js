// What a running call tells the operator and the caller.
import { wellFormed } from "./bytes.js";
import { host } from "./host.js";

const at = (level) => (message) => host().log(level, wellFormed(message));

/** @type {typeof import("../index.js").log} */
export const log = { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };

const unlessAbsent = (value, convert) => (value === undefined || value === null ? undefined : convert(value));

/** @type {typeof import("../index.js").progress} */
export const progress = {
  report: (done, total, message) =>
    host().report(Number(done), unlessAbsent(total, Number), unlessAbsent(message, wellFormed)),
  partial: (text) => host().partial(wellFormed(text)),
};
