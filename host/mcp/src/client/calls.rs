//! Requests on a client's behalf: calling a tool, reading a resource, getting a prompt.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderName;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};
use toolcrib_core::json::{field, fields};
use toolcrib_core::{CallContext, Inquiry, JsonObject, LogLevel, Output, Peer, Result, Subject, ToolError};

use super::connection::Connection;
use super::options::ClientOptions;
use super::questions::ask_client;
use super::request::Request;
use super::request_error::RequestError;
use super::supervisor::Upstream;
use crate::wire::meta;

/// How often a server may answer one request by asking for input.
const MAX_ROUNDS: u32 = 32;
/// How much longer each round waits than the last, where the server has asked nothing.
const POLL_STEP: Duration = Duration::from_millis(50);
/// How long a call waits for the server to answer `logging/setLevel`.
const SET_LEVEL_TIMEOUT: Duration = Duration::from_secs(1);

const MENDED_REMARK: &str = "The server's answer was not valid JSON. Each NaN or Infinity in it is shown as null, and \
    each broken character as \u{fffd}.";

impl Upstream {
    pub async fn call_tool(self: &Arc<Self>, name: &str, args: &JsonObject, context: &CallContext) -> Result<Output> {
        let mut request = Request::new("tools/call", json!({"name": name}));
        request.arguments = Some(args);
        request.mirrored_headers = self.mirrored_headers(name, args);
        let mut result = self.send_until_complete(request, context).await?;

        normalize_content(&mut result);
        self.remember_links(field(&result, "content"));
        if field(&result, "isError") == true {
            redact_tool_error(&mut result, &self.options);
        }
        let was_mended = field(&result, "_meta")[meta::REPAIRED] == true;
        let output = Output::from_mcp(result)?;
        Ok(if was_mended { output.with_remark(MENDED_REMARK.into()) } else { output })
    }

    /// Reads a resource, gets a prompt, or asks for the completions of an argument of either.
    pub async fn inquire(self: &Arc<Self>, inquiry: Inquiry, context: &CallContext) -> Result<JsonObject> {
        let mut request = if inquiry.is_completion {
            let reference = match inquiry.subject {
                Subject::Resource(uri) => json!({"type": "ref/resource", "uri": uri}),
                Subject::Prompt(name) => json!({"type": "ref/prompt", "name": name}),
            };
            Request::new("completion/complete", json!({"ref": reference}))
        } else {
            match inquiry.subject {
                Subject::Resource(uri) => Request::new("resources/read", json!({"uri": uri})),
                Subject::Prompt(name) => Request::new("prompts/get", json!({"name": name})),
            }
        };
        request.params.extend(inquiry.details);
        self.send_until_complete(request, context).await
    }

    /// The HTTP headers for those of `args` that the tool wants in headers too.
    fn mirrored_headers(&self, tool_name: &str, args: &JsonObject) -> Vec<(HeaderName, String)> {
        let mut headers = Vec::new();
        if let Some(list) = self.lists.known_tools()
            && let Some(mirrors) = list.mirrors.get(tool_name)
        {
            for mirror in mirrors {
                if let Some(text) = mirror.text(args) {
                    headers.push((mirror.header.clone(), text));
                }
            }
        }
        headers
    }

    /// Sends `request`, and again with the client's answers for as long as the server asks for input.
    async fn send_until_complete<'a>(
        self: &Arc<Self>,
        mut request: Request<'a>,
        context: &'a CallContext,
    ) -> Result<JsonObject> {
        request.context = Some(context);
        for round in 0..MAX_ROUNDS {
            let mut result = match self.send(&request, context).await {
                Ok(result) => result,
                Err(mut error) => {
                    // An earlier round has reached the server.
                    if round > 0 {
                        error.never_started = false;
                    }
                    return Err(error);
                }
            };
            match result.shift_remove("resultType").as_ref().and_then(Value::as_str) {
                None | Some("complete") => return Ok(without_server_info(result)),
                Some("input_required") => {}
                Some(other) => return Err(self.unknown_result_type_error(other)),
            }

            request.params.retain(|key, _| key != "inputResponses" && key != "requestState");
            if let Some((key, state)) = result.shift_remove_entry("requestState")
                && !state.is_null()
            {
                request.params.insert(key, state);
            }
            let questions = fields(result.swap_remove("inputRequests").unwrap_or_default());
            if questions.is_empty() {
                sleep(POLL_STEP * round).await;
            } else {
                let answers = ask_client(questions, context).await?;
                request.params.insert("inputResponses".into(), answers.into());
            }
        }
        Err(ToolError::limit("rounds", format!("{} still wanted input after {MAX_ROUNDS} rounds", self.options)))
    }

    fn unknown_result_type_error(&self, result_type: &str) -> ToolError {
        let result_type = self.options.quote(result_type);
        let reason = format!("gave a result of the type `{result_type}`, which toolcrib does not know");
        RequestError::BadAnswer(reason).into_tool_error(&self.options)
    }

    /// Sends `request`, and a second time only if the server is known not to have taken it.
    async fn send(self: &Arc<Self>, request: &Request<'_>, context: &CallContext) -> Result<JsonObject> {
        let mut may_repeat = true;
        loop {
            // Connecting does not count against the call's time limit.
            let pause = context.pause();
            let connection = self.connect().await?;
            drop(pause);
            if let Some(level) = context.peer().and_then(Peer::log_level) {
                self.lower_log_level(&connection, level).await;
            }

            let began = Instant::now();
            let answer = connection.request(request).await;
            if may_repeat && matches!(answer, Err(RequestError::ConnectionRetired)) {
                may_repeat = false;
                continue;
            }
            self.record_call(&connection, began, answer.as_ref().err());
            return answer.map_err(|error| error.into_tool_error(&self.options));
        }
    }

    /// A session has one level for all its calls: the lowest that any client has asked for.
    async fn lower_log_level(&self, connection: &Connection, wanted: LogLevel) {
        // A server that has been told nothing is taken to log from `info` on.
        let current = self.history.lock().log_level.unwrap_or(LogLevel::Info);
        if wanted >= current || connection.is_stateless() || connection.capability("logging").is_null() {
            return;
        }
        self.history.lock().log_level = Some(wanted);
        let request = Request::new("logging/setLevel", json!({"level": wanted}));
        let _ = timeout(SET_LEVEL_TIMEOUT, connection.request(&request)).await;
    }

    /// Remembers the URIs of the resources that `content` links to or embeds.
    fn remember_links(&self, content: &Value) {
        let Some(blocks) = content.as_array() else { return };
        for block in blocks {
            if let Some(uri) = block["uri"].as_str().or(block["resource"]["uri"].as_str()) {
                self.history.lock().remember_link(uri);
            }
        }
    }
}

/// Makes `content` a list of blocks, or removes it. Some servers give one block, or just its text, in place of the list.
fn normalize_content(result: &mut JsonObject) {
    match result.get_mut("content") {
        Some(Value::Array(_)) => {}
        Some(content @ Value::Object(_)) => *content = json!([content.take()]),
        Some(content @ Value::String(_)) => *content = json!([{"type": "text", "text": content.take()}]),
        _ => {
            result.shift_remove("content");
        }
    }
}

/// A tool's error often quotes the request that failed, with its secrets. Images and the like are left as they are.
fn redact_tool_error(result: &mut JsonObject, options: &ClientOptions) {
    if let Some(data) = result.get_mut("structuredContent") {
        *data = options.redact(data.take());
    }
    let Some(Value::Array(blocks)) = result.get_mut("content") else { return };
    for block in blocks {
        if let Some(text) = block.get_mut("text") {
            *text = options.redact(text.take());
        }
    }
}

/// Removes the server's name from `_meta`, and `_meta` itself if it held nothing else.
fn without_server_info(mut result: JsonObject) -> JsonObject {
    if let Some(Value::Object(result_meta)) = result.get_mut("_meta") {
        let had_server_info = result_meta.shift_remove(meta::SERVER_INFO).is_some();
        if had_server_info && result_meta.is_empty() {
            result.shift_remove("_meta");
        }
    }
    result
}
