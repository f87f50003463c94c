//! A [`Service`] as rmcp's server handler.

use std::pin::pin;
use std::sync::Arc;

use futures_util::StreamExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, InitializeResult,
    ListToolsResult, MetaObject, NotificationMetaObject, PaginatedRequestParams, ProgressNotificationParam,
    ProgressToken, ServerCapabilities,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio::sync::Semaphore;
use toolcrib_core::{BadRequest, CallContext, Caller, JsonObject, Progress, Reply, Service, Step, ToolError};

/// The most calls that one client may have under way.
const MAX_CALLS: usize = 1024;

/// Serves one client.
pub(crate) struct Handler {
    service: Arc<dyn Service>,
    calls: Semaphore,
}

impl Handler {
    pub fn new(service: Arc<dyn Service>) -> Self {
        Self { service, calls: Semaphore::new(MAX_CALLS) }
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> InitializeResult {
        let info = self.service.info(&CallContext::default());
        InitializeResult::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(info.name, info.version))
            .with_instructions(info.instructions)
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if page.and_then(|page| page.cursor).is_some_and(|cursor| !cursor.is_empty()) {
            return Err(refuse(BadRequest("this server gave out no such cursor".into())));
        }
        let tools = self.service.list_tools(&CallContext::new(Caller::Local, request.ct)).await.map_err(refuse)?;
        let tools: Result<_, _> = tools.iter().map(|tool| serde_json::from_str(tool.definition_text())).collect();
        tools.map(ListToolsResult::with_all_items).map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Ok(_slot) = self.calls.try_acquire() else {
            let message = format!("this client has {MAX_CALLS} calls under way; wait for one to end");
            return Ok(respond(ToolError::limit("concurrency", message).before_start().into()));
        };
        let context = CallContext::new(Caller::Local, request.ct);
        let run =
            async |context| self.service.call_tool(&call.name, call.arguments.unwrap_or_default(), &context).await;
        let Some(token) = request.meta.get_progress_token() else {
            return run(context).await.map(respond).map_err(refuse);
        };

        let mut notifier = Notifier { token, done: None, total: None };
        let mut steps = pin!(context.observe(run));
        while let Some(step) = steps.next().await {
            match step {
                Step::Done(reply) => return reply.map(respond).map_err(refuse),
                Step::Progress(progress) => {
                    let Some(notification) = notifier.notification(progress) else { continue };
                    if let Err(error) = request.peer.notify_progress(notification).await {
                        let message = format!("progress could not be delivered, so the call was stopped: {error}");
                        return Ok(respond(ToolError::new(toolcrib_core::ErrorCode::StreamFailed, message).into()));
                    }
                }
            }
        }
        Err(ErrorData::internal_error("the call ended without a result", None))
    }
}

fn refuse(BadRequest(message): BadRequest) -> ErrorData {
    ErrorData::invalid_params(message, None)
}

fn respond(mut reply: Reply) -> CallToolResponse {
    let attachments = std::mem::take(&mut reply.attachments).into_iter().filter_map(|block| {
        let block = serde_json::from_value::<ContentBlock>(block);
        block
            .inspect_err(|error| tracing::warn!("a tool's content block is not valid MCP, and is left out: {error}"))
            .ok()
    });
    let failed = reply.error.is_some();
    let structured = Value::Object(reply.into_json());
    // `Value::to_string` goes through `fmt`, which is several times slower.
    let text = ContentBlock::text(serde_json::to_string(&structured).unwrap_or_default());
    let mut result = CallToolResult::success([text].into_iter().chain(attachments).collect());
    (result.structured_content, result.is_error) = (Some(structured), Some(failed));
    result.into()
}

/// Turns a call's reports into notifications, whose `progress` has to rise each time.
struct Notifier {
    token: ProgressToken,
    done: Option<f64>,
    total: Option<f64>,
}

impl Notifier {
    /// How far `progress` moves when a report does not move it.
    const NUDGE: f64 = 1e-6;

    fn notification(&mut self, progress: Progress) -> Option<ProgressNotificationParam> {
        let (done, message, meta) = match progress {
            Progress::Advanced { done, total, message } => {
                self.total = total.filter(|total| total.is_finite());
                (Some(done).filter(|done| done.is_finite()), message, None)
            }
            Progress::Partial(text) => {
                let mark = JsonObject::from_iter([("toolcrib/partial".into(), true.into())]);
                (None, Some(text), Some(NotificationMetaObject(MetaObject(mark))))
            }
            _ => return None,
        };
        let nudged = self.done.map_or(0.0, |last| (last + Self::NUDGE).max(last.next_up()).min(f64::MAX));
        let done = done.filter(|&done| self.done.is_none_or(|last| done > last)).unwrap_or(nudged);
        self.done = Some(done);

        let mut notification = ProgressNotificationParam::new(self.token.clone(), done);
        (notification.total, notification.message, notification.meta) = (self.total, message, meta);
        Some(notification)
    }
}
