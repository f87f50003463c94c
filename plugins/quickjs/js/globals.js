// A library that is not in the snapshot is compiled when one of its names is first read.
// Here alone, `require` compiles a library and `native` makes the native functions.
const loaded = {};
let natives;
const load = (name) => {
  if (!loaded[name]) require(name)((loaded[name] = {}), load, (natives ??= native()));
  return loaded[name];
};
exports.require = load;

const offer = (library, ...names) => {
  for (const name of names) {
    const set = (value) => Object.defineProperty(globalThis, name, { value, writable: true });
    const get = () => set(load(library)[name])[name];
    Object.defineProperty(globalThis, name, { get, set, configurable: true });
  }
};
offer("events", "tools", "setTimeout", "setInterval", "setImmediate", "clearTimeout", "clearInterval");
offer("console", "console");
offer("json", "ExactNumber");
offer("url", "URL", "URLSearchParams");
offer("text", "TextEncoder", "TextDecoder");
offer("clone", "structuredClone");
offer("crypto", "crypto");
offer("buffer", "Buffer");
offer("intl", "Intl");

// So that `JSON.stringify` works on whatever a tool gives.
BigInt.prototype.toJSON = function () {
  return JSON.rawJSON(`${this}`);
};
