//! Takes each message from a server to the request that it belongs to.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;
use toolcrib_core::json::{field, fields};
use toolcrib_core::text::clip;
use toolcrib_core::{CallContext, CancellationToken, JsonObject, Peer, Progress};

use super::ClientOptions;
use super::fault::Fault;
use super::sharing::Sharing;
use crate::wire::{Message, Outbox, RpcError, encode, meta};

/// How many reports may wait for one call. More are dropped, so that no call holds up the others.
const BACKLOG: usize = 1024;
/// The most characters in the message of one.
const MAX_REPORT: usize = 64 << 10;
/// How long a call that was given up may still be what a question is about.
const AFTERMATH: Duration = Duration::from_secs(60);
/// How many requests in a row may be given up, with not a word from the server, before it is suspect.
const MAX_UNHEARD: usize = 3;
/// How often clients that are behind with their answers are looked at.
const BACKLOG_POLL: Duration = Duration::from_millis(10);
/// How many remarks on one connection are warnings. The rest are for debugging.
const MAX_WARNINGS: usize = 10;

/// What comes for a request.
pub(super) enum Arrival {
    Progress(Progress),
    Log(JsonObject),
    Question(Question),
    /// A subscription has begun.
    Acknowledged,
    Answer(Result<JsonObject, Fault>),
}

/// A request from the server.
pub(super) struct Question {
    pub id: Value,
    pub method: String,
    pub params: JsonObject,
    /// Whether it cannot be about another call of the same client.
    pub is_certain: bool,
    /// Cancelled when the server no longer wants an answer.
    pub withdrawn: CancellationToken,
}

/// What is done with a notification that belongs to no request.
pub(super) type Listener = Box<dyn Fn(&str, JsonObject) + Send + Sync>;

pub(super) struct Inbox {
    pub options: Arc<ClientOptions>,
    /// For what is sent to the server with nobody waiting for it.
    pub outbox: Outbox,
    /// Cancelled when the connection has ended.
    pub closed: CancellationToken,
    /// Cancelled then too, or as soon as it should take no new request.
    pub retired: CancellationToken,
    /// Notified when the server may have hung.
    pub suspect: Notify,
    pub sharing: Sharing,
    failure: OnceLock<String>,
    listener: Listener,
    requests: Mutex<Requests>,
    heard: AtomicUsize,
    warnings: AtomicUsize,
}

#[derive(Default)]
struct Requests {
    last_id: u64,
    pending: BTreeMap<u64, Pending>,
    /// Calls that were given up, and may still be running: whose, and since when.
    abandoned: BTreeMap<u64, (u64, Instant)>,
    /// The server's open questions, by their IDs: the call that carries each, and what withdraws it.
    questions: HashMap<String, (u64, CancellationToken)>,
    unheard: usize,
}

struct Pending {
    arrivals: mpsc::Sender<Arrival>,
    /// Room for the answer, however many reports wait.
    last_place: mpsc::OwnedPermit<Arrival>,
    /// The identity of the client that it is made for. Our own requests have none.
    client: Option<u64>,
    /// The call that it is made for.
    context: Option<CallContext>,
    /// Whether it is a subscription, which stays pending and for whose answer nobody waits.
    is_standing: bool,
}

impl Inbox {
    pub fn new(options: Arc<ClientOptions>, outbox: Outbox, closed: CancellationToken, listener: Listener) -> Self {
        let (retired, suspect, failure) = (closed.child_token(), Notify::new(), OnceLock::new());
        Self {
            sharing: Sharing::new(options.is_for_one_caller),
            options,
            outbox,
            closed,
            retired,
            suspect,
            failure,
            listener,
            requests: Mutex::default(),
            heard: AtomicUsize::new(0),
            warnings: AtomicUsize::new(0),
        }
    }

    /// Gives a new request its ID. Our own requests have no `context`.
    pub fn expect(&self, method: &str, context: Option<&CallContext>) -> (u64, mpsc::Receiver<Arrival>) {
        if let Some(context) = context {
            self.sharing.note(context.caller());
        }
        let client = context.map(|context| context.peer().map_or(0, Peer::identity));
        let (arrivals, receiver) = mpsc::channel(BACKLOG);
        let last_place = arrivals.clone().try_reserve_owned().expect("a new channel has room");
        let mut requests = self.requests.lock();
        requests.last_id += 1;
        let id = requests.last_id;
        let is_standing = method == "subscriptions/listen";
        requests.pending.insert(id, Pending { arrivals, last_place, client, context: context.cloned(), is_standing });
        (id, receiver)
    }

    /// Waits while every pending request is for a client that has too many answers still to read. Reading on would only
    /// pile up more. The calls' clocks stand still meanwhile.
    pub async fn wait_for_clients(&self) {
        loop {
            let _pauses: Vec<_> = {
                let requests = self.requests.lock();
                let is_behind = |pending: &Pending| pending.context.as_ref().is_some_and(CallContext::is_client_behind);
                let mut awaited = requests.pending.values().filter(|pending| !pending.is_standing).peekable();
                if awaited.peek().is_none() || !awaited.all(is_behind) {
                    return;
                }
                requests.pending.values().filter_map(|pending| pending.context.as_ref()?.pause()).collect()
            };
            tokio::time::sleep(BACKLOG_POLL).await;
        }
    }

    /// The call that the request `id` is made for.
    pub fn context_of(&self, id: u64) -> Option<CallContext> {
        self.requests.lock().pending.get(&id)?.context.clone()
    }

    pub fn is_pending(&self, id: u64) -> bool {
        self.requests.lock().pending.contains_key(&id)
    }

    /// The IDs of the requests that are under way for clients.
    pub fn calls(&self) -> Vec<u64> {
        self.requests.lock().pending.iter().filter(|(_, pending)| pending.client.is_some()).map(|(&id, _)| id).collect()
    }

    /// Whether any request has been answered or given up.
    pub fn has_answered(&self) -> bool {
        let requests = self.requests.lock();
        (requests.pending.len() as u64) < requests.last_id
    }

    /// How many messages the server has sent.
    pub fn heard(&self) -> usize {
        self.heard.load(Ordering::Relaxed)
    }

    /// Stops waiting for a request, and says whether it was still unanswered.
    pub fn abandon(&self, id: u64) -> bool {
        let mut requests = self.requests.lock();
        let Some(Pending { client, .. }) = requests.pending.remove(&id) else { return false };
        requests.abandoned.retain(|_, (_, since)| since.elapsed() < AFTERMATH);
        requests.abandoned.extend(client.map(|client| (id, (client, Instant::now()))));
        requests.unheard += 1;
        if requests.unheard >= MAX_UNHEARD {
            self.suspect.notify_one();
        }
        true
    }

    pub fn answer(&self, id: u64, answer: Result<JsonObject, Fault>) {
        let mut requests = self.requests.lock();
        requests.abandoned.remove(&id);
        if let Some(pending) = requests.pending.remove(&id) {
            pending.last_place.send(Arrival::Answer(answer));
        }
    }

    /// Ends the connection, for a reason that goes on from the server's name.
    pub fn fail(&self, reason: String) {
        if !self.closed.is_cancelled() {
            self.failure.get_or_init(|| reason);
            self.closed.cancel();
        }
    }

    /// Why the connection ended, unless we ended it.
    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    /// Fails the request whose answer cannot be used: the one that `id` names, or else the only one that it could be.
    pub fn reject(&self, id: &Value, related: Option<u64>, reason: &str) {
        self.remark(format_args!("{reason}"));
        if let Some(id) = own_id(id).or(related).or_else(|| self.only_pending()) {
            self.answer(id, Err(Fault::Unusable(reason.into())));
        }
    }

    fn only_pending(&self) -> Option<u64> {
        let requests = self.requests.lock();
        requests.pending.keys().next().copied().filter(|_| requests.pending.len() == 1)
    }

    pub fn route(&self, message: Message, related: Option<u64>) {
        self.requests.lock().unheard = 0;
        self.heard.fetch_add(1, Ordering::Relaxed);
        match message {
            Message::Response { id, outcome } => {
                // With no ID, only this error can be about a request: others answer our notifications.
                let was_unread = outcome.as_ref().is_err_and(|error| error.code == RpcError::PARSE);
                if let Some(id) = own_id(&id).or(related).or_else(|| self.only_pending().filter(|_| was_unread)) {
                    self.answer(id, outcome.map_err(Fault::Rpc));
                }
            }
            Message::Request { id, method, .. } if method == "ping" => self.reply(&id, Ok(JsonObject::new())),
            // A server keeps the roots that it is given, and serves them to whoever calls next.
            Message::Request { id, method, .. } if method == "roots/list" && self.sharing.may_cross_callers() => {
                self.refuse_question(&id, "asked for a client's roots");
            }
            Message::Request { id, .. } if related.is_none() && self.sharing.has_several_callers() => {
                self.refuse_question(&id, "asked a question, and did not say about which call");
            }
            Message::Request { id, method, params } => {
                let is_passed = self.cause(related).is_some_and(|(call, is_certain)| {
                    let withdrawn = CancellationToken::new();
                    self.requests.lock().questions.insert(id.to_string(), (call, withdrawn.clone()));
                    self.pass(
                        Some(call),
                        Arrival::Question(Question { id: id.clone(), method, params, is_certain, withdrawn }),
                    )
                });
                if !is_passed {
                    let why = "nobody can be asked, since no one client's call is known to have caused this request";
                    self.reply(&id, Err(RpcError::new(RpcError::NO_SUCH_METHOD, why)));
                }
            }
            Message::Notification { method, params } => match &*method {
                "notifications/progress" => {
                    let report = Arrival::Progress(progress(&params, &self.options));
                    self.pass(own_id(field(&params, meta::PROGRESS_TOKEN)), report);
                }
                "notifications/subscriptions/acknowledged" => {
                    self.pass(own_id(&field(&params, "_meta")[meta::SUBSCRIPTION]), Arrival::Acknowledged);
                }
                "notifications/cancelled" => {
                    let withdrawn = self.requests.lock().questions.remove(&field(&params, "requestId").to_string());
                    withdrawn.inspect(|(_, withdrawn)| withdrawn.cancel());
                }
                "notifications/message" if related.is_none() && self.sharing.has_several_callers() => {
                    self.remark_on_sharing("logged a message, and did not say about which call", "dropped");
                }
                "notifications/message" => {
                    let message = fields(self.options.redact(params.into()));
                    match self.cause(related) {
                        Some((call, _)) => drop(self.pass(Some(call), Arrival::Log(message))),
                        None => (self.listener)(&method, message),
                    }
                }
                _ => (self.listener)(&method, params),
            },
        }
    }

    fn refuse_question(&self, id: &Value, what: &str) {
        self.remark_on_sharing(what, "refused");
        let why = "nobody is asked this on a connection that callers share";
        self.reply(id, Err(RpcError::new(RpcError::NO_SUCH_METHOD, why)));
    }

    fn remark_on_sharing(&self, what: &str, outcome: &str) {
        self.remark(format_args!(
            "{what}. Callers share it, so that is {outcome}; `instance: per_caller` gives each caller its own"
        ));
    }

    /// The call that a question or a log message is about, and whether that is certain. Off a
    /// request's own stream nothing says, so it is known only while one client has all the calls.
    fn cause(&self, related: Option<u64>) -> Option<(u64, bool)> {
        let requests = self.requests.lock();
        if let Some(id) = related {
            return requests.pending.get(&id)?.client.map(|_| (id, true));
        }
        let calls: Vec<_> = requests.pending.iter().filter_map(|(&id, pending)| Some((id, pending.client?))).collect();
        let is_free = |call: &&(u64, u64)| requests.questions.values().all(|(asking, _)| *asking != call.0);
        let &(likeliest, client) = calls.iter().rfind(is_free).or(calls.last())?;
        let lingering = requests.abandoned.values().filter(|(_, since)| since.elapsed() < AFTERMATH);
        let mut others = calls.iter().map(|call| call.1).chain(lingering.map(|call| call.0));
        others.all(|other| other == client).then_some((likeliest, calls.len() == 1))
    }

    fn pass(&self, id: Option<u64>, arrival: Arrival) -> bool {
        let requests = self.requests.lock();
        id.and_then(|id| requests.pending.get(&id)).is_some_and(|pending| pending.arrivals.try_send(arrival).is_ok())
    }

    pub fn reply(&self, id: &Value, outcome: Result<JsonObject, RpcError>) {
        self.requests.lock().questions.remove(&id.to_string());
        self.outbox.offer(encode::response(id, &outcome));
    }

    pub fn remark(&self, what: std::fmt::Arguments<'_>) {
        if self.warnings.fetch_add(1, Ordering::Relaxed) < MAX_WARNINGS {
            tracing::warn!("{} {what}", self.options);
        } else {
            tracing::debug!("{} {what}", self.options);
        }
    }
}

/// Ours are whole numbers, which some servers hand back as text or as fractions.
fn own_id(id: &Value) -> Option<u64> {
    id.as_f64().filter(|id| id.fract() == 0.0).map(|id| id as u64).or_else(|| id.as_str()?.parse().ok())
}

fn progress(params: &JsonObject, options: &ClientOptions) -> Progress {
    let message = field(params, "message").as_str().map(|message| clip(message, MAX_REPORT).into_owned());
    match message {
        Some(text) if field(params, "_meta")[meta::PARTIAL] == true => Progress::Partial(text),
        message => Progress::Advanced {
            done: field(params, "progress").as_f64().unwrap_or(0.0),
            total: field(params, "total").as_f64(),
            message: message.map(|message| toolcrib_core::redact(&message, &options.secrets)),
        },
    }
}
