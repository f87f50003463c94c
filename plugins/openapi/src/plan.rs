//! All that a call needs to know of its operation: how to make the request, and read the answer.

use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toolcrib_sdk::http::{Request, Response};
use toolcrib_sdk::{Content, Error, Result, attach};

use crate::body::{Body, is_text};
use crate::style::Format;

/// The argument that holds the request's body.
pub const BODY: &str = "body";
pub const USER_AGENT: &str = concat!("toolcrib-openapi/", env!("CARGO_PKG_VERSION"));

#[derive(Debug, Serialize, Deserialize)]
pub struct Plan {
    pub method: String,
    /// With no slash at its end.
    pub base: String,
    /// With `{name}` for each of its parameters.
    pub path: String,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Parameter {
    /// Its name as an argument. That differs from `name` only where two would share one.
    pub argument: String,
    pub name: String,
    pub location: Location,
    pub format: Format,
    /// Whether its value is written as JSON text first.
    pub is_json: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Location {
    Path,
    Query,
    Header,
    Cookie,
}

impl Plan {
    pub fn request(&self, args: &Map<String, Value>) -> Result<Request> {
        let (path, fixed_query) = self.path.split_once('?').unzip();
        let (mut path, mut query) =
            (path.unwrap_or(&self.path).to_owned(), Vec::from_iter(fixed_query.map(String::from)));
        let (mut headers, mut cookies) = (Vec::new(), Vec::new());
        for Parameter { argument, name, location, format, is_json } in &self.parameters {
            let value = args.get(argument).unwrap_or(&Value::Null);
            let value = if *is_json && !value.is_null() { &value.to_string().into() } else { value };
            match location {
                Location::Path => {
                    // These would make the request one for another path, and so another operation.
                    let segment = Some(format.in_path(name, value)).filter(|it| !["", ".", ".."].contains(&&**it));
                    let segment = segment
                        .ok_or_else(|| Error::invalid_input(format!("`{argument}` cannot be empty, `.` or `..`")))?;
                    path = path.replace(&format!("{{{name}}}"), &segment);
                }
                _ if value.is_null() => {}
                Location::Query => query.extend(format.pairs(name, value)),
                Location::Header => headers.push((name, format.in_header(value))),
                Location::Cookie => cookies.extend(format.pairs(name, value)),
            }
        }

        let mark = if query.is_empty() { "" } else { "?" };
        let mut request = Request::new(&self.method, &format!("{}{path}{mark}{}", self.base, query.join("&")))?;
        request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        for (name, value) in
            [("accept", "application/json, */*;q=0.5"), ("user-agent", USER_AGENT), ("cookie", &cookies.join("; "))]
        {
            if !value.is_empty() && request.headers.iter().all(|(given, _)| given != name) {
                request = request.header(name, value);
            }
        }
        if let Some((body, value)) = self.body.as_ref().zip(args.get(BODY)) {
            let (content_type, bytes) = body.write(value)?;
            request = request.body(&content_type, bytes);
        }
        Ok(request)
    }
}

/// The response's body: JSON as JSON, text as a string, nothing as null, and bytes in base64.
pub fn result(response: Response) -> Result<Value> {
    let media_type = response.media_type();
    let parsed =
        (media_type.ends_with("json") || media_type.is_empty()).then(|| response.json::<Value>().ok()).flatten();
    let response = response
        .error_for_status()
        .map_err(|error| parsed.iter().fold(error, |it, body| it.with_detail("body", body.clone())))?;
    if let Some(value) = parsed {
        return Ok(value);
    }
    if response.body.is_empty() {
        return Ok(Value::Null);
    }
    let encoding = match charset(&response) {
        Some(declared) if is_text(&media_type) => declared,
        _ => UTF_8,
    };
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

fn charset(response: &Response) -> Option<&'static Encoding> {
    let content_type = response.header("content-type")?.to_ascii_lowercase();
    let label = content_type.split(';').find_map(|parameter| parameter.trim().strip_prefix("charset="))?;
    Encoding::for_label(label.trim_matches('"').as_bytes())
}
