// `TextEncoder` and `TextDecoder`. The engine's URI functions do the work, far faster than a loop in JavaScript.
import { toLatin1, wellFormed } from "../src/bytes.js";

const TWO_BYTES = /[\xc2-\xdf][\x80-\xbf]/;
const THREE_BYTES = /(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf])[\x80-\xbf]?/;
const FOUR_BYTES = /(?:\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3][\x80-\xbf])[\x80-\xbf]{0,2}/;
const STRAY_BYTE = /[\x80-\xff]/;
/** One character's bytes, whole or cut short, or one stray byte. Each that is not whole stands for one U+FFFD. */
const SEQUENCE = new RegExp(`${TWO_BYTES.source}|${THREE_BYTES.source}|${FOUR_BYTES.source}|${STRAY_BYTE.source}`, "g");

/** Decodes bytes that are given as one character each. Gives `undefined` if they are not UTF-8. */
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
    for (let index = 0; index < bytes.length; index++) {
      bytes[index] = latin1.charCodeAt(index);
    }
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
    if (text === undefined) {
      if (this.fatal) throw new TypeError("the bytes are not valid UTF-8");
      text = latin1.replace(SEQUENCE, (sequence) => decodeStrictly(sequence) ?? "\ufffd");
    }
    if (!this.ignoreBOM && text.startsWith("\ufeff")) return text.slice(1);
    return text;
  }
}
