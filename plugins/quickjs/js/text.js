// `TextEncoder` and `TextDecoder`, for UTF-8.
exports.TextEncoder = class TextEncoder {
  encoding = "utf-8";

  encode(text = "") {
    return native.toUtf8(`${text}`.toWellFormed());
  }
};

exports.TextDecoder = class TextDecoder {
  encoding = "utf-8";

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (!/^utf-?8$/i.test(label)) throw new RangeError(`only UTF-8 can be decoded, not ${label}`);
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }

  decode(input = []) {
    const bytes = ArrayBuffer.isView(input)
      ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength)
      : new Uint8Array(input);
    const text = native.fromUtf8(Array.from(bytes), Boolean(this.fatal));
    if (text === undefined) throw new TypeError("the bytes are not valid UTF-8");
    return this.ignoreBOM ? text : text.replace(/^\ufeff/, "");
  }
};
