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

/// How deep objects that are written as text are looked into. Each level doubles the backslashes of the one inside it.
const MAX_QUOTED: u8 = 2;

pub(crate) fn fields(object: &JsonObject, secrets: &[Secret]) -> JsonObject {
    of_object(object, secrets, 0)
}

fn of_object(object: &JsonObject, secrets: &[Secret], quoted: u8) -> JsonObject {
    let field = |(name, value): (&String, &Value)| {
        let letters: String =
            name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
        let is_secret = TELLTALES.iter().any(|word| letters.ends_with(word));
        (redact(name, secrets), if is_secret { "[redacted]".into() } else { of_value(value, secrets, quoted) })
    };
    object.iter().map(field).collect()
}

fn of_value(value: &Value, secrets: &[Secret], quoted: u8) -> Value {
    match value {
        // Models send objects as text too.
        Value::String(text) => match serde_json::from_str(text) {
            Ok(_) if quoted == MAX_QUOTED => "[redacted]".into(),
            Ok(object) => Value::from(of_object(&object, secrets, quoted + 1)).to_string().into(),
            Err(_) => redact(text, secrets).into(),
        },
        Value::Number(number) if secrets.iter().any(|it| it.expose() == number.to_string()) => "[redacted]".into(),
        Value::Array(items) => items.iter().map(|item| of_value(item, secrets, quoted)).collect(),
        Value::Object(object) => of_object(object, secrets, quoted).into(),
        other => other.clone(),
    }
}
