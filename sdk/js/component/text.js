// `TextEncoder` and `TextDecoder`. The engine's URI functions do the work, far faster than a loop in JavaScript.
import { toLatin1, wellFormed } from "../src/bytes.js";

/** One character's bytes, whole or cut short, or one stray byte. Each that is not whole stands for one U+FFFD. */
const SEQUENCE =
  /[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf])[\x80-\xbf]?|(?:\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3][\x80-\xbf])[\x80-\xbf]{0,2}|[\x80-\xff]/g;

function decodeStrictly(latin1) {
  try {
    return decodeURIComponent(escape(latin1));
  } catch {
    return undefined;
  }
}

export class TextEncoder {
  encoding = "utf-8";

  encode(text = "") {
    const latin1 = unescape(encodeURIComponent(wellFormed(text)));
    const bytes = new Uint8Array(latin1.length);
    for (let at = 0; at < bytes.length; at++) bytes[at] = latin1.charCodeAt(at);
    return bytes;
  }
}

export class TextDecoder {
  encoding = "utf-8";

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (!/^utf-?8$/i.test(label)) throw new RangeError(`only UTF-8 can be decoded, not ${label}`);
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }

  /** @param {ArrayBufferView | ArrayBuffer} input */
  decode(input = new Uint8Array()) {
    const bytes = ArrayBuffer.isView(input)
      ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength)
      : new Uint8Array(input);
    const latin1 = toLatin1(bytes);
    let text = decodeStrictly(latin1);
    if (text === undefined && this.fatal) throw new TypeError("the bytes are not valid UTF-8");
    text ??= latin1.replace(SEQUENCE, (sequence) => decodeStrictly(sequence) ?? "\ufffd");
    return !this.ignoreBOM && text.startsWith("\ufeff") ? text.slice(1) : text;
  }
}
