// Between text and bytes.

/** An engine takes only so many arguments in one call. */
const ARGUMENTS = 8192;

/** Text as UTF-8. Bytes are left as they are. */
export const toBytes = (content) => (content instanceof Uint8Array ? content : new TextEncoder().encode(content));

/** UTF-8 as text, with U+FFFD for what is not. */
export const toText = (bytes) => new TextDecoder().decode(bytes);

/** One character for each byte. */
export function toLatin1(bytes) {
  let text = "";
  for (let at = 0; at < bytes.length; at += ARGUMENTS) {
    text += String.fromCharCode.apply(null, bytes.subarray(at, at + ARGUMENTS));
  }
  return text;
}

/** Anything as a string that can cross to the host, which half of a surrogate pair cannot. */
export const wellFormed = (value) => String(value).toWellFormed();

/** @param {Uint8Array[]} chunks */
export function concat(chunks) {
  const whole = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let at = 0;
  for (const chunk of chunks) {
    whole.set(chunk, at);
    at += chunk.length;
  }
  return whole;
}
