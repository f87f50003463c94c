//! Takes the secrets out of a call's arguments, for the audit log.

use serde_json::Value;
use toolcrib_core::{JsonObject, Secret, redact};

/// A field whose name ends in one of these, letter case and punctuation aside, is taken to hold a secret.
const SECRET_NAME_SUFFIXES: [&str; 12] = [
    "accesskey",
    "apikey",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "passphrase",
    "password",
    "privatekey",
    "secret",
    "secretkey",
    "token",
];

/// How many levels of objects that are written as text are looked into. Each level doubles the backslashes of the one
/// inside it.
const MAX_QUOTING_DEPTH: u8 = 2;

const REDACTED: &str = "[redacted]";

/// Copies `args` without the known `secrets`, and without the values of fields that are named like a secret.
pub(crate) fn redact_args(args: &JsonObject, secrets: &[Secret]) -> JsonObject {
    redact_object(args, secrets, 0)
}

/// `quoting_depth` counts the strings that were parsed as JSON on the way to `object`.
fn redact_object(object: &JsonObject, secrets: &[Secret], quoting_depth: u8) -> JsonObject {
    let mut redacted = JsonObject::with_capacity(object.len());
    for (name, value) in object {
        let value =
            if is_named_like_secret(name) { REDACTED.into() } else { redact_value(value, secrets, quoting_depth) };
        redacted.insert(redact(name, secrets), value);
    }
    redacted
}

fn is_named_like_secret(field_name: &str) -> bool {
    let normalized: String =
        field_name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect();
    SECRET_NAME_SUFFIXES.iter().any(|suffix| normalized.ends_with(suffix))
}

fn redact_value(value: &Value, secrets: &[Secret], quoting_depth: u8) -> Value {
    match value {
        Value::String(text) => redact_string(text, secrets, quoting_depth).into(),
        Value::Number(number) if secrets.iter().any(|secret| secret.expose() == number.to_string()) => REDACTED.into(),
        Value::Array(items) => items.iter().map(|item| redact_value(item, secrets, quoting_depth)).collect(),
        Value::Object(object) => redact_object(object, secrets, quoting_depth).into(),
        other => other.clone(),
    }
}

/// Models send objects as text too, so a string that holds a JSON object is redacted as that object.
fn redact_string(text: &str, secrets: &[Secret], quoting_depth: u8) -> String {
    let Ok(object) = serde_json::from_str::<JsonObject>(text) else {
        return redact(text, secrets);
    };
    if quoting_depth == MAX_QUOTING_DEPTH {
        return REDACTED.into();
    }
    Value::from(redact_object(&object, secrets, quoting_depth + 1)).to_string()
}
