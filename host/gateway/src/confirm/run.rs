//! The state machine that takes one request through all its confirmations.
//!
//! | From | When | To |
//! |---|---|---|
//! | `Start` | The request has no approval. | `ReadyToRun` |
//! | `Start` | It names an approval, or an equal request has left one. | `Stored` |
//! | `ReadyToRun` | A call needs confirmation. | `Stopped` |
//! | `Stopped` | The client's user says yes at once. | `ReadyToRun` |
//! | `Stopped` | The question has been stored. | `Stored` |
//! | `Stored` | The approval is pending. | `Pending` |
//! | `Stored` | The approval is approved. | `Approved` |
//! | `Stored` | It is `Running` or `Closed`, and this is a single call that names no approval. | `ReadyToRun`, to get an approval of its own |
//! | `Pending` | The client's user says yes, or is asked by request and gives no answer. | `Stored` |
//! | `Approved` | This request claims the approval. | `ReadyToRun`, to replay |
//! | `Approved` | Another request has claimed it first. | `Stored` |
//!
//! In every other case the request is over, with an [`Ending`] or an error.
//!
//! A request names an approval by its ID in one of two ways. The model sends `resume` in the input, or the client echoes
//! MCP's `requestState` (`InputResponses::state`) after `input_required`.
//!
//! Starting a skill can itself need confirmation. It is asked about as a call is, but is not listed in `calls_made`.
//!
//! An approval is claimed in the store before its call starts. So a crash can lose a confirmed call, but not repeat it.

use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use toolcrib_core::{
    Approval, ApprovalState, Approvals, AskMode, CallContext, InputResponses, Journal, Question, Refusal, Reply,
    Result, Scope, StopReason, ToolError,
};

use super::elicitation::{self, Answer};
use super::errors;
use super::request::{self, Handler, Request, Response};
use super::settings::Confirmation;
use crate::catalog::Catalog;
use crate::meta;
use crate::names::SKILL_PREFIX;
use crate::recorder::Observers;

/// The parts of the gateway that a [`ConfirmableRun`] uses.
pub(super) struct Services {
    pub catalog: Catalog,
    pub observers: Observers,
    /// Without a store, a stopped run cannot be kept for later. It goes on only if it has made no call yet, and a client
    /// that is asked by request says yes.
    pub store: Option<Arc<dyn Approvals>>,
    /// Identifies this server among those that share the store.
    pub realm: String,
}

/// How many calls a request may make.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum RequestKind {
    /// One call, to a tool that calls no others. Repeating the request is a new call, which needs a new approval.
    SingleCall,
    /// A script, a chain, a skill, or a tool that may call others. Repeating the request while it runs would repeat its
    /// earlier calls, so that is refused.
    ManyCalls,
}

enum State {
    /// Nothing has been looked up yet.
    Start,
    /// The request is to run from its start. Calls that have ended are answered from the journal.
    ReadyToRun(Journal),
    /// The run has stopped at a call that needs confirmation.
    Stopped { question: Question, journal: Journal },
    /// There is an approval in the store, whose state says what comes next.
    Stored(Approval),
    /// Nobody has answered the approval yet.
    Pending(Approval),
    /// A person has agreed, and the approval has not been used.
    Approved(Approval),
    /// The request is over.
    Ended(Ending),
}

/// How a request ends, unless something fails on the way.
enum Ending {
    /// The run has ended by itself, with a result or with an error of its own.
    Finished,
    /// The approval still needs an answer, which an operator can give.
    Waiting(Approval),
    /// The client is to ask its user about the approval, and then repeat the request with the answer.
    InputRequired(Approval),
    /// The approval does not let the run go on: it has been declined or used, or has expired.
    ApprovalUnusable { approval: Approval, error: ToolError },
}

/// An approval that this request has used, as it was before, so that it can be put back.
struct Claimed {
    approval: Approval,
    saved_run: Vec<u8>,
}

/// One request that may have to stop for confirmation.
pub(super) struct ConfirmableRun<'a> {
    services: &'a Services,
    settings: Confirmation,
    context: &'a CallContext,
    request: Request,
    kind: RequestKind,
    /// The key under which the request's approvals are stored.
    request_key: String,
    /// The ID that the request gave as `resume`.
    resume_id: Option<String>,
    /// The approval that is put back if the next pass fails before the confirmed call has started.
    approval_to_put_back: Option<Claimed>,
    /// The ID of the approval that is `Running` for this request, and has to be closed when the request ends.
    approval_id_to_close: Option<String>,
    /// The call at which the run is stopped.
    stopped_at: Option<Question>,
    /// Whether this request has asked the client about that call. It does not ask twice.
    has_asked_client: bool,
    /// The reply of the latest pass. For a stopped script or chain, it has the output so far.
    reply: Reply,
}

impl<'a> ConfirmableRun<'a> {
    pub fn new(
        services: &'a Services,
        settings: Confirmation,
        request: Request,
        kind: RequestKind,
        resume_id: Option<String>,
        context: &'a CallContext,
    ) -> Self {
        Self {
            services,
            settings,
            context,
            request_key: request.key(&services.realm),
            request,
            kind,
            resume_id,
            approval_to_put_back: None,
            approval_id_to_close: None,
            stopped_at: None,
            has_asked_client: false,
            reply: Reply::default(),
        }
    }

    pub async fn run(mut self, handler: &Handler<'_>) -> Response {
        let ending = self.run_to_ending(handler).await;
        self.close_running_approval().await;
        self.respond(ending)
    }

    async fn run_to_ending(&mut self, handler: &Handler<'_>) -> Result<Ending, Refusal> {
        let mut state = State::Start;
        loop {
            state = match state {
                State::Start => self.find_approval().await?,
                State::ReadyToRun(journal) => self.run_once(journal, handler).await?,
                State::Stopped { question, journal } => self.ask_or_store(question, journal).await?,
                State::Stored(approval) => self.check_approval(approval).await?,
                State::Pending(approval) => self.get_answer(approval).await?,
                State::Approved(approval) => self.claim_approval(approval).await?,
                State::Ended(ending) => return Ok(ending),
            };
        }
    }

    /// From `Start`: finds the approval that the request names, or that an equal request has left.
    async fn find_approval(&mut self) -> Result<State, Refusal> {
        let caller = self.context.caller().to_string();
        // A resumed run may stop again. The repeated request then has the old `resume` and a newer `requestState`, which wins.
        let named_id = match self.input_responses() {
            Some(responses) => Some(&responses.state),
            None => self.resume_id.as_ref(),
        };
        if let Some(id) = named_id {
            let approval = self.named_approval(id, &caller).await?;
            // With `resume`, this request's own input may be empty. Further approvals go under the original request's key.
            self.request_key.clone_from(&approval.request_key);
            return Ok(State::Stored(approval));
        }
        // `find` gives no `Closed` approval. One is seen only if it is named, or is read again after another request used it.
        if let Some(store) = &self.services.store
            && let Some(approval) = store.find(&caller, &self.request_key).await?
        {
            return Ok(State::Stored(approval));
        }
        Ok(State::ReadyToRun(Journal::default()))
    }

    /// The approval with the `id` that the client sent, if this request may use it.
    async fn named_approval(&self, id: &str, caller: &str) -> Result<Approval, Refusal> {
        let is_request_state = self.input_responses().is_some();
        let wrong_request_state =
            || Refusal::BadRequest("this `requestState` is not for this request; start again without it".into());

        // Another caller's approval, or another server's, is treated as one that does not exist.
        let approval = match self.store()?.get(id).await? {
            Some(approval) if approval.caller == caller && approval.realm == self.services.realm => approval,
            _ if is_request_state => return Err(wrong_request_state()),
            _ => return Err(errors::unknown_approval(id).into()),
        };
        // Without `resume`, the input that came with this request is what runs, so it has to be the input that was asked about.
        if self.resume_id.is_none() && approval.request_key != self.request_key {
            return Err(wrong_request_state());
        }
        let its_meta_tool = request::meta_tool_in_key(&approval.request_key);
        if its_meta_tool != self.request.meta_tool {
            return Err(meta::invalid(format!("that approval is for {its_meta_tool}; send `resume` there")).into());
        }
        Ok(approval)
    }

    /// From `ReadyToRun`: runs the request from its start, until it ends or stops at a call.
    async fn run_once(&mut self, journal: Journal, handler: &Handler<'_>) -> Result<State, Refusal> {
        self.stopped_at = None;
        self.has_asked_client = false;
        let context = self.context.clone().with_journal_entry(journal.root_entry());
        self.reply = handler(self.request.input.clone(), context).await?;

        // `finish_pass` says why the run stopped, or gives `None` if it ended by itself, well or badly. It gives `Aborted` for
        // a replay that succeeded without reaching the confirmed call.
        let has_succeeded = self.reply.error.is_none();
        match journal.finish_pass(has_succeeded) {
            Some(StopReason::NeedsConfirmation(question)) => Ok(State::Stopped { question, journal }),
            Some(StopReason::Aborted(error)) => Err(errors::with_calls_made(error, &journal.calls_made()).into()),
            None => {
                self.handle_failure_after_claim(&journal).await?;
                Ok(State::Ended(Ending::Finished))
            }
        }
    }

    /// If a run has failed after its approval was claimed, says how far it got. If it failed before the confirmed call
    /// started, as when a source is down, the approval is put back, so that nobody has to be asked again.
    async fn handle_failure_after_claim(&mut self, journal: &Journal) -> Result<()> {
        let Some(claimed) = self.approval_to_put_back.take() else {
            return Ok(());
        };
        let Some(mut error) = self.reply.error.take() else {
            return Ok(());
        };
        // The approval stays used if the confirmed call may have started, or a guest has done something that cannot be replayed.
        if journal.has_effects_since_restore() {
            let calls_made = journal.calls_made();
            // A retry would repeat these calls. There are none if only the start of a skill was confirmed.
            if !calls_made.is_empty() {
                error.retryable = false;
            }
            self.reply.error = Some(error.with_detail("calls_made", calls_made));
            return Ok(());
        }
        error.message += ". The confirmed call has not run, and its approval still holds";
        self.reply.error = Some(errors::with_approval(error, &claimed.approval));
        // The approval goes back to `Approved`, so the end of this request must not close it.
        self.approval_id_to_close = None;
        let only_if_state = self.state_after_claim();
        self.store()?.put_back(claimed.approval, only_if_state, claimed.saved_run).await
    }

    /// From `Stopped`: stores the question, so that the run can go on later, in any process.
    ///
    /// If no call has been made yet, nothing is lost when the client goes away. A client that can be asked by request
    /// is then asked first, and nothing is stored unless it gives no answer.
    async fn ask_or_store(&mut self, question: Question, journal: Journal) -> Result<State> {
        self.stopped_at = Some(question.clone());
        let ask_mode = elicitation::ask_mode(&self.settings, self.context);
        if ask_mode == Some(AskMode::ByRequest) && journal.calls_made().is_empty() {
            self.has_asked_client = true;
            match elicitation::ask_and_wait(&question, &self.settings, self.context).await {
                Some(Answer::Yes) => {
                    // If this request has claimed an approval, it was for starting a skill, since no call has been made. The
                    // skill has started, so that approval must stay used. Restoring the journal below resets
                    // `has_effects_since_restore`, so a later failure would look as if nothing had run, and put it back.
                    self.approval_to_put_back = None;
                    // Saving and restoring rewinds the journal, forgets the stop, and marks the call as confirmed.
                    return Ok(State::ReadyToRun(Journal::restore_as_confirmed(&journal.save()?)?));
                }
                Some(Answer::No) => {
                    return Err(errors::with_calls_made(errors::declined(&question), &journal.calls_made()));
                }
                None => {}
            }
        }
        match self.store_approval(question, &journal).await {
            Ok(approval) => Ok(State::Stored(approval)),
            Err(error) => Err(errors::with_calls_made(error, &journal.calls_made())),
        }
    }

    /// Stores a pending approval with the run so far. If an equal request already waits, gives that one's instead.
    async fn store_approval(&mut self, question: Question, journal: &Journal) -> Result<Approval> {
        let id = elicitation::random_id()?;
        let created = SystemTime::now();
        let approval = Approval {
            id: id.clone(),
            caller: self.context.caller().to_string(),
            realm: self.services.realm.clone(),
            request_key: self.request_key.clone(),
            question,
            calls_made: journal.calls_made(),
            state: ApprovalState::Pending,
            created,
            expires: created + self.settings.expires,
        };
        let store = self.store()?;
        // In the same step, the store closes the approval under which the run has got this far.
        let stored = store.insert(approval, self.request.save(journal)?, self.approval_id_to_close.clone()).await?;
        self.approval_id_to_close = None;

        let is_new = stored.id == id;
        if is_new {
            let tool = &stored.question.tool_id;
            tracing::warn!(
                "a call to `{tool}` waits for a person; to see it and answer: toolcrib approvals approve {id}"
            );
            tokio::spawn(erase_when_expired(self.settings.expires, Arc::downgrade(store)));
        }
        Ok(stored)
    }

    /// From `Stored`: goes on according to the approval's state.
    async fn check_approval(&mut self, approval: Approval) -> Result<State> {
        self.check_caller_still_has_tools(&approval).await?;
        self.stopped_at = Some(approval.question.clone());

        // An equal request may have shared this approval, and just used or declined it. A single call then gets its own.
        // That does not hold for a request that brings the client's answer, which is about this very approval, nor for one
        // with `resume`, which always counts as `ManyCalls`.
        let needs_own_approval = self.kind == RequestKind::SingleCall && self.input_responses().is_none();
        let has_expired = approval.has_expired();
        match approval.state {
            ApprovalState::Pending if !has_expired => Ok(State::Pending(approval)),
            ApprovalState::Approved if !has_expired => Ok(State::Approved(approval)),
            ApprovalState::Running | ApprovalState::Closed if needs_own_approval => {
                Ok(State::ReadyToRun(Journal::default()))
            }
            _ => Ok(State::Ended(Ending::ApprovalUnusable { error: errors::unusable(&approval), approval })),
        }
    }

    /// Fails if the caller has lost a tool that the approval's run has called or is about to call. This comes before
    /// anything is said of the approval, so that neither those tools nor their results reach the caller.
    async fn check_caller_still_has_tools(&self, approval: &Approval) -> Result<()> {
        if self.context.scope().is_everything() {
            return Ok(());
        }
        let snapshot = self.services.catalog.snapshot();
        let all_tools = Scope::everything();
        for id in approval.calls_made.iter().chain([&approval.question.tool_id]) {
            // Running a skill can itself need confirmation, so `id` may name a skill. Skills are not in the catalogue, and the
            // replay checks them. The prefix alone does not prove a skill, since a tool in the namespace `skill` has it too.
            let is_tool = snapshot.routes(id, &all_tools).next().is_some();
            let is_skill = id.starts_with(SKILL_PREFIX) && !is_tool;
            if !is_skill && let Err(error) = self.services.catalog.resolve(id, &|_| true, self.context).await {
                let message = "the run uses a tool that this caller does not have now, so it cannot go on";
                return Err(ToolError::new(error.code, message));
            }
        }
        Ok(())
    }

    /// From `Pending`: gets the answer of the client's user, if that can be had now, and stores it.
    async fn get_answer(&mut self, approval: Approval) -> Result<State> {
        let ask_mode = if self.has_asked_client { None } else { elicitation::ask_mode(&self.settings, self.context) };
        // The client has one chance. If this request comes back to `Pending`, it ends as `Waiting`.
        self.has_asked_client = true;
        let answer = match ask_mode {
            Some(AskMode::ByRequest) => {
                match elicitation::ask_and_wait(&approval.question, &self.settings, self.context).await {
                    Some(answer) => Some(answer),
                    // During the wait, an operator may have answered or the approval may have expired.
                    None => return self.read_again(&approval.id).await,
                }
            }
            Some(AskMode::ByResult) => match self.answer_in_request(&approval) {
                Some(answer) => Some(answer),
                None => return Ok(State::Ended(Ending::InputRequired(approval))),
            },
            None => None,
        };
        match answer {
            Some(Answer::Yes) => {
                // This changes nothing if an operator has answered meanwhile, so the approval is read again.
                self.store()?.advance(&approval.id, ApprovalState::Pending, ApprovalState::Approved).await?;
                self.read_again(&approval.id).await
            }
            Some(Answer::No) => self.decline(approval).await,
            None => Ok(State::Ended(Ending::Waiting(approval))),
        }
    }

    /// From `Approved`: uses the approval up, and takes its run out of the store.
    async fn claim_approval(&mut self, approval: Approval) -> Result<State> {
        // An operator may have approved while the client's user was being asked. That user's refusal wins.
        if self.answer_in_request(&approval) == Some(Answer::No) {
            return self.decline(approval).await;
        }
        let id = approval.id.clone();
        let Some(saved_run) = self.store()?.claim(&id, self.state_after_claim()).await? else {
            // Another request has claimed it first, or it has just been denied or has expired.
            return self.read_again(&id).await;
        };
        let restored = match request::restore_as_confirmed(&saved_run) {
            Ok(restored) => restored,
            Err(error) => {
                // The approval is put back, since a newer toolcrib may be able to read its run.
                let only_if_state = self.state_after_claim();
                self.store()?.put_back(approval, only_if_state, saved_run).await?;
                return Err(error);
            }
        };
        if self.kind == RequestKind::ManyCalls {
            self.approval_id_to_close = Some(id.clone());
        }
        self.approval_to_put_back = Some(Claimed { approval, saved_run });
        // `resume` runs what was approved, whatever input came with it.
        if self.resume_id.is_some() {
            self.request.input = restored.input;
        }
        Ok(State::ReadyToRun(restored.journal.with_approval_id(id)))
    }

    /// Closes an approval to which the client's user has said no. That holds even if an operator has approved it
    /// meanwhile, unless another request has used it already.
    async fn decline(&self, approval: Approval) -> Result<State> {
        let store = self.store()?;
        let has_closed = store.advance(&approval.id, ApprovalState::Pending, ApprovalState::Closed).await?
            || store.advance(&approval.id, ApprovalState::Approved, ApprovalState::Closed).await?;
        let error = if !has_closed && let Some(current) = store.get(&approval.id).await? {
            errors::unusable(&current)
        } else {
            errors::declined(&approval.question)
        };
        Ok(State::Ended(Ending::ApprovalUnusable { approval, error }))
    }

    async fn read_again(&self, id: &str) -> Result<State> {
        match self.store()?.get(id).await? {
            Some(approval) => Ok(State::Stored(approval)),
            None => Err(ToolError::internal("an approval that has gone")),
        }
    }

    /// Lets an equal request start afresh, now that this one has ended.
    async fn close_running_approval(&self) {
        if let Some(id) = &self.approval_id_to_close
            && let Some(store) = &self.services.store
            && let Err(error) = store.advance(id, ApprovalState::Running, ApprovalState::Closed).await
        {
            tracing::warn!(
                "approval {id} could not be closed, so equal requests are refused until it expires: {error}"
            );
        }
    }

    fn respond(self, ending: Result<Ending, Refusal>) -> Response {
        match ending {
            Ok(Ending::Finished) => Ok(self.reply).into(),
            Ok(Ending::Waiting(approval)) => {
                self.respond_with_error(errors::still_waiting(&approval), Some(approval.id))
            }
            Ok(Ending::ApprovalUnusable { approval, error }) => {
                self.respond_with_error(errors::with_approval(error, &approval), Some(approval.id))
            }
            Ok(Ending::InputRequired(approval)) => {
                if let Err(error) =
                    self.record_stopped_call(&approval.question.confirmation_required_error(), Some(&approval.id))
                {
                    return Err(Refusal::Failed(error)).into();
                }
                let input_required = elicitation::ask_by_result(&approval.question, &approval.id);
                Response { reply: Err(input_required), approval_id: Some(approval.id) }
            }
            Err(Refusal::Failed(error)) => self.respond_with_error(error, None),
            Err(refusal) => Err(refusal).into(),
        }
    }

    /// Replies with `error`, beside whatever the run has to show so far.
    fn respond_with_error(mut self, mut error: ToolError, approval_id: Option<String>) -> Response {
        if let Err(error) = self.record_stopped_call(&error, approval_id.as_deref()) {
            return Err(Refusal::Failed(error)).into();
        }
        // The reply's own error only says that the run was stopped, but it knows at which step of a chain or skill.
        error.step_index = self.reply.error.as_ref().and_then(|stop_error| stop_error.step_index);
        self.reply.error = Some(error);
        // A script may have computed a value before it heard that it had to stop. That value is not its result.
        self.reply.structured.shift_remove("value");
        Response { reply: Ok(self.reply), approval_id }
    }

    /// Records the call at which the run is stopped, if it is. The pipeline has left that to this run, which knows the
    /// approval's ID.
    fn record_stopped_call(&self, error: &ToolError, approval_id: Option<&str>) -> Result<()> {
        match &self.stopped_at {
            Some(question) => self.services.observers.record_stopped_call(question, error, approval_id, self.context),
            None => Ok(()),
        }
    }

    /// The state that an approval gets when this request claims it. `Running` keeps an equal request from starting.
    fn state_after_claim(&self) -> ApprovalState {
        match self.kind {
            RequestKind::SingleCall => ApprovalState::Closed,
            RequestKind::ManyCalls => ApprovalState::Running,
        }
    }

    fn store(&self) -> Result<&'a Arc<dyn Approvals>> {
        self.services.store.as_ref().ok_or_else(errors::no_store)
    }

    /// What the client added, if this request repeats one that ended in `input_required`.
    fn input_responses(&self) -> Option<&'a InputResponses> {
        self.context.peer()?.input_responses()
    }

    fn answer_in_request(&self, approval: &Approval) -> Option<Answer> {
        elicitation::answer_in_request(&approval.id, &self.settings, self.context)
    }
}

/// Has the store erase an approval's arguments and run once its `lifetime` is over, even if nothing else uses the store.
async fn erase_when_expired(lifetime: Duration, store: Weak<dyn Approvals>) {
    // The extra second makes sure that it has expired by the store's clock too.
    tokio::time::sleep(lifetime + Duration::from_secs(1)).await;
    if let Some(store) = store.upgrade()
        && let Err(error) = store.erase_expired().await
    {
        tracing::warn!("an approval that has expired was not erased: {error}");
    }
}
