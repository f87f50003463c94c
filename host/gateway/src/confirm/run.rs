//! Seeing a request through its confirmations.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use serde_json::Value;
use toolcrib_core::ApprovalState::{Approved, Closed, Denied, Pending, Running};
use toolcrib_core::text::clip;
use toolcrib_core::{
    Approval, ApprovalState, Approvals, Asking, CallContext, ErrorCode, Halt, InputResponses, Journal, JsonObject,
    Question, Refusal, Reply, Result, Scope, ToolError,
};

use super::{Confirmation, Request, form, unguessable};
use crate::{Gateway, meta, skill};

/// The key of our question in an `input_required` result.
const KEY: &str = "confirm";

/// Runs a request from its start, given its input.
type Run<'a> = dyn Fn(JsonObject, CallContext) -> BoxFuture<'a, Result<Reply, Refusal>> + Sync + 'a;

impl Gateway {
    /// Whether any call could have to be asked about.
    pub fn has_rules(&self) -> bool {
        !self.policy.load().confirmation.when.is_empty() || !self.catalog.snapshot().guarded.is_empty()
    }

    /// The same, or whether a run that was stopped under a rule that has gone could be waiting.
    async fn may_ask(&self) -> bool {
        let look = async || match &self.approvals {
            Some(store) => store.has_any().await.unwrap_or(false).into(),
            None => false.into(),
        };
        let has_rules = self.has_rules();
        self.has_had_rules.get_or_init(look).await.fetch_or(has_rules, Ordering::Relaxed) || has_rules
    }

    /// Runs `request`, or takes it up where it stopped.
    pub(crate) async fn attend(
        &self,
        mut request: Request,
        context: &CallContext,
        run: &Run<'_>,
    ) -> Result<Reply, Refusal> {
        let resume = match request.input.shift_remove("resume").unwrap_or_default() {
            Value::Null => None,
            Value::String(id) => Some(id.trim().to_owned()).filter(|id| !id.is_empty()),
            _ => return Ok(meta::invalid("`resume` has to be the `approval_id` that an error gave").into()),
        };
        let input_responses = context.peer().and_then(|peer| peer.input_responses());
        let is_new = resume.is_none() && input_responses.is_none();
        if is_new && !self.may_ask().await {
            return run(request.input, context.clone()).await;
        }
        // Nothing runs before a lone call, so there is no need to look for an approval until it asks for one.
        let is_lone = resume.is_none() && request.tool_id().is_some_and(|id| self.is_lone(id, context));
        if is_new && is_lone {
            let reply = run(request.input.clone(), context.clone()).await?;
            if reply.error.as_ref().is_none_or(|error| error.code != ErrorCode::ConfirmationRequired) {
                return Ok(reply);
            }
        }

        let mut attendant = Attendant {
            gateway: self,
            settings: self.policy.load().confirmation.clone(),
            context,
            key: request.key(&self.realm),
            request,
            resume,
            input_responses,
            is_lone,
            running: None,
            claimed: None,
            asked: None,
            reply: Reply::default(),
        };
        let ending = Box::pin(attendant.see_through(run)).await;
        attendant.conclude(ending).await
    }

    /// Whether the tool calls no others. If it is not there yet, that goes by the sources that could have it.
    fn is_lone(&self, tool_id: &str, context: &CallContext) -> bool {
        let (snapshot, namespace) = (self.catalog.snapshot(), tool_id.split(':').next().unwrap_or_default());
        let mut routes = snapshot.routes(tool_id, context.scope()).peekable();
        let mut sources = snapshot.open.iter().filter(|it| it.options.namespace.as_str() == namespace).peekable();
        match routes.peek() {
            Some(_) => routes.all(|route| !route.source().backend.calls_tools()),
            None => sources.peek().is_some() && sources.all(|source| !source.backend.calls_tools()),
        }
    }
}

struct Attendant<'a> {
    gateway: &'a Gateway,
    settings: Confirmation,
    context: &'a CallContext,
    request: Request,
    key: String,
    resume: Option<String>,
    input_responses: Option<&'a InputResponses>,
    is_lone: bool,
    /// The approval under which it runs. Left open, that keeps the same request from starting over.
    running: Option<String>,
    /// The last approval that it has used, as that was, and its run.
    claimed: Option<(Approval, Vec<u8>)>,
    /// The call that it has stopped at.
    asked: Option<Question>,
    /// What it has to show so far.
    reply: Reply,
}

impl Attendant<'_> {
    async fn see_through(&mut self, run: &Run<'_>) -> Result<(), Refusal> {
        let mut journal = match self.look_up().await? {
            Some(approval) => self.take_up(approval, true).await?,
            None => Journal::default(),
        };
        loop {
            self.asked = None;
            self.reply =
                run(self.request.input.clone(), self.context.clone().with_journal_entry(journal.first_page())).await?;
            let (halt, calls_made) = (journal.conclude(self.reply.error.is_none()), journal.calls_made());
            let question = match halt {
                None => return Ok(self.end(&journal, &calls_made).await?),
                Some(Halt::Failed(error)) => return Err(listing(error, &calls_made).into()),
                Some(Halt::Asking(question)) => question,
            };
            self.asked = Some(question.clone());
            // With nothing to lose, nothing is stored while a client that stays on the line is asked.
            let asks_first =
                calls_made.is_empty() && matches!(self.settings.client(self.context), Some((_, AskMode::ByRequest)));
            let answer = if asks_first { self.settings.ask_client(&question, self.context).await } else { None };
            journal = match answer {
                Some(true) => {
                    self.claimed = None;
                    Journal::confirmed(&journal.save()?)?
                }
                Some(false) => return Err(listing(form::declined(&question), &[]).into()),
                None => {
                    let approval = self.file(question, calls_made, &journal).await?;
                    self.take_up(approval, !asks_first).await?
                }
            };
        }
    }

    /// For a run that has ended by itself. If it failed before it got any further, as when a source is
    /// down, its approval and its journal are still good.
    async fn end(&mut self, journal: &Journal, calls_made: &[String]) -> Result<()> {
        let Some((mut error, (approval, run))) = self.reply.error.clone().zip(self.claimed.take()) else {
            return Ok(());
        };
        if journal.has_gone_on() {
            error.retryable &= calls_made.is_empty();
            self.reply.error = Some(error.with_detail("calls_made", calls_made));
            return Ok(());
        }
        error.message += ". The confirmed call has not run, and its approval still holds";
        (self.reply.error, self.running) = (Some(about(&approval, error)), None);
        self.store()?.release(approval, self.in_use(), run).await
    }

    async fn conclude(mut self, ending: Result<(), Refusal>) -> Result<Reply, Refusal> {
        if let Some(id) = self.running.take()
            && let Err(why) = self.store()?.advance(&id, Running, Closed).await
        {
            tracing::warn!("the request that had approval {id} has ended, and is refused until that expires: {why}");
        }
        match ending {
            Ok(()) => {}
            Err(Refusal::Failed(mut error)) => {
                if let Some(Question { tool_id, args }) = &self.asked {
                    self.gateway.observers.begin(tool_id, args, self.context)?.end(Some(&error))?;
                }
                error.step_index = self.reply.error.as_ref().and_then(|own| own.step_index);
                self.reply.error = Some(error);
                // A script may have ended before it heard that it had to stop.
                self.reply.structured.shift_remove("value");
            }
            Err(refusal) => {
                if let (Refusal::InputRequired { state, .. }, Some(question)) = (&refusal, &self.asked) {
                    let waiting = question.unanswered().with_detail("approval_id", state.as_str());
                    self.gateway
                        .observers
                        .begin(&question.tool_id, &question.args, self.context)?
                        .end(Some(&waiting))?;
                }
                return Err(refusal);
            }
        }
        Ok(self.reply)
    }

    /// The state of an approval while this request runs under it.
    fn in_use(&self) -> ApprovalState {
        if self.is_lone { Closed } else { Running }
    }

    fn store(&self) -> Result<&dyn Approvals> {
        let message = "a call needs a person's confirmation, and this server has nowhere to keep the question";
        self.gateway.approvals.as_deref().ok_or_else(|| ToolError::new(ErrorCode::ConfirmationDenied, message))
    }

    /// The approval that the request names, or that the same request has left.
    async fn look_up(&mut self) -> Result<Option<Approval>, Refusal> {
        let caller = self.context.caller().to_string();
        let Some(id) = self.input_responses.map(|it| &it.state).or(self.resume.as_ref()) else {
            let Some(store) = &self.gateway.approvals else { return Ok(None) };
            return Ok(store.find(&caller, &self.key).await?);
        };
        let approval = self.store()?.get(id).await?.filter(|it| it.caller == caller && it.realm == self.gateway.realm);
        if self.input_responses.is_some()
            && approval.as_ref().is_none_or(|it| self.resume.is_none() && it.request != self.key)
        {
            return Err(Refusal::BadRequest(
                "this `requestState` is not for this request; start again without it".into(),
            ));
        }
        let message =
            format!("there is no approval `{}` for this caller, so nothing ran; make the request again", clip(id, 100));
        let approval = approval.ok_or_else(|| refusal(message, "unknown"))?;
        match approval.request.split(' ').next().filter(|&it| it != self.request.meta_tool) {
            Some(other) => Err(meta::invalid(format!("that approval is for {other}; send `resume` there")).into()),
            None => {
                self.key.clone_from(&approval.request);
                Ok(Some(approval))
            }
        }
    }

    async fn file(&mut self, question: Question, calls_made: Vec<String>, journal: &Journal) -> Result<Approval> {
        let (id, created) = (unguessable()?, SystemTime::now());
        let approval = Approval {
            id: id.clone(),
            caller: self.context.caller().to_string(),
            realm: self.gateway.realm.clone(),
            request: self.key.clone(),
            question,
            calls_made: calls_made.clone(),
            state: Pending,
            created,
            expires: created + self.settings.expires,
        };
        let filed = self.store()?.file(approval, self.request.save(journal)?, self.running.clone()).await;
        let filed = filed.map_err(|error| listing(error, &calls_made))?;
        self.running = None;
        if filed.id == id {
            let tool = &filed.question.tool_id;
            tracing::warn!(
                "a call to `{tool}` waits for a person; to see it and answer: toolcrib approvals approve {id}"
            );
            if let Some(store) = &self.gateway.approvals {
                tokio::spawn(erase_after(self.settings.expires, Arc::downgrade(store)));
            }
        }
        Ok(filed)
    }

    /// Gets the answer if it can, uses the approval, and gives the journal to go on from.
    async fn take_up(&mut self, mut approval: Approval, mut may_ask: bool) -> Result<Journal, Refusal> {
        loop {
            let (id, is_live) = (approval.id.clone(), !approval.has_expired());
            self.check_scope(&approval).await?;
            self.asked = Some(approval.question.clone());
            match approval.state {
                Pending if is_live => {
                    if !self.answer(&approval, std::mem::take(&mut may_ask)).await? {
                        return Err(self.decline(&approval).await?.into());
                    }
                    self.store()?.advance(&id, Pending, Approved).await?;
                }
                // An operator approved it while the client's user was still being asked.
                Approved if is_live && self.answer_brought_for(&id) == Some(false) => {
                    return Err(self.decline(&approval).await?.into());
                }
                Approved if is_live => {
                    if let Some(saved) = self.store()?.claim(&id, self.in_use()).await? {
                        let (input, journal) = match Request::restore(&saved) {
                            Ok(run) => run,
                            // A newer version may be able to go on with it.
                            Err(error) => {
                                return Err(self
                                    .store()?
                                    .release(approval, self.in_use(), saved)
                                    .await
                                    .err()
                                    .unwrap_or(error)
                                    .into());
                            }
                        };
                        self.running = Some(id.clone()).filter(|_| !self.is_lone);
                        self.claimed = Some((approval, saved));
                        if self.resume.is_some() {
                            self.request.input = input;
                        }
                        return Ok(journal.approved_under(id));
                    }
                }
                // Another request has just had it. This one is a call of its own, and needs its own.
                Closed | Running if self.is_lone && self.input_responses.is_none() => return Ok(Journal::default()),
                _ => return Err(about(&approval, unusable(&approval)).into()),
            }
            approval = self.store()?.get(&id).await?.ok_or_else(|| ToolError::internal("an approval that has gone"))?;
        }
    }

    /// Records that the client's user has said no, and gives the request's error. A refusal stands even if an operator
    /// has approved meanwhile, unless another request has used that approval already.
    async fn decline(&self, approval: &Approval) -> Result<ToolError> {
        let store = self.store()?;
        let is_closed = store.advance(&approval.id, Pending, Closed).await?
            || store.advance(&approval.id, Approved, Closed).await?;
        if !is_closed && let Some(current) = store.get(&approval.id).await? {
            return Ok(about(approval, unusable(&current)));
        }
        Ok(about(approval, form::declined(&approval.question)))
    }

    /// The answer about the approval `id` that came with this request, from a client that may give one.
    fn answer_brought_for(&self, id: &str) -> Option<bool> {
        self.settings.client(self.context)?;
        let input_responses = self.input_responses.filter(|input_responses| input_responses.state == id)?;
        form::answer(&input_responses.answers, KEY)
    }

    /// Whether the client's user agrees. If that cannot be known now, the request ends here.
    async fn answer(&self, approval: &Approval, may_ask: bool) -> Result<bool, Refusal> {
        let Approval { id, question, .. } = approval;
        let answer = match self.settings.client(self.context).filter(|_| may_ask) {
            Some((_, AskMode::ByRequest)) => self.settings.ask_client(question, self.context).await,
            Some((_, AskMode::ByResult)) => {
                return self.answer_brought_for(id).ok_or_else(|| Refusal::InputRequired {
                    questions: form::questions(KEY, question),
                    state: id.clone(),
                });
            }
            None => None,
        };
        answer.ok_or_else(|| {
            let what = format!(
                "needs a person's confirmation, and has not run. Tell the user that it waits under the ID {id}. Once \
                 they have answered, make the same request again, or send `resume` with that ID; it goes on from here"
            );
            let expires = approval.expires.duration_since(SystemTime::now()).unwrap_or_default();
            let error = question.error(ErrorCode::ConfirmationRequired, &what).with_detail("approval_id", id.as_str());
            error
                .with_detail("expires_in_s", expires.as_secs())
                .with_detail("calls_made", approval.calls_made.clone())
                .into()
        })
    }

    /// Before anything is said of it, so that it neither shows nor gives what the caller may not have.
    async fn check_scope(&self, approval: &Approval) -> Result<()> {
        let ids = approval.calls_made.iter().chain([&approval.question.tool_id]);
        let (snapshot, all) = (self.gateway.catalog.snapshot(), Scope::default());
        let is_a_skill = |id: &str| id.starts_with(skill::PREFIX) && snapshot.routes(id, &all).next().is_none();
        for id in ids.filter(|id| !self.context.scope().is_everything() && !is_a_skill(id)) {
            self.gateway.catalog.resolve(id, &|_| true, self.context).await.map_err(|error| {
                ToolError::new(error.code, "the run uses a tool that this caller does not have now, so it cannot go on")
            })?;
        }
        Ok(())
    }
}

/// Has the store erase an approval's arguments and run once it has expired, even if nothing else uses the store.
async fn erase_after(lifetime: Duration, store: Weak<dyn Approvals>) {
    tokio::time::sleep(lifetime + Duration::from_secs(1)).await;
    if let Some(store) = store.upgrade()
        && let Err(error) = store.waiting().await
    {
        tracing::warn!("an approval that has expired was not erased: {error}");
    }
}

fn refusal(message: impl AsRef<str>, reason: &str) -> ToolError {
    ToolError::new(ErrorCode::ConfirmationDenied, message).during("confirm").with_detail("reason", reason)
}

/// Why an approval does not let its run go on.
fn unusable(Approval { state, question, .. }: &Approval) -> ToolError {
    let (what, reason) = match state {
        Denied => return form::declined(question),
        Pending | Approved => ("has not run, since its confirmation has expired", "expired"),
        Running => (
            "was confirmed, and the run that went on is under way or was cut off. It is not started again, so that \
             nothing runs twice; find out what it has done",
            "used",
        ),
        Closed => ("does not run under this approval, which has been used or declined", "used"),
    };
    question.error(ErrorCode::ConfirmationDenied, what).with_detail("reason", reason)
}

fn about(approval: &Approval, error: ToolError) -> ToolError {
    listing(error.with_detail("approval_id", approval.id.as_str()), &approval.calls_made)
}

fn listing(mut error: ToolError, calls_made: &[String]) -> ToolError {
    if !calls_made.is_empty() {
        error.message += &format!(". These calls had been made: {}", clip(&calls_made.join(", "), 2000));
    }
    error.with_detail("calls_made", calls_made)
}
