//! Arguments without their secrets.

use serde_json::Value;
use toolcrib_core::{JsonObject, Secret, redact};

/// A field whose name ends in one of these, letter case and punctuation aside, is taken to hold a secret.
const TELLTALES: [&str; 12] = [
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

pub(crate) fn fields(object: &JsonObject, secrets: &[Secret]) -> JsonObject {
    let field = |(name, value): (&String, &Value)| {
        let letters: String =
            name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
        let is_secret = TELLTALES.iter().any(|word| letters.ends_with(word));
        (redact(name, secrets), if is_secret { "[redacted]".into() } else { any(value, secrets) })
    };
    object.iter().map(field).collect()
}

fn any(value: &Value, secrets: &[Secret]) -> Value {
    match value {
        // Models send objects as text too.
        Value::String(text) => match serde_json::from_str(text) {
            Ok(object) => Value::from(fields(&object, secrets)).to_string().into(),
            Err(_) => redact(text, secrets).into(),
        },
        Value::Number(number) if secrets.iter().any(|it| it.expose() == number.to_string()) => "[redacted]".into(),
        Value::Array(items) => items.iter().map(|item| any(item, secrets)).collect(),
        Value::Object(object) => fields(object, secrets).into(),
        other => other.clone(),
    }
}
