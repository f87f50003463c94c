// Defines a script's globals, and the `require` that the other libraries get.
// A library that is not in the snapshot is compiled when one of its names is first read.

// For this library alone, the engine (natives.rs) passes these two functions as `require` and `native`.
const compileLibrary = require;
const createNativeObject = native;

const exportsByLibrary = {};
let nativeObject;

function loadLibrary(name) {
  if (!exportsByLibrary[name]) {
    const runLibrary = compileLibrary(name);
    exportsByLibrary[name] = {};
    nativeObject ??= createNativeObject();
    runLibrary(exportsByLibrary[name], loadLibrary, nativeObject);
  }
  return exportsByLibrary[name];
}
exports.require = loadLibrary;

// Each global starts as an accessor, which replaces itself with a plain value when it is first read or written.
function defineLazyGlobals(library, names) {
  for (const name of names) {
    const set = (value) => {
      Object.defineProperty(globalThis, name, { value, writable: true });
    };
    const get = () => {
      const value = loadLibrary(library)[name];
      set(value);
      return value;
    };
    Object.defineProperty(globalThis, name, { get, set, configurable: true });
  }
}

defineLazyGlobals("events", ["tools", "setTimeout", "setInterval", "setImmediate", "clearTimeout", "clearInterval"]);
defineLazyGlobals("console", ["console"]);
defineLazyGlobals("json", ["ExactNumber"]);
defineLazyGlobals("url", ["URL", "URLSearchParams"]);
defineLazyGlobals("text", ["TextEncoder", "TextDecoder"]);
defineLazyGlobals("clone", ["structuredClone"]);
defineLazyGlobals("crypto", ["crypto"]);
defineLazyGlobals("buffer", ["Buffer"]);
defineLazyGlobals("intl", ["Intl"]);

// A tool's result may hold a BigInt, and `JSON.stringify` has to work on whatever a tool gives.
BigInt.prototype.toJSON = function () {
  return JSON.rawJSON(`${this}`);
};
