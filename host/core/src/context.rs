//! What travels with a call.

use std::future::pending;
use std::iter;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::Stream;
use serde_json::Value;
use tokio::sync::mpsc;

use crate::budget::Budget;
use crate::progress::observe;
use crate::{
    Backlog, Boundary, Call, Caller, CancellationToken, Deadline, JournalEntry, JsonObject, NestedTexts, Outcome,
    Pause, Peer, Progress, QuestionSlot, Result, Scope, ScriptRun, SourceId, Span, Step, Summary, ToolError,
    async_trait,
};

/// Who calls, what they may see, how long they have, and who listens.
///
/// A context is only ever derived from another by narrowing it, so a nested call cannot have more
/// rights or time than the call that made it.
#[derive(Debug, Clone, Default)]
pub struct CallContext {
    caller: Caller,
    scope: Scope,
    cancel: CancellationToken,
    deadline: Option<Deadline>,
    listener: Option<mpsc::Sender<Progress>>,
    streams: bool,
    frame: Option<Arc<Frame>>,
    budget: Option<Arc<Budget>>,
    peer: Option<Arc<dyn Peer>>,
    journal_entry: Option<JournalEntry>,
    question_slot: Option<QuestionSlot>,
    span: Option<Span>,
    backlog: Option<Backlog>,
    script: Option<Arc<ScriptRun>>,
}

/// A tool that is running, and so may call others.
#[derive(Debug)]
struct Frame {
    source: SourceId,
    /// The tool that called it.
    parent: Option<Arc<Frame>>,
    /// Weak, since the toolbox owns the tools that are handed this.
    toolbox: Weak<dyn Toolbox>,
    nested_texts: NestedTexts,
}

/// The catalogue as a running tool sees it, through [`CallContext::toolbox`]. Each method keeps
/// within the context's scope.
#[async_trait]
pub trait Toolbox: Send + Sync {
    /// Calls a tool, as [`Runner::run`](crate::Runner::run) does.
    async fn run(&self, call: Call, context: &CallContext) -> Result<Outcome>;

    /// Runs `steps` as `run_chain` does. If one fails, the results so far are in the error's `details.results`.
    async fn chain(&self, steps: Value, context: &CallContext) -> Result<JsonObject>;

    /// The best matches for `query`.
    async fn search(&self, query: &str, limit: usize, context: &CallContext) -> Result<Vec<Summary>>;

    /// The namespaces that have tools, sorted.
    async fn namespaces(&self, context: &CallContext) -> Result<Vec<String>>;

    /// All that is known of a tool, as `describe_tool` gives it.
    async fn describe(&self, tool_id: &str, context: &CallContext) -> Result<JsonObject>;
}

impl CallContext {
    /// The context of a request from outside: the whole catalogue, and no deadline yet.
    pub fn new(caller: Caller, cancel: CancellationToken) -> Self {
        Self { caller, cancel, ..Self::default() }
    }

    /// On whose behalf the call is made.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// The tools that exist for this call.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// Cancelled when the caller gives up.
    pub fn cancellation(&self) -> &CancellationToken {
        &self.cancel
    }

    /// Hides every tool that is not within `boundary`.
    #[must_use]
    pub fn narrowed(mut self, boundary: impl Boundary + 'static) -> Self {
        self.scope = self.scope.narrow(boundary);
        self
    }

    /// The call that is running, if anything [observes](crate::Observer) calls.
    pub fn span(&self) -> Option<Span> {
        self.span
    }

    /// The way to other tools, and the context to take there. Only a running tool has one.
    pub fn toolbox(&self) -> Option<(Arc<dyn Toolbox>, Self)> {
        // Progress is the running tool's to report, not that of those which it calls.
        Some((self.frame.as_ref()?.toolbox.upgrade()?, Self { listener: None, ..self.clone() }))
    }

    /// The error of a call that was one too many, if there has been one.
    pub fn overdraft(&self) -> Option<ToolError> {
        self.budget.as_ref()?.overdraft()
    }

    /// Allows at most `limit` from now.
    #[must_use]
    pub fn with_timeout(mut self, limit: Duration) -> Self {
        self.deadline = Some(Deadline::new(limit, self.deadline.as_ref()));
        self
    }

    /// Stops the clock while the call waits for something that is not its own work, such as a
    /// plugin being compiled.
    pub fn pause(&self) -> Option<Pause> {
        self.deadline.as_ref().map(Deadline::pause)
    }

    /// Runs `work` until it ends, the call is cancelled or time runs out. In the last two cases
    /// `work` is dropped.
    pub async fn bound<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        if self.cancel.is_cancelled() {
            return Err(ToolError::cancelled());
        }
        let expired = async {
            match &self.deadline {
                Some(deadline) => deadline.expired().await,
                None => pending().await,
            }
        };
        // Work comes first so that a call which ends at once never sets a timer.
        tokio::select! {
            biased;
            result = work => result,
            () = self.cancel.cancelled() => Err(ToolError::cancelled()),
            limit = expired => Err(ToolError::timeout(limit)),
        }
    }

    /// Runs `work` with this context listened to, and yields its reports and then its result.
    pub fn observe<F: Future>(self, work: impl FnOnce(Self) -> F) -> impl Stream<Item = Step<F::Output>> {
        observe(move |listener| work(Self { listener: Some(listener), ..self }))
    }

    /// Whether anyone receives [`CallContext::report`]s.
    pub fn is_observed(&self) -> bool {
        self.listener.is_some()
    }

    /// Tells the listener, if there is one that wants it. Waits while the listener is behind.
    pub async fn report(&self, progress: Progress) {
        let is_wanted = self.streams || !matches!(progress, Progress::Partial(_));
        if is_wanted && let Some(listener) = &self.listener {
            // A listener that has gone is no reason to fail the call.
            let _ = listener.send(progress).await;
        }
    }
}

/// For the host alone.
#[doc(hidden)]
impl CallContext {
    /// Says which client made the request.
    #[must_use]
    pub fn with_peer(self, peer: Arc<dyn Peer>) -> Self {
        Self { peer: Some(peer), ..self }
    }

    /// The client that made the request, if one did.
    pub fn peer(&self) -> Option<&dyn Peer> {
        self.peer.as_deref()
    }

    /// Names the answers that the request's client has not read yet.
    #[must_use]
    pub fn with_backlog(self, backlog: Backlog) -> Self {
        Self { backlog: Some(backlog), ..self }
    }

    /// Waits, off the clock, while the client has too many answers still to read.
    pub async fn wait_for_client(&self) {
        if let Some(backlog) = &self.backlog
            && backlog.is_full()
        {
            let _pause = self.pause();
            backlog.wait_for_room().await;
        }
    }

    /// Whether the client has too many answers still to read.
    pub fn is_client_behind(&self) -> bool {
        self.backlog.as_ref().is_some_and(Backlog::is_full)
    }

    /// Makes the calls in this context those of `script`.
    #[must_use]
    pub fn with_script(self, script: Arc<ScriptRun>) -> Self {
        Self { script: Some(script), ..self }
    }

    /// The script that makes the call, at any depth.
    pub fn script(&self) -> Option<&ScriptRun> {
        self.script.as_deref()
    }

    /// What the running tool's nested calls have said beside their data, if a tool is running.
    pub fn nested_texts(&self) -> Option<&NestedTexts> {
        Some(&self.frame.as_ref()?.nested_texts)
    }

    /// How long it is until a time limit runs out, if there is one.
    pub fn time_left(&self) -> Option<Duration> {
        self.deadline.as_ref().map(Deadline::left)
    }

    /// Makes `span` the parent of the calls that are made in this context.
    #[must_use]
    pub fn with_span(self, span: Span) -> Self {
        Self { span: Some(span), ..self }
    }

    /// Makes `entry` the place in the journal under which this context's calls are recorded.
    #[must_use]
    pub fn with_journal_entry(self, entry: JournalEntry) -> Self {
        Self { journal_entry: Some(entry), ..self }
    }

    /// The call's entry in the run's journal. A run has a journal only if it may have to stop and ask a person.
    pub fn journal_entry(&self) -> Option<&JournalEntry> {
        self.journal_entry.as_ref()
    }

    /// The context for a call or a chain that will run beside others. See [`JournalEntry::branch`].
    #[must_use]
    pub fn with_journal_branch(self, label: &str) -> Self {
        Self { journal_entry: self.journal_entry.map(|entry| entry.branch(label)), ..self }
    }

    /// Has the pipeline leave its question in `slot`, if the call needs confirmation. Nested calls do not get the slot.
    #[must_use]
    pub fn with_question_slot(self, slot: QuestionSlot) -> Self {
        Self { question_slot: Some(slot), ..self }
    }

    /// Where to leave the question about a call that has no journal, if the request looks there.
    pub fn question_slot(&self) -> Option<&QuestionSlot> {
        self.question_slot.as_ref()
    }

    /// The context for a tool of `source`, which reaches other tools through `toolbox`.
    #[must_use]
    pub fn entering(mut self, source: SourceId, toolbox: Weak<dyn Toolbox>) -> Self {
        if let Some(entry) = &self.journal_entry {
            entry.mark_started();
        }
        self.question_slot = None;
        let parent = self.frame.take();
        Self { frame: Some(Arc::new(Frame { source, parent, toolbox, nested_texts: NestedTexts::default() })), ..self }
    }

    /// How many tools are running in this context, each called by the one before.
    pub fn depth(&self) -> usize {
        self.frames().count()
    }

    /// Whether the running tool's source is also that of a tool which is waiting for it.
    pub fn is_reentrant(&self) -> bool {
        let mut sources = self.frames().map(|frame| &frame.source);
        match sources.next() {
            Some(running) => sources.any(|waiting| waiting == running),
            None => false,
        }
    }

    /// Allows at most `calls` more tool calls, at any depth.
    #[must_use]
    pub fn with_budget(mut self, calls: usize) -> Self {
        self.budget = Some(Arc::new(Budget::new(calls, self.budget.take())));
        self
    }

    /// Whether anything limits its tool calls yet.
    pub fn has_budget(&self) -> bool {
        self.budget.is_some()
    }

    /// Counts one tool call, and fails if that is one too many.
    pub fn spend_call(&self) -> Result<()> {
        match &self.budget {
            Some(budget) => budget.spend(),
            None => Ok(()),
        }
    }

    fn frames(&self) -> impl Iterator<Item = &Frame> {
        iter::successors(self.frame.as_deref(), |frame| frame.parent.as_deref())
    }

    /// The error of a time limit that has run out, if one has.
    pub fn timeout_error(&self) -> Option<ToolError> {
        self.deadline.as_ref()?.expired_limit().map(ToolError::timeout)
    }

    /// Starts the innermost time limit afresh, up to ten times its length in all.
    pub fn renew_timeout(&self) {
        if let Some(deadline) = &self.deadline {
            deadline.renew();
        }
    }

    /// Lets partial output through to the listener, beside plain progress.
    #[must_use]
    pub fn streaming(mut self) -> Self {
        self.streams = true;
        self
    }
}
