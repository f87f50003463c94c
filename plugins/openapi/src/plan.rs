//! All that a call needs to know of its operation in order to make the request.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolcrib_sdk::http::Request;
use toolcrib_sdk::{Error, Result};

use crate::body::Body;
use crate::style::Format;

/// The argument that holds the request's body.
pub const BODY_ARGUMENT: &str = "body";
pub const USER_AGENT: &str = concat!("toolcrib-openapi/", env!("CARGO_PKG_VERSION"));

#[derive(Debug, Serialize, Deserialize)]
pub struct Plan {
    pub method: String,
    /// The base URL, with no slash at its end.
    pub base: String,
    /// The path template, with `{name}` for each path parameter.
    pub path: String,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Parameter {
    /// The name of the tool's argument. That differs from `name` only where two arguments would share a name.
    pub argument: String,
    pub name: String,
    pub location: Location,
    pub format: Format,
    /// Whether the value is written as JSON text first.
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

impl Location {
    /// The word that OpenAPI has for this location under `in`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
            Self::Header => "header",
            Self::Cookie => "cookie",
        }
    }
}

impl Plan {
    /// Builds the request for a call with these arguments.
    pub fn request(&self, args: &Map<String, Value>) -> Result<Request> {
        let mut parts = RequestParts::new(&self.path);
        for parameter in &self.parameters {
            let value = args.get(&parameter.argument).unwrap_or(&Value::Null);
            if parameter.is_json && !value.is_null() {
                parts.add(parameter, &Value::String(value.to_string()))?;
            } else {
                parts.add(parameter, value)?;
            }
        }

        let mut request = Request::new(&self.method, &parts.url(&self.base))?;
        for (name, value) in parts.headers {
            request = request.header(name, value);
        }
        request = add_header_if_missing(request, "accept", "application/json, */*;q=0.5");
        request = add_header_if_missing(request, "user-agent", USER_AGENT);
        let cookie = parts.cookies.join("; ");
        if !cookie.is_empty() {
            request = add_header_if_missing(request, "cookie", &cookie);
        }

        if let Some(body) = &self.body
            && let Some(value) = args.get(BODY_ARGUMENT)
        {
            let (content_type, bytes) = body.encode(value)?;
            request = request.body(&content_type, bytes);
        }
        Ok(request)
    }
}

/// The parts of a request that parameters are written into.
struct RequestParts<'a> {
    path: String,
    query: Vec<String>,
    headers: Vec<(&'a str, String)>,
    cookies: Vec<String>,
}

impl<'a> RequestParts<'a> {
    /// Some documents end a path template with a fixed query, which then comes before the query parameters.
    fn new(path_template: &str) -> Self {
        let mut path = path_template;
        let mut query = Vec::new();
        if let Some((before_query, fixed_query)) = path_template.split_once('?') {
            path = before_query;
            query.push(fixed_query.to_owned());
        }
        Self { path: path.to_owned(), query, headers: Vec::new(), cookies: Vec::new() }
    }

    fn add(&mut self, parameter: &'a Parameter, value: &Value) -> Result<()> {
        let name = parameter.name.as_str();
        let format = parameter.format;
        match parameter.location {
            Location::Path => self.fill_path_segment(parameter, value)?,
            _ if value.is_null() => {}
            Location::Query => self.query.extend(format.to_pairs(name, value)),
            Location::Header => self.headers.push((name, format.to_header_value(value))),
            Location::Cookie => self.cookies.extend(format.to_pairs(name, value)),
        }
        Ok(())
    }

    fn fill_path_segment(&mut self, parameter: &Parameter, value: &Value) -> Result<()> {
        let segment = parameter.format.to_path_segment(&parameter.name, value);
        // Such a segment would make the request one for another path, and so for another operation.
        let changes_route = matches!(segment.as_str(), "" | "." | "..");
        if changes_route {
            return Err(Error::invalid_input(format!("`{}` cannot be empty, `.` or `..`", parameter.argument)));
        }
        let placeholder = format!("{{{}}}", parameter.name);
        self.path = self.path.replace(&placeholder, &segment);
        Ok(())
    }

    fn url(&self, base: &str) -> String {
        if self.query.is_empty() {
            return format!("{base}{}", self.path);
        }
        format!("{base}{}?{}", self.path, self.query.join("&"))
    }
}

fn add_header_if_missing(request: Request, name: &str, value: &str) -> Request {
    if request.headers.iter().any(|(existing, _)| existing == name) {
        return request;
    }
    request.header(name, value)
}
