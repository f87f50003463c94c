//! A [`Service`] as an rmcp server, for a program that serves MCP with rmcp's transports.

use std::sync::Arc;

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
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_util::sync::DropGuard;
use toolcrib_core::json::fields;
use toolcrib_core::{
    CallContext, Caller, CancellationToken, Inquiry, JsonObject, ListKind, Notice, Progress, Refusal, Service, Step,
    Subject,
};

use super::results;
use crate::wire::{LISTS, Revision, RpcError, bridge};

/// A server as an [`rmcp::ServerHandler`], for one connection. Its client is the caller `local`.
///
/// rmcp's types drop the fields that they do not know, and this asks the client no questions. So a call that needs
/// confirmation waits for an operator.
pub struct RmcpService {
    service: Arc<dyn Service>,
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
        Some(Self { service, _cancel_on_drop: dropped.clone().drop_guard(), dropped })
    }

    async fn list<T: DeserializeOwned>(
        &self,
        kind: ListKind,
        params: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Result<T, ErrorData> {
        let revision = revision_of(&request);
        let cursor = params.and_then(|params| params.cursor);
        let listed = self.service.list(kind, cursor.as_deref(), &context_of(&request)).await;
        let mut listed = listed.map_err(|refusal| to_rmcp_error(results::refusal_to_error(refusal, revision)))?;
        for item in &mut listed.items {
            bridge::fit_definition(kind, item, revision);
        }
        let field = LISTS.iter().find(|list| list.kind == kind).map_or("", |list| list.field);
        to_rmcp(json!({field: listed.items, "nextCursor": listed.next_cursor}))
    }

    async fn inquire<T: DeserializeOwned>(
        &self,
        method: &str,
        inquiry: Inquiry,
        request: RequestContext<RoleServer>,
    ) -> Result<T, ErrorData> {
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
        self.list(ListKind::Tools, params, request).await
    }

    async fn list_resources(
        &self,
        params: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        self.list(ListKind::Resources, params, request).await
    }

    async fn list_resource_templates(
        &self,
        params: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        self.list(ListKind::Templates, params, request).await
    }

    async fn list_prompts(
        &self,
        params: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        self.list(ListKind::Prompts, params, request).await
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let args = params.arguments.unwrap_or_default();
        let call = |context| async move { self.service.call_tool(&params.name, args, &context).await };
        let Some(progress_token) = request.meta.get_progress_token() else {
            let result = call(context_of(&request)).await;
            return Ok(to_rmcp_result::<CallToolResult>("tools/call", result, &request)?.into());
        };

        let mut steps = std::pin::pin!(context_of(&request).observe(call));
        // MCP wants each report's `progress` to be larger than the last one's, and partial output has none of its own.
        let mut reports = 0;
        while let Some(step) = steps.next().await {
            let message = match step {
                Step::Done(result) => {
                    return Ok(to_rmcp_result::<CallToolResult>("tools/call", result, &request)?.into());
                }
                Step::Progress(Progress::Advanced { message, .. }) => message,
                Step::Progress(Progress::Partial(text)) => Some(text),
                Step::Progress(_) => None,
            };
            reports += 1;
            let report = to_rmcp(json!({"progressToken": progress_token, "progress": reports, "message": message}))?;
            // If the client has gone, rmcp cancels the request.
            let _ = request.peer.notify_progress(report).await;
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
