// The part of Node's `Buffer` that converts between text and bytes.
const { TextEncoder, TextDecoder } = require("text");

const utf8 = {
  toBytes: (text) => new TextEncoder().encode(text),
  toText: (bytes) => new TextDecoder("utf8", { ignoreBOM: true }).decode(bytes),
};

const latin1 = {
  toBytes: (text) => Array.from(text, (character) => character.charCodeAt(0)),
  toText: (bytes) => Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""),
};

const hex = {
  toBytes(text) {
    // As in Node, reading stops at the first pair that is not hexadecimal.
    const [validStart] = /^(?:[\da-f]{2})*/i.exec(text);
    const pairs = validStart.match(/../g) ?? [];
    return pairs.map((pair) => parseInt(pair, 16));
  },
  toText: (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(""),
};

const base64 = {
  toBytes(text) {
    // As in Node, both alphabets are accepted, and any other character is skipped.
    const inStandardAlphabet = text.replaceAll("-", "+").replaceAll("_", "/");
    const digits = inStandardAlphabet.replace(/[^\w+/]/g, "");
    return latin1.toBytes(atob(digits));
  },
  toText: (bytes) => btoa(latin1.toText(bytes)),
};

const base64url = {
  toBytes: base64.toBytes,
  toText: (bytes) => base64.toText(bytes).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", ""),
};

const CODECS = { utf8, hex, base64, base64url, latin1, binary: latin1 };

function findCodec(encoding = "utf8") {
  const codec = CODECS[encoding.toLowerCase().replace("-", "")];
  if (!codec) throw new TypeError(`the encoding ${encoding} is not one of ${Object.keys(CODECS).join(", ")}`);
  return codec;
}

// The bytes to search for, which a script may give as text, as one byte, or as bytes.
function needleToBytes(needle, encoding) {
  if (typeof needle === "string") return findCodec(encoding).toBytes(needle);
  if (typeof needle === "number") return [needle & 0xff];
  return needle;
}

// Searches bytes with one of `String`'s methods, by making one character of each byte.
function searchBytes(stringMethod, bytes, needle, offset, encoding) {
  // Node lets a caller leave out the offset and still name an encoding.
  if (typeof offset === "string") {
    encoding = offset;
    offset = undefined;
  }
  const needleText = latin1.toText(needleToBytes(needle, encoding));
  const start = offset < 0 ? bytes.length + offset : offset;
  return latin1.toText(bytes)[stringMethod](needleText, start);
}

exports.Buffer = class Buffer extends Uint8Array {
  static from(source, ...rest) {
    if (typeof source === "string") {
      const encoding = rest[0];
      return new Buffer(findCodec(encoding).toBytes(source));
    }
    // Node writes a Buffer in JSON as `{type: "Buffer", data}`.
    if (source?.type === "Buffer") return new Buffer(source.data, ...rest);
    return new Buffer(source, ...rest);
  }

  static concat(buffers, length) {
    const allBytes = buffers.flatMap((bytes) => [...bytes]);
    allBytes.length = length ?? allBytes.length;
    return new Buffer(allBytes);
  }

  static byteLength = (source, encoding) => Buffer.from(source, encoding).length;

  static isBuffer = (value) => value instanceof Buffer;

  indexOf(...args) {
    return searchBytes("indexOf", this, ...args);
  }

  lastIndexOf(...args) {
    return searchBytes("lastIndexOf", this, ...args);
  }

  includes(...args) {
    return searchBytes("includes", this, ...args);
  }

  toString(encoding, start, end) {
    return findCodec(encoding).toText(this.subarray(start, end));
  }
};
