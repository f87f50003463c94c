// Installs what globals.d.ts declares. This module runs before the author's code.
import { console } from "./console.js";
import { clearTimeout, setTimeout } from "./loop.js";
import { QueuedPromise, queueMicrotask } from "./promise.js";
import { URLSearchParams } from "./query.js";
import { crypto, random } from "./random.js";
import { TextDecoder, TextEncoder } from "./text.js";
import { URL } from "./url.js";

Object.assign(globalThis, { Promise: QueuedPromise, queueMicrotask, setTimeout, clearTimeout });
Object.assign(globalThis, { console, crypto, TextDecoder, TextEncoder, URL, URLSearchParams });
Math.random = random;
// A stack trace has to be deep enough to reach the author's code from within a library.
Error.stackTraceLimit = 50;
