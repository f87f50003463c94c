//! Where every request that runs tools begins. It decides whether the request needs a journal and the store of
//! approvals, which cost time, or can simply run.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;
use tokio::sync::OnceCell;
use toolcrib_core::{Approvals, CallContext, ErrorCode, JsonObject, QuestionSlot, Refusal, Reply, Result};

use super::request::{Handler, Request, Response};
use super::run::{ConfirmableRun, RequestKind, Services};
use crate::catalog::Catalog;
use crate::meta;
use crate::policy::LivePolicy;
use crate::recorder::Observers;

/// Sees to it that a request's calls are confirmed where a rule says so.
pub(crate) struct Confirmer {
    services: Services,
    policy: LivePolicy,
    /// Whether there has been a rule since this server started, or the store had an open approval when it was first
    /// looked at. Either way a run may be waiting, even if its rule has since been removed.
    may_have_approvals: OnceCell<AtomicBool>,
}

/// How a single call ended that was tried with no journal.
enum FirstTry {
    Finished(Result<Reply, Refusal>),
    /// The pipeline found that a person has to confirm the call. Nothing has run.
    NeedsConfirmation,
}

impl Confirmer {
    /// `realm` identifies this server among those that share `store`.
    pub fn new(
        catalog: Catalog,
        policy: LivePolicy,
        observers: Observers,
        store: Option<Arc<dyn Approvals>>,
        realm: String,
    ) -> Self {
        Self { services: Services { catalog, observers, store, realm }, policy, may_have_approvals: OnceCell::new() }
    }

    /// Whether there is a global rule, or any source has one of its own.
    pub fn has_rules(&self) -> bool {
        !self.policy.load().confirmation.when.is_empty()
            || !self.services.catalog.snapshot().sources_with_rules.is_empty()
    }

    /// Runs `request` by calling `handler`, or goes on from where an earlier request stopped to ask a person.
    pub async fn run(&self, mut request: Request, context: &CallContext, handler: &Handler<'_>) -> Response {
        let resume_id = match take_resume_id(&mut request.input) {
            Ok(resume_id) => resume_id,
            Err(error) => return Ok(Reply::from(error)).into(),
        };
        let has_input_responses = context.peer().is_some_and(|client| client.input_responses().is_some());
        let names_approval = resume_id.is_some() || has_input_responses;
        if !names_approval && !self.has_rules_or_approvals().await {
            return handler(request.input, context.clone()).await.into();
        }

        // With `resume`, the stored input runs, and that has not been read yet. So assume `ManyCalls`, the stricter kind.
        let kind = if resume_id.is_some() { RequestKind::ManyCalls } else { self.kind_of(&request, context) };
        // A single call has no earlier calls that starting over would repeat. So it is tried without a journal, and started
        // over with one only if it needs confirmation.
        if !names_approval && kind == RequestKind::SingleCall {
            match try_without_journal(request.input.clone(), context, handler).await {
                FirstTry::Finished(reply) => return reply.into(),
                FirstTry::NeedsConfirmation => {}
            }
        }

        let settings = self.policy.load().confirmation.clone();
        let run = ConfirmableRun::new(&self.services, settings, request, kind, resume_id, context);
        // Boxed, so that the future of every other request stays small.
        Box::pin(run.run(handler)).await
    }

    /// Whether a request may need confirmation, or may repeat one that waits under a rule since removed.
    async fn has_rules_or_approvals(&self) -> bool {
        let may_have_approvals = self.may_have_approvals.get_or_init(|| self.look_for_open_approvals()).await;
        if self.has_rules() {
            may_have_approvals.store(true, Ordering::Relaxed);
        }
        may_have_approvals.load(Ordering::Relaxed)
    }

    async fn look_for_open_approvals(&self) -> AtomicBool {
        let has_open = match &self.services.store {
            // If the store cannot be read, requests that need no confirmation still work.
            Some(store) => store.has_open().await.unwrap_or(false),
            None => false,
        };
        AtomicBool::new(has_open)
    }

    /// A request is a single call only if it is certain that its tool calls no others.
    fn kind_of(&self, request: &Request, context: &CallContext) -> RequestKind {
        let Some(tool_id) = request.tool_id() else {
            return RequestKind::ManyCalls;
        };
        if request.has_custom_handler {
            return RequestKind::ManyCalls;
        }
        let snapshot = self.services.catalog.snapshot();
        let mut sources: Vec<_> = snapshot.routes(tool_id, context.scope()).map(|route| route.source()).collect();
        if sources.is_empty() {
            // The tool has not been listed yet, so any source of its namespace may turn out to have it.
            let namespace = tool_id.split_once(':').map_or(tool_id, |(namespace, _name)| namespace);
            let all_sources = snapshot.added_sources.iter().map(|added| &added.source);
            sources.extend(all_sources.filter(|source| source.options.namespace.as_str() == namespace));
        }
        if sources.is_empty() || sources.iter().any(|source| source.backend.calls_tools()) {
            return RequestKind::ManyCalls;
        }
        RequestKind::SingleCall
    }
}

/// Removes `resume` from a request's input, and gives the approval's ID in it. An empty one counts as absent.
fn take_resume_id(input: &mut JsonObject) -> Result<Option<String>> {
    match input.shift_remove("resume") {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(id)) if id.trim().is_empty() => Ok(None),
        Some(Value::String(id)) => Ok(Some(id.trim().to_owned())),
        Some(_) => Err(meta::invalid("`resume` has to be the `approval_id` that an error gave")),
    }
}

async fn try_without_journal(input: JsonObject, context: &CallContext, handler: &Handler<'_>) -> FirstTry {
    let question = QuestionSlot::default();
    let reply = handler(input, context.clone().with_question_slot(question.clone())).await;
    // An embedder's middleware may make a call of its own, let that fail for want of confirmation, and go on. So the slot
    // counts only if the request itself has failed for that reason. Otherwise a call that has run could be started over.
    let error_code = reply.as_ref().ok().and_then(|reply| reply.error.as_ref()).map(|error| error.code);
    if question.is_filled() && error_code == Some(ErrorCode::ConfirmationRequired) {
        return FirstTry::NeedsConfirmation;
    }
    FirstTry::Finished(reply)
}
