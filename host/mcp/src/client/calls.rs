//! Requests on a client's behalf: calling a tool, reading a resource, getting a prompt.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;
use toolcrib_core::json::{field, fields};
use toolcrib_core::{CallContext, Inquiry, JsonObject, LogLevel, Output, Peer, Result, Subject, ToolError};

use super::connection::{Connection, Request, ask};
use super::fault::Fault;
use super::supervisor::Upstream;
use crate::wire::meta;

/// How often a server may answer one request by asking for input.
const MAX_ROUNDS: u32 = 32;
/// How much longer each retry waits than the last, where the server has asked nothing.
const POLL_STEP: Duration = Duration::from_millis(50);
/// How many of the links that its tools gave out are remembered, and how long one may be.
const MAX_LINKS: usize = 256;
const MAX_LINK: usize = 4096;

const MENDED: &str = "The server's answer was not valid JSON. Each NaN or Infinity in it is shown as null, and each \
    broken character as \u{fffd}.";

/// What calls leave behind.
#[derive(Default)]
pub(super) struct Traces {
    pub links: VecDeque<String>,
    /// The level that the server was last told to log from, on this connection.
    pub log_level: Option<LogLevel>,
}

impl Upstream {
    pub async fn call_tool(self: &Arc<Self>, name: &str, args: &JsonObject, context: &CallContext) -> Result<Output> {
        let mut request = Request { arguments: Some(args), ..Request::new("tools/call", json!({"name": name})) };
        for mirror in self.lists.known_tools().iter().filter_map(|list| list.mirrors.get(name)).flatten() {
            request.mirrored.extend(mirror.text(args).map(|text| (mirror.header.clone(), text)));
        }
        let mut result = self.exchange(request, context).await?;
        match result.get_mut("content") {
            // Some servers give one block, or just its text, in place of the list.
            Some(content @ Value::Object(_)) => *content = json!([content.take()]),
            Some(content @ Value::String(_)) => *content = json!([{"type": "text", "text": content.take()}]),
            Some(Value::Array(_)) => {}
            _ => drop(result.shift_remove("content")),
        }
        self.remember_links(field(&result, "content"));
        if field(&result, "isError") == true {
            result = self.without_secrets(result);
        }
        let was_mended = field(&result, "_meta")[meta::MENDED] == true;
        let output = Output::from_mcp(result)?;
        Ok(if was_mended { output.with_remark(MENDED.into()) } else { output })
    }

    /// A tool's error often quotes the request that failed. Images and the like are left as they are.
    fn without_secrets(&self, mut result: JsonObject) -> JsonObject {
        if let Some(data) = result.get_mut("structuredContent") {
            *data = self.options.redact(data.take());
        }
        for block in result.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(text) = block.get_mut("text") {
                *text = self.options.redact(text.take());
            }
        }
        result
    }

    pub async fn inquire(self: &Arc<Self>, inquiry: Inquiry, context: &CallContext) -> Result<JsonObject> {
        let (method, subject) = match (inquiry.subject, inquiry.is_completion) {
            (Subject::Resource(uri), false) => ("resources/read", json!({"uri": uri})),
            (Subject::Prompt(name), false) => ("prompts/get", json!({"name": name})),
            (Subject::Resource(uri), true) => {
                ("completion/complete", json!({"ref": {"type": "ref/resource", "uri": uri}}))
            }
            (Subject::Prompt(name), true) => {
                ("completion/complete", json!({"ref": {"type": "ref/prompt", "name": name}}))
            }
        };
        let mut request = Request::new(method, subject);
        request.params.extend(inquiry.details);
        self.exchange(request, context).await
    }

    /// Sends `request`, and again with the client's answers for as long as the server asks for input.
    async fn exchange<'a>(self: &Arc<Self>, mut request: Request<'a>, context: &'a CallContext) -> Result<JsonObject> {
        request.context = Some(context);
        for round in 0..MAX_ROUNDS {
            let mut result = self.send(&request, context).await.map_err(|mut error| {
                // An earlier round has reached the server.
                error.never_started &= round == 0;
                error
            })?;
            match result.shift_remove("resultType").as_ref().and_then(Value::as_str) {
                None | Some("complete") => return Ok(without_server_info(result)),
                Some("input_required") => {}
                Some(other) => {
                    let what = format!(
                        "gave a result of the type `{}`, which toolcrib does not know",
                        self.options.quote(other)
                    );
                    return Err(Fault::Unusable(what).into_error(&self.options));
                }
            }
            request.params.retain(|key, _| key != "inputResponses" && key != "requestState");
            request.params.extend(result.shift_remove_entry("requestState").filter(|(_, state)| !state.is_null()));
            match fields(result.swap_remove("inputRequests").unwrap_or_default()) {
                none if none.is_empty() => tokio::time::sleep(POLL_STEP * round).await,
                questions => {
                    drop(request.params.insert("inputResponses".into(), ask(questions, context).await?.into()))
                }
            }
        }
        Err(ToolError::limit("rounds", format!("{} still wanted input after {MAX_ROUNDS} rounds", self.options)))
    }

    /// Sends `request` a second time only if the server is known not to have taken it.
    async fn send(self: &Arc<Self>, request: &Request<'_>, context: &CallContext) -> Result<JsonObject> {
        let mut may_repeat = true;
        loop {
            let pause = context.pause();
            let connection = self.connection().await?;
            drop(pause);
            self.ask_for_logs(&connection, context.peer().and_then(Peer::log_level)).await;
            let began = Instant::now();
            match connection.request(request).await {
                Err(Fault::Retired) if may_repeat => may_repeat = false,
                answer => {
                    self.note(&connection, began, answer.as_ref().err());
                    return answer.map_err(|fault| fault.into_error(&self.options));
                }
            }
        }
    }

    /// A session has one level for all its calls: the lowest that any client has asked for.
    async fn ask_for_logs(&self, connection: &Connection, wanted: Option<LogLevel>) {
        // A server that has been told nothing is taken to log from `info` on.
        let is_lower = wanted.is_some_and(|wanted| wanted < self.traces.lock().log_level.unwrap_or(LogLevel::Info));
        if is_lower && !connection.is_stateless() && !connection.offers("logging").is_null() {
            self.traces.lock().log_level = wanted;
            let request = Request::new("logging/setLevel", json!({"level": wanted}));
            let _ = tokio::time::timeout(Duration::from_secs(1), connection.request(&request)).await;
        }
    }

    fn remember_links(&self, content: &Value) {
        let uris = content
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|it| it["uri"].as_str().or(it["resource"]["uri"].as_str()));
        for uri in uris.filter(|uri| uri.len() <= MAX_LINK) {
            let links = &mut self.traces.lock().links;
            links.truncate(MAX_LINKS - 1);
            links.push_front(uri.into());
        }
    }
}

fn without_server_info(mut result: JsonObject) -> JsonObject {
    if let Some(Value::Object(own)) = result.get_mut("_meta")
        && own.shift_remove(meta::SERVER_INFO).is_some()
        && own.is_empty()
    {
        result.shift_remove("_meta");
    }
    result
}
