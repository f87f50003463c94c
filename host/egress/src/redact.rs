//! Finds a plugin's credentials in bytes, however they are spelt, and replaces them.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use memchr::memmem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const REDACTED: &[u8] = b"[redacted]";
/// A shorter value would match in too many innocent places.
const MIN_SECRET_LENGTH: usize = 6;
/// The characters that are percent-encoded in a URL.
const URL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Replaces the secrets of some credentials with `[redacted]`.
#[derive(Clone)]
pub(crate) struct Redactor {
    /// Every spelling of every secret, longest first.
    spellings: Arc<[Vec<u8>]>,
}

impl Redactor {
    /// Makes a redactor for the secrets in the whole values of some headers.
    pub fn new<'a>(header_values: impl Iterator<Item = &'a HeaderValue>) -> Self {
        let mut spellings = Vec::new();
        for value in header_values {
            for secret in secrets_in(&String::from_utf8_lossy(value.as_bytes())) {
                spellings.extend(spellings_of(secret).into_iter().map(String::into_bytes));
            }
        }
        spellings.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        spellings.dedup();
        Self { spellings: spellings.into() }
    }

    pub fn has_secrets(&self) -> bool {
        !self.spellings.is_empty()
    }

    /// Copies `bytes`, with `[redacted]` in place of each secret.
    pub fn redact(&self, bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        for spelling in self.spellings.iter() {
            let mut replaced = Vec::new();
            let mut copied_up_to = 0;
            for start in memmem::find_iter(&bytes, spelling) {
                replaced.extend_from_slice(&bytes[copied_up_to..start]);
                replaced.extend_from_slice(REDACTED);
                copied_up_to = start + spelling.len();
            }
            let was_found = copied_up_to > 0;
            if was_found {
                replaced.extend_from_slice(&bytes[copied_up_to..]);
                bytes = replaced;
            }
        }
        bytes
    }

    /// How many bytes at the end of `bytes` could be the start of a secret.
    pub fn partial_match_length(&self, bytes: &[u8]) -> usize {
        let longest_spelling = self.spellings.first().map_or(0, Vec::len);
        for length in (1..=longest_spelling.min(bytes.len())).rev() {
            let tail = &bytes[bytes.len() - length..];
            if self.spellings.iter().any(|spelling| spelling.starts_with(tail)) {
                return length;
            }
        }
        0
    }
}

/// The parts of a header's value that are secret by themselves.
fn secrets_in(value: &str) -> Vec<String> {
    let last_word = value.rsplit(' ').next().unwrap_or(value);
    let mut secrets = vec![last_word.to_owned()];
    // A value may hold pairs, as a cookie or `Token token="…"` does.
    for pair in value.split([';', ',']) {
        if let Some((_name, secret)) = pair.split_once('=') {
            secrets.push(secret.trim().trim_matches('"').to_owned());
        }
    }
    if value.to_ascii_lowercase().starts_with("basic ")
        && let Ok(decoded) = BASE64_STANDARD.decode(last_word)
        && let Some((user, password)) = String::from_utf8_lossy(&decoded).split_once(':')
    {
        // Some services take the key as the user's name, with a password that means nothing.
        let secret = if password.len() < MIN_SECRET_LENGTH { user } else { password };
        secrets.push(secret.to_owned());
    }
    if last_word.len() < MIN_SECRET_LENGTH {
        secrets.push(value.to_owned());
    }
    secrets.retain(|secret| secret.len() >= MIN_SECRET_LENGTH);
    secrets
}

/// The ways in which a server may write `secret`: in a URL, in JSON, or as it is.
fn spellings_of(secret: String) -> Vec<String> {
    let in_json = secret.replace('\\', r"\\").replace('"', "\\\"");
    vec![
        utf8_percent_encode(&secret, URL_RESERVED).to_string(),
        in_json.replace('/', r"\/"),
        // Go, Gson and .NET, in this order, each write some more characters as escapes.
        escape_characters(&in_json, "<>&", lower_case_escape),
        escape_characters(&in_json, "<>&='", lower_case_escape),
        escape_characters(&in_json, "<>&+'`", upper_case_escape),
        in_json,
        secret,
    ]
}

/// Copies `text`, with each of the `characters` written as `escape` gives it.
fn escape_characters(text: &str, characters: &str, escape: fn(char) -> String) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if characters.contains(character) {
            escaped.push_str(&escape(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

fn lower_case_escape(character: char) -> String {
    format!(r"\u{:04x}", u32::from(character))
}

fn upper_case_escape(character: char) -> String {
    format!(r"\u{:04X}", u32::from(character))
}
