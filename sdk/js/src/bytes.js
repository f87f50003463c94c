// Between text and bytes.

/** An engine takes only so many arguments in one call. */
const MAX_ARGUMENTS = 8192;

/** Text as UTF-8. Bytes are left as they are. */
export function toBytes(content) {
  if (content instanceof Uint8Array) return content;
  return new TextEncoder().encode(content);
}

/** UTF-8 as text, with U+FFFD for what is not. */
export const toText = (bytes) => new TextDecoder().decode(bytes);

/** One character for each byte. */
export function toLatin1(bytes) {
  let text = "";
  for (let offset = 0; offset < bytes.length; offset += MAX_ARGUMENTS) {
    text += String.fromCharCode.apply(null, bytes.subarray(offset, offset + MAX_ARGUMENTS));
  }
  return text;
}

/** Anything as a string that can cross to the host, which half of a surrogate pair cannot. */
export const wellFormed = (value) => String(value).toWellFormed();

/** @param {Uint8Array[]} chunks */
export function concat(chunks) {
  const totalLength = chunks.reduce((length, chunk) => length + chunk.length, 0);
  const joined = new Uint8Array(totalLength);
  let offset = 0;
  for (const chunk of chunks) {
    joined.set(chunk, offset);
    offset += chunk.length;
  }
  return joined;
}
