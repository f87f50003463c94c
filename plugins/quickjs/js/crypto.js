// The part of `crypto` that gives random values.
exports.crypto = {
  get subtle() {
    throw new TypeError("there is no `crypto.subtle` here; the tool text:hash makes digests");
  },

  getRandomValues(array) {
    const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
    bytes.set(native.randomBytes(array.byteLength));
    return array;
  },

  randomUUID() {
    const bytes = native.randomBytes(16);
    // These bits mark a UUID of version 4, in the variant of RFC 9562.
    bytes[6] = 0x40 | (bytes[6] & 0x0f);
    bytes[8] = 0x80 | (bytes[8] & 0x3f);
    const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
    return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  },
};
