//! From an API's response to a tool's result.

use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs::{Encoding, UTF_8};
use serde_json::{Value, json};
use toolcrib_sdk::http::Response;
use toolcrib_sdk::{Content, Result, attach};

use crate::body::media_type::is_text;

/// Gives the response's body: JSON as JSON, text as a string, nothing as null, and bytes in base64.
pub fn to_result(response: Response) -> Result<Value> {
    let media_type = response.media_type();
    let json_body = parse_json(&response, &media_type);
    let response = match response.error_for_status() {
        Ok(response) => response,
        Err(mut error) => {
            if let Some(body) = json_body {
                error = error.with_detail("body", body);
            }
            return Err(error);
        }
    };
    if let Some(body) = json_body {
        return Ok(body);
    }
    if response.body.is_empty() {
        return Ok(Value::Null);
    }

    let encoding = declared_encoding(&response, &media_type).unwrap_or(UTF_8);
    let (text, _, is_malformed) = encoding.decode(&response.body);
    if !is_malformed {
        return Ok(text.into());
    }
    if media_type.starts_with("image/") {
        attach(Content::image(&response.body, &media_type));
        return Ok(json!({"content_type": media_type, "size": response.body.len()}));
    }
    Ok(json!({"content_type": media_type, "base64": BASE64_STANDARD.encode(&response.body)}))
}

/// Parses a body that is labelled as JSON, or is not labelled at all.
fn parse_json(response: &Response, media_type: &str) -> Option<Value> {
    if !media_type.is_empty() && !media_type.ends_with("json") {
        return None;
    }
    response.json().ok()
}

/// A charset counts only for text, since some servers add one to every media type.
fn declared_encoding(response: &Response, media_type: &str) -> Option<&'static Encoding> {
    if !is_text(media_type) {
        return None;
    }
    Encoding::for_label(response.charset()?.as_bytes())
}
