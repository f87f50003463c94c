//! Keeps one connection at a time to a server: opens it on need, watches it, and replaces it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, broadcast, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use toolcrib_core::{CancellationToken, ErrorCode, Notice, Result, ToolError};

use super::breaker::{Breaker, Verdict};
use super::calls::Traces;
use super::connection::Connection;
use super::fault::Fault;
use super::hang::until_hung;
use super::link::Opener;
use super::lists::Lists;
use super::subscriptions::Subscriptions;
use super::{ClientOptions, Endpoint, Event, State, Status};

/// A connection that has lasted this long clears the count of failures.
const PROVEN: Duration = Duration::from_secs(30);
/// How many servers are started at once only to check their lists.
const MAX_VISITS: usize = 4;
/// How many events or notices may wait for a reader.
const BACKLOG: usize = 32;

/// All that a client knows, across its connections.
pub(super) struct Upstream {
    pub options: Arc<ClientOptions>,
    pub events: broadcast::Sender<Event>,
    pub notices: broadcast::Sender<Notice>,
    pub lists: Lists,
    pub subscriptions: Subscriptions,
    pub traces: Mutex<Traces>,
    /// Cancelled when the last handle is dropped.
    pub abandoned: CancellationToken,
    opener: Opener,
    life: Mutex<Life>,
}

struct Life {
    /// Cancelled, and replaced, by a disconnect.
    era: CancellationToken,
    attempt: Option<Attempt>,
    breaker: Breaker,
    last_used: Instant,
    status: Status,
}

/// One connection, from before it opens until its child has gone.
#[derive(Clone)]
struct Attempt {
    outcome: watch::Receiver<Option<Result<Arc<Connection>>>>,
    era: CancellationToken,
    ended: CancellationToken,
}

impl Attempt {
    fn connection(&self) -> Option<Arc<Connection>> {
        self.outcome.borrow().as_ref()?.as_ref().ok().filter(|it| !it.inbox.retired.is_cancelled()).cloned()
    }

    fn is_viable(&self) -> bool {
        let is_opening = self.outcome.borrow().is_none();
        !self.era.is_cancelled() && (is_opening || self.connection().is_some())
    }
}

impl Upstream {
    pub fn new(options: ClientOptions) -> Self {
        let (options, abandoned) = (Arc::new(options), CancellationToken::new());
        let (era, breaker) = (abandoned.child_token(), Breaker::new(options.max_retries));
        Self {
            events: broadcast::Sender::new(BACKLOG),
            notices: broadcast::Sender::new(BACKLOG),
            lists: Lists::default(),
            subscriptions: Subscriptions::default(),
            traces: Mutex::default(),
            opener: Opener::new(options.clone()),
            life: Mutex::new(Life {
                era,
                attempt: None,
                breaker,
                last_used: Instant::now(),
                status: Status::default(),
            }),
            options,
            abandoned,
        }
    }

    pub fn status(&self) -> Status {
        let (tools, withheld) =
            self.lists.known_tools().map(|it| (it.tools.len(), it.withheld.clone())).unwrap_or_default();
        Status { tools, withheld, stderr: self.opener.stderr.lines(), ..self.life.lock().status.clone() }
    }

    pub fn era(&self) -> CancellationToken {
        self.life.lock().era.clone()
    }

    pub fn open_connection(&self) -> Option<Arc<Connection>> {
        self.life.lock().attempt.as_ref()?.connection()
    }

    /// The connection, opened if need be, with the tool list read over it.
    pub async fn connection(self: &Arc<Self>) -> Result<Arc<Connection>> {
        let mut attempt = {
            let mut life = self.life.lock();
            life.last_used = Instant::now();
            if let Verdict::OpenFor(left) = life.breaker.verdict() {
                let last = life.status.error.clone().unwrap_or_default();
                let message = format!("{last}; after repeated failures it is left alone for {} s", left.as_secs() + 1);
                return Err(down(message).with_detail("retry_after_ms", left.as_millis() as u64));
            }
            match life.attempt.as_ref().and_then(Attempt::connection) {
                Some(connection) => return Ok(connection),
                None => self.attempt(&mut life),
            }
        };
        let outcome = attempt.outcome.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
        outcome.unwrap_or_else(|| Err(ToolError::internal("a connection attempt vanished")))
    }

    pub async fn disconnect(&self) {
        let attempt = {
            let mut life = self.life.lock();
            std::mem::replace(&mut life.era, self.abandoned.child_token()).cancel();
            life.breaker.reset();
            life.status.error = None;
            life.attempt.clone()
        };
        if let Some(attempt) = attempt {
            attempt.ended.cancelled().await;
        }
        if let Some(tokens) = &self.opener.tokens {
            tokens.finish_renewals().await;
        }
        if !self.life.lock().attempt.as_ref().is_some_and(Attempt::is_viable) {
            self.enter(State::Disconnected);
        }
    }

    /// Connects to read the lists, and leaves nothing running unless it was wanted meanwhile.
    pub async fn visit(self: Arc<Self>) {
        static VISITS: Semaphore = Semaphore::const_new(MAX_VISITS);
        let _turn = VISITS.acquire().await;
        if self.open_connection().is_some() {
            return;
        }
        let connecting = self.connection();
        let (connection, asked) = futures_util::join!(connecting, async { self.life.lock().last_used });
        if let Some(connection) = connection.ok().filter(|_| self.life.lock().last_used == asked) {
            connection.close().await;
        }
    }

    /// Counts how a call went. The end of a child counts by itself.
    pub fn note(&self, connection: &Connection, began: Instant, fault: Option<&Fault>) {
        let mut life = self.life.lock();
        life.last_used = Instant::now();
        match fault.filter(|fault| fault.is_outage()) {
            None => life.breaker.reset(),
            Some(_) if connection.inbox.closed.is_cancelled() => {}
            Some(fault) => {
                life.breaker.fail_request(began);
                life.status.error = Some(format!("{} {}", self.options, fault.describe(&self.options)));
            }
        }
    }

    fn attempt(self: &Arc<Self>, life: &mut Life) -> Attempt {
        if let Some(attempt) = life.attempt.clone().filter(Attempt::is_viable) {
            return attempt;
        }
        let (sender, outcome) = watch::channel(None);
        let attempt = Attempt { outcome, era: life.era.clone(), ended: CancellationToken::new() };
        let previous = life.attempt.replace(attempt.clone());
        let (upstream, era, ended) = (self.clone(), attempt.era.clone(), attempt.ended.clone().drop_guard());
        tokio::spawn(async move {
            // So that two children of one entry never run at once.
            if let Some(previous) = previous {
                previous.ended.cancelled().await;
            }
            let wants_another = upstream.live(&era, sender).await;
            let mut life = upstream.life.lock();
            if wants_another && !era.is_cancelled() && matches!(life.breaker.verdict(), Verdict::TryAfter(_)) {
                upstream.attempt(&mut life);
            }
            drop(ended);
        });
        attempt
    }

    /// The whole life of one connection. Says whether another should follow unasked.
    async fn live(
        self: &Arc<Self>,
        era: &CancellationToken,
        outcome: watch::Sender<Option<Result<Arc<Connection>>>>,
    ) -> bool {
        let mut opened = None;
        let established = era.run_until_cancelled(self.establish(era, &mut opened)).await;
        let established = established.unwrap_or_else(|| Err(down(format!("{} was disconnected", self.options))));
        outcome.send_replace(Some(established.clone()));
        let Ok(connection) = established else {
            if let Some(half_open) = opened {
                half_open.close().await;
            }
            return matches!(self.options.endpoint, Endpoint::Program(..));
        };

        let began = Instant::now();
        tokio::select! {
            () = connection.inbox.retired.cancelled() => {}
            () = self.keep_lists_fresh(&connection) => {}
            () = self.until_idle(&connection) => connection.inbox.closed.cancel(),
            () = until_hung(&connection) => connection.inbox.fail("has stopped answering".into()),
        }
        if began.elapsed() > PROVEN {
            self.life.lock().breaker.reset();
        }
        match connection.inbox.failure() {
            Some(reason) => drop(self.failed(reason, Breaker::fail)),
            // Its session is gone. Requests under way find that out for themselves, and are sent again.
            None if !connection.inbox.closed.is_cancelled() => return true,
            None => self.enter(State::Disconnected),
        }
        connection.close().await;
        connection.inbox.failure().is_some()
    }

    async fn establish(
        self: &Arc<Self>,
        era: &CancellationToken,
        opened: &mut Option<Arc<Connection>>,
    ) -> Result<Arc<Connection>> {
        let verdict = self.life.lock().breaker.verdict();
        match verdict {
            Verdict::TryAfter(Duration::ZERO) => {}
            Verdict::TryAfter(backoff) => sleep(backoff).await,
            Verdict::OpenFor(_) => return Err(down(self.life.lock().status.error.clone().unwrap_or_default())),
        }
        self.enter(State::Connecting);
        let weak = Arc::downgrade(self);
        let listener = move |method: &str, params| weak.upgrade().into_iter().for_each(|it| it.hear(method, &params));
        let starting = async {
            let connection = self.opener.connect(era, listener, opened).await?;
            self.follow_lists(&connection).await;
            self.read_tools(&connection).await.map(|()| connection)
        };
        let limit = self.options.startup_timeout;
        let connection = match timeout(limit, starting).await {
            Ok(Ok(connection)) => connection,
            // Trying again costs the server little, and a person may sign in at any moment.
            Ok(Err(fault @ Fault::SignIn { .. })) => {
                return Err(self.failed(&fault.describe(&self.options), Breaker::reset));
            }
            Ok(Err(fault)) => {
                let ending = opened.as_ref().and_then(|it| it.inbox.failure().map(String::from));
                return Err(self.failed(&ending.unwrap_or_else(|| fault.describe(&self.options)), Breaker::fail));
            }
            Err(_) => {
                let step = if opened.as_ref().is_some_and(|it| it.terms.get().is_some()) {
                    "list its tools"
                } else {
                    "answer the handshake"
                };
                let reason = format!("did not {step} within {limit:?}; if it is only slow, raise `startup_timeout`");
                return Err(self.failed(&self.opener.stderr.appended_to(reason), Breaker::trip));
            }
        };
        let mut life = self.life.lock();
        if !matches!(self.options.endpoint, Endpoint::Program(..)) && connection.link.has_streams() {
            life.breaker.reset();
        }
        let server = connection.terms.get().and_then(|terms| Some(self.options.quote(terms.server.as_ref()?)));
        let (transport, revision) = (Some(connection.link.name()), connection.revision());
        life.status = Status { state: life.status.state, transport, revision, server, ..Status::default() };
        drop(life);
        self.traces.lock().log_level = None;
        self.enter(State::Connected);
        Ok(connection)
    }

    fn failed(&self, reason: &str, count: fn(&mut Breaker)) -> ToolError {
        let message = format!("{} {reason}", self.options);
        let mut life = self.life.lock();
        count(&mut life.breaker);
        // While it has no tools yet, whoever asked for them says so.
        if life.status.error.replace(message.clone()).as_ref() != Some(&message) && self.lists.known_tools().is_some() {
            tracing::warn!("{message}");
        }
        drop(life);
        let _ = self.events.send(Event::Error(message.clone()));
        self.enter(State::Failed);
        down(message)
    }

    fn enter(&self, state: State) {
        if std::mem::replace(&mut self.life.lock().status.state, state) != state {
            tracing::debug!("{} is now {state:?}", self.options);
            let _ = self.events.send(Event::State(state));
        }
    }

    async fn until_idle(&self, connection: &Connection) {
        let Some(limit) = self.options.idle_timeout else { return std::future::pending().await };
        let mut end = Instant::now() + limit;
        loop {
            sleep_until(end).await;
            let is_busy = !connection.inbox.calls().is_empty() || self.subscriptions.any();
            end = if is_busy { Instant::now() } else { self.life.lock().last_used } + limit;
            if end <= Instant::now() {
                return tracing::info!("{} is stopped, after {limit:?} unused", self.options);
            }
        }
    }
}

fn down(message: String) -> ToolError {
    ToolError::new(ErrorCode::NoBackends, message).before_start()
}
