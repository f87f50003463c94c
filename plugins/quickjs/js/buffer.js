// The part of Node's `Buffer` that converts between text and bytes.
const { TextEncoder, TextDecoder } = require("text");

const latin1 = {
  read: (text) => Array.from(text, (c) => c.charCodeAt(0)),
  write: (bytes) => Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""),
};
const base64 = {
  read: (text) => latin1.read(atob(text.replaceAll("-", "+").replaceAll("_", "/").replace(/[^\w+/]/g, ""))),
  write: (bytes) => btoa(latin1.write(bytes)),
};
const ENCODINGS = {
  utf8: { read: (text) => new TextEncoder().encode(text), write: (bytes) => new TextDecoder("utf8", { ignoreBOM: true }).decode(bytes) },
  hex: {
    read: (text) => (/^(?:[\da-f]{2})*/i.exec(text)[0].match(/../g) ?? []).map((pair) => parseInt(pair, 16)),
    write: (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(""),
  },
  base64,
  base64url: { ...base64, write: (bytes) => base64.write(bytes).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "") },
  latin1,
  binary: latin1,
};

function codec(encoding = "utf8") {
  const found = ENCODINGS[encoding.toLowerCase().replace("-", "")];
  if (!found) throw new TypeError(`the encoding ${encoding} is not one of ${Object.keys(ENCODINGS).join(", ")}`);
  return found;
}

// Bytes are searched for as text of one character each.
function find(method, bytes, wanted, from, encoding) {
  if (typeof from === "string") [from, encoding] = [undefined, from];
  const needle = typeof wanted === "string" ? codec(encoding).read(wanted) : typeof wanted === "number" ? [wanted & 255] : wanted;
  return latin1.write(bytes)[method](latin1.write(needle), from < 0 ? bytes.length + from : from);
}

exports.Buffer = class Buffer extends Uint8Array {
  static from(source, ...rest) {
    if (typeof source === "string") return new Buffer(codec(rest[0]).read(source));
    return new Buffer(source?.type === "Buffer" ? source.data : source, ...rest);
  }
  static concat(buffers, length) {
    const all = buffers.flatMap((bytes) => [...bytes]);
    all.length = length ?? all.length;
    return new Buffer(all);
  }
  static byteLength = (source, encoding) => Buffer.from(source, encoding).length;
  static isBuffer = (value) => value instanceof Buffer;

  indexOf(...args) {
    return find("indexOf", this, ...args);
  }
  lastIndexOf(...args) {
    return find("lastIndexOf", this, ...args);
  }
  includes(...args) {
    return find("includes", this, ...args);
  }
  toString(encoding, start, end) {
    return codec(encoding).write(this.subarray(start, end));
  }
};
