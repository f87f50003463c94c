//! Hashes and encodings.

use std::fmt::Display;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha2::Digest;
use toolcrib_sdk::{Error, Result, data, tool};

/// All but the characters that RFC 3986 calls unreserved.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[data]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    Sha256,
    Sha384,
    Sha512,
    Sha1,
    Md5,
}

#[data]
#[derive(Clone, Copy)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    Base64,
    Base64Url,
    Hex,
    Url,
}

/// Computes the hash (checksum, digest) of a text's UTF-8 bytes, in hexadecimal.
#[tool(read_only, open_world = false, tags("checksum"))]
#[example(
    title = "SHA-256",
    args = {"text": "abc"},
    result = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
)]
pub fn hash(
    /// The text to hash.
    text: &str,
    #[default(Algorithm::Sha256)] algorithm: Algorithm,
) -> String {
    match algorithm {
        Algorithm::Sha256 => hex::encode(sha2::Sha256::digest(text)),
        Algorithm::Sha384 => hex::encode(sha2::Sha384::digest(text)),
        Algorithm::Sha512 => hex::encode(sha2::Sha512::digest(text)),
        Algorithm::Sha1 => hex::encode(sha1::Sha1::digest(text)),
        Algorithm::Md5 => hex::encode(md5::Md5::digest(text)),
    }
}

/// Encodes a text as base64, as hexadecimal, or with percent escapes for a URL.
#[tool(read_only, open_world = false, tags("escape"))]
#[example(title = "For a query string", args = {"text": "a&b é", "encoding": "url"}, result = "a%26b%20%C3%A9")]
pub fn encode(
    /// The text to encode.
    text: &str,
    encoding: Encoding,
) -> String {
    match encoding {
        Encoding::Base64 => BASE64_STANDARD.encode(text),
        Encoding::Base64Url => BASE64_URL_SAFE_NO_PAD.encode(text),
        Encoding::Hex => hex::encode(text),
        Encoding::Url => utf8_percent_encode(text, RESERVED).to_string(),
    }
}

/// Decodes base64, hexadecimal or a URL's percent escapes back into text.
#[tool(read_only, open_world = false, tags("unescape"))]
#[example(title = "From base64", args = {"text": "aGVsbG8=", "encoding": "base64"}, result = "hello")]
pub fn decode(
    /// The encoded text. In base64 and hexadecimal, white space is ignored.
    text: &str,
    encoding: Encoding,
) -> Result<String> {
    let bytes = match encoding {
        Encoding::Base64 | Encoding::Base64Url => decode_base64(text)?,
        Encoding::Hex => hex::decode(remove_white_space(text)).map_err(wrong_encoding_error)?,
        Encoding::Url => percent_decode_str(text).collect(),
    };
    String::from_utf8(bytes).map_err(|cause| {
        Error::new(format!("it decodes to {} bytes of binary data, not to UTF-8 text", cause.as_bytes().len()))
    })
}

/// Reads the standard and the URL-safe alphabet, padded or not. The two do not overlap where they differ.
fn decode_base64(text: &str) -> Result<Vec<u8>> {
    let url_safe = remove_white_space(text).replace('+', "-").replace('/', "_");
    BASE64_URL_SAFE_NO_PAD.decode(url_safe.trim_end_matches('=')).map_err(wrong_encoding_error)
}

fn remove_white_space(text: &str) -> String {
    text.split_whitespace().collect()
}

fn wrong_encoding_error(cause: impl Display) -> Error {
    Error::invalid_input(format!("`text` is not in that encoding: {cause}"))
}

#[cfg(test)]
mod tests {
    use toolcrib_sdk::testing::check_examples;

    use super::*;

    #[test]
    fn the_examples_are_true() {
        check_examples::<hash>();
        check_examples::<encode>();
        check_examples::<decode>();
    }

    #[test]
    fn decoding_undoes_encoding() {
        let text = "?>?>~ ž+/%41\n";
        for encoding in [Encoding::Base64, Encoding::Base64Url, Encoding::Hex, Encoding::Url] {
            assert_eq!(decode(&encode(text, encoding), encoding).unwrap(), text);
        }
    }

    #[test]
    fn binary_data_is_an_error_and_not_mangled_text() {
        assert!(decode("ff00", Encoding::Hex).unwrap_err().message().contains("binary"));
    }
}
