//! The built-in plugin `openapi`, a backend: one tool for each operation of an OpenAPI 3.0 or 3.1
//! document.
//!
//! Listing reads the document and boils each operation down to a [`Plan`], which the host keeps. A
//! call has only its plan, so it costs the same however large the document is.

mod body;
mod document;
mod operation;
mod plan;
mod response;
mod schema;
mod style;

use std::io::Read;

use serde_json::Map;
use toolcrib_sdk::http::{Request, Url};
use toolcrib_sdk::{Backend, Listed, Result, Value, config, data, plugin};

use self::document::Document;
use self::plan::Plan;

plugin! { name: "openapi", backend: OpenApi, config: Settings }

#[data]
#[serde(deny_unknown_fields)]
struct Settings {
    /// The path or URL of the document, in JSON or YAML.
    spec: String,
    /// What the operations' paths are appended to, in place of the document's `servers`.
    base_url: Option<String>,
}

struct OpenApi;

impl Backend for OpenApi {
    type Data = Plan;

    fn list_tools() -> Result<Vec<Listed<Plan>>> {
        let Settings { spec, base_url } = config()?;
        let (bytes, spec_url) = read_spec(&spec)?;
        let json = document::to_json(bytes).map_err(|problem| format!("its `spec` {problem}"))?;
        operation::tools(&Document::new(&json)?, base_url.as_deref(), spec_url.as_ref())
    }

    fn call(_name: &str, plan: Plan, args: Map<String, Value>) -> Result<Value> {
        let response = plan.request(&args)?.send()?;
        response::to_result(response)
    }
}

/// The document, and its URL if it has one. The host hands over a file on stdin, so that the plugin
/// needs no grant to the folder that it is in.
fn read_spec(spec: &str) -> Result<(Vec<u8>, Option<Url>)> {
    if spec.contains("://") {
        let request = Request::get(spec)?.header("accept", "application/json, application/yaml, */*;q=0.5");
        let response = request.header("user-agent", plan::USER_AGENT).send()?.error_for_status()?;
        return Ok((response.body, Some(response.url)));
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    Ok((bytes, None))
}
