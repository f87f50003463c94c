//! A [`Service`] as an rmcp server, for a program that serves MCP with rmcp's transports.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::StreamExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CompleteRequestParams, CompleteResult,
    GetPromptRequestParams, GetPromptResponse, GetPromptResult, InitializeResult, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, Reference, ServerCapabilities,
    SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::DropGuard;
use toolcrib_core::json::fields;
use toolcrib_core::{
    CallContext, Caller, CancellationToken, Inquiry, JsonObject, ListKind, Notice, Refusal, Service, Step, Subject,
};

use super::progress::ProgressEncoder;
use super::results;
use crate::wire::{LISTS, Revision, RpcError, bridge};

/// The most requests that the client may have under way, as on toolcrib's own transports.
const MAX_REQUESTS: usize = 1024;

/// A server as an [`rmcp::ServerHandler`], for one connection. Its client is the caller `local`.
///
/// rmcp's types drop the fields that they do not know, and this asks the client no questions. So a call that needs
/// confirmation waits for an operator.
pub struct RmcpService {
    service: Arc<dyn Service>,
    allows_http: bool,
    request_permits: Semaphore,
    has_initialized: AtomicBool,
    /// Cancelled when the connection has ended, and rmcp drops its handler.
    dropped: CancellationToken,
    _cancel_on_drop: DropGuard,
}

impl RmcpService {
    /// Serves `service`. This checks no credentials, so it gives nothing for a service that has an authenticator.
    pub fn new(service: Arc<dyn Service>) -> Option<Self> {
        if service.entrance().authenticator.is_some() {
            return None;
        }
        let dropped = CancellationToken::new();
        Some(Self {
            service,
            allows_http: false,
            request_permits: Semaphore::new(MAX_REQUESTS),
            has_initialized: AtomicBool::new(false),
            _cancel_on_drop: dropped.clone().drop_guard(),
            dropped,
        })
    }

    /// Also serves requests that come through rmcp's HTTP server, which are refused by default. That server has none of
    /// toolcrib's checks of who is calling, so whoever you let reach it can use every tool.
    #[must_use]
    pub fn allow_http(mut self) -> Self {
        self.allows_http = true;
        self
    }

    /// Lets `request` go on for as long as the permit is held, or refuses it.
    fn admit(&self, request: &RequestContext<RoleServer>) -> Result<SemaphorePermit<'_>, ErrorData> {
        let is_over_http = request.extensions.get::<http::request::Parts>().is_some();
        if is_over_http && !self.allows_http {
            let message = "this service checks no callers, so it serves HTTP only after `RmcpService::allow_http`";
            return Err(ErrorData::invalid_request(message, None));
        }
        self.request_permits.try_acquire().map_err(|_| {
            let message = format!("this client has {MAX_REQUESTS} requests under way; wait for one to end");
            ErrorData::invalid_request(message, None)
        })
    }

    /// A page of a list, as rmcp's type `Page`, whose items have the type `Item`.
    async fn list<Page: DeserializeOwned, Item: DeserializeOwned>(
        &self,
        kind: ListKind,
        params: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Result<Page, ErrorData> {
        let _permit = self.admit(&request)?;
        let revision = revision_of(&request);
        let cursor = params.and_then(|params| params.cursor).filter(|cursor| !cursor.is_empty());
        let listed = self.service.list(kind, cursor.as_deref(), &context_of(&request)).await;
        let listed = listed.map_err(|refusal| to_rmcp_error(results::refusal_to_error(refusal, revision)))?;
        let mut items = Vec::new();
        for mut item in listed.items {
            bridge::fit_definition(kind, &mut item, revision);
            let item = Value::Object(item);
            // One source's odd item must not cost the client the whole list.
            match Item::deserialize(&item) {
                Ok(_) => items.push(item),
                Err(cause) => tracing::warn!("{} is left out, since rmcp cannot hold it: {cause}", item[kind.key()]),
            }
        }
        let field = LISTS.iter().find(|list| list.kind == kind).map_or("", |list| list.field);
        to_rmcp(json!({field: items, "nextCursor": listed.next_cursor}))
    }

    async fn inquire<T: DeserializeOwned>(
        &self,
        method: &str,
        inquiry: Inquiry,
        request: RequestContext<RoleServer>,
    ) -> Result<T, ErrorData> {
        let _permit = self.admit(&request)?;
        let result = self.service.inquire(inquiry, &context_of(&request)).await;
        to_rmcp_result(method, result, &request)
    }
}

impl ServerHandler for RmcpService {
    fn get_info(&self) -> InitializeResult {
        let info = self.service.info(&CallContext::default());
        let capabilities = json!({
            "tools": {"listChanged": info.announces_tools},
            "resources": {"listChanged": true},
            "prompts": {"listChanged": true},
            "completions": {},
        });
        let mut result = InitializeResult::new(to_rmcp::<ServerCapabilities>(capabilities).unwrap_or_default());
        result.server_info.name = info.name;
        result.server_info.version = info.version;
        if !info.instructions.is_empty() {
            result.instructions = Some(info.instructions);
        }
        result
    }

    async fn list_tools(
        &self,
        params: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.list::<_, rmcp::model::Tool>(ListKind::Tools, params, request).await
    }

    async fn list_resources(
        &self,
        params: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        self.list::<_, rmcp::model::Resource>(ListKind::Resources, params, request).await
    }

    async fn list_resource_templates(
        &self,
        params: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        self.list::<_, rmcp::model::ResourceTemplate>(ListKind::Templates, params, request).await
    }

    async fn list_prompts(
        &self,
        params: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        self.list::<_, rmcp::model::Prompt>(ListKind::Prompts, params, request).await
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let _permit = self.admit(&request)?;
        let args = params.arguments.unwrap_or_default();
        let call = |context| async move { self.service.call_tool(&params.name, args, &context).await };
        let Some(progress_token) = request.meta.get_progress_token() else {
            return to_tool_response(call(context_of(&request)).await, &request);
        };

        let mut steps = std::pin::pin!(context_of(&request).observe(call));
        let mut encoder = ProgressEncoder::default();
        while let Some(step) = steps.next().await {
            let report = match step {
                Step::Done(result) => return to_tool_response(result, &request),
                Step::Progress(report) => report,
            };
            if let Some(params) = encoder.params(report, json!(progress_token), revision_of(&request))
                && let Ok(params) = to_rmcp(params)
            {
                // If the client has gone, rmcp cancels the request.
                let _ = request.peer.notify_progress(params).await;
            }
        }
        Err(ErrorData::internal_error("the call ended with no result", None))
    }

    async fn read_resource(
        &self,
        params: ReadResourceRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let inquiry = Inquiry::new(Subject::Resource(params.uri), JsonObject::new());
        Ok(self.inquire::<ReadResourceResult>("resources/read", inquiry, request).await?.into())
    }

    async fn get_prompt(
        &self,
        params: GetPromptRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let details = fields(json!({"arguments": params.arguments.unwrap_or_default()}));
        let inquiry = Inquiry::new(Subject::Prompt(params.name), details);
        Ok(self.inquire::<GetPromptResult>("prompts/get", inquiry, request).await?.into())
    }

    async fn complete(
        &self,
        params: CompleteRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<CompleteResult, ErrorData> {
        let subject = match &params.r#ref {
            Reference::Resource(resource) => Subject::Resource(resource.uri.clone()),
            Reference::Prompt(prompt) => Subject::Prompt(prompt.name.clone()),
            _ => return Err(ErrorData::invalid_params("`ref` has to name a resource or a prompt", None)),
        };
        let mut details = fields(json!({"argument": params.argument, "context": params.context}));
        details.retain(|_, value| !value.is_null());
        let mut inquiry = Inquiry::new(subject, details);
        inquiry.is_completion = true;
        self.inquire("completion/complete", inquiry, request).await
    }

    /// Tells a client that shakes hands of changes to the lists, for as long as its connection lasts.
    async fn on_initialized(&self, notification: NotificationContext<RoleServer>) {
        if self.has_initialized.swap(true, Ordering::Relaxed) {
            return;
        }
        let mut notices = self.service.notices(&CallContext::default());
        let client = notification.peer;
        tokio::spawn(self.dropped.clone().run_until_cancelled_owned(async move {
            while let Some(notice) = notices.next().await {
                let _ = match notice {
                    Notice::Changed(ListKind::Tools) => client.notify_tool_list_changed().await,
                    Notice::Changed(ListKind::Prompts) => client.notify_prompt_list_changed().await,
                    Notice::Changed(_) => client.notify_resource_list_changed().await,
                    _ => Ok(()),
                };
            }
        }));
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        // rmcp leaves out of it what the capabilities do not offer.
        Some(requested.clone())
    }

    /// Tells a client that does not shake hands of the changes that it has asked for.
    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let notices = self.service.notices(&CallContext::default());
        let mut notices = std::pin::pin!(notices.take_until(subscription.cancelled()));
        while let Some(notice) = notices.next().await {
            // The sink refuses a change that the client has not asked for.
            let _ = match notice {
                Notice::Changed(ListKind::Tools) => subscription.sink().notify_tool_list_changed().await,
                Notice::Changed(ListKind::Prompts) => subscription.sink().notify_prompt_list_changed().await,
                Notice::Changed(_) => subscription.sink().notify_resource_list_changed().await,
                _ => Ok(()),
            };
        }
        Ok(())
    }
}

fn context_of(request: &RequestContext<RoleServer>) -> CallContext {
    CallContext::new(Caller::Local, request.ct.clone())
}

fn revision_of(request: &RequestContext<RoleServer>) -> Revision {
    let version = request.protocol_version();
    version.and_then(|version| version.as_str().parse().ok()).unwrap_or(Revision::V2025_11_25)
}

/// A content block that rmcp cannot hold is passed as its JSON text. An error would invite a second run of the tool.
fn to_tool_response(
    result: Result<JsonObject, Refusal>,
    request: &RequestContext<RoleServer>,
) -> Result<CallToolResponse, ErrorData> {
    let mut result = results::call_outcome("tools/call", result, revision_of(request)).map_err(to_rmcp_error)?;
    if let Some(Value::Array(blocks)) = result.get_mut("content") {
        for block in blocks {
            if rmcp::model::ContentBlock::deserialize(&*block).is_err() {
                *block = toolcrib_core::text_block(block);
            }
        }
    }
    Ok(to_rmcp::<CallToolResult>(Value::Object(result))?.into())
}

/// The service's `result` for a request of `method`, in the client's revision and in rmcp's type.
fn to_rmcp_result<T: DeserializeOwned>(
    method: &str,
    result: Result<JsonObject, Refusal>,
    request: &RequestContext<RoleServer>,
) -> Result<T, ErrorData> {
    let result = results::call_outcome(method, result, revision_of(request)).map_err(to_rmcp_error)?;
    to_rmcp(Value::Object(result))
}

fn to_rmcp<T: DeserializeOwned>(json: Value) -> Result<T, ErrorData> {
    serde_json::from_value(json)
        .map_err(|cause| ErrorData::internal_error(format!("rmcp's types cannot hold the result: {cause}"), None))
}

fn to_rmcp_error(error: RpcError) -> ErrorData {
    to_rmcp(error.to_json()).unwrap_or_else(|not_held| not_held)
}
