//! Keeps one connection at a time to a server: opens it on need, watches it, and replaces it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{broadcast, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use toolcrib_core::{CancellationToken, ErrorCode, Result, ToolError};

use super::attempt::{ConnectionAttempt, Outcome};
use super::breaker::{Circuit, CircuitBreaker};
use super::call_history::CallHistory;
use super::connection::Connection;
use super::connector::{ConnectionHooks, Connector};
use super::endpoint::Endpoint;
use super::lists::ListCache;
use super::liveness::wait_until_hung;
use super::notifications::Notifications;
use super::options::ClientOptions;
use super::request_error::RequestError;
use super::status::{Event, State, Status};

/// A connection that has lasted this long clears the count of failures.
const STABLE_AFTER: Duration = Duration::from_secs(30);
/// How many events may wait for a reader.
const MAX_WAITING_EVENTS: usize = 32;

/// All that a client knows of its server, across connections.
pub(super) struct Upstream {
    pub options: Arc<ClientOptions>,
    pub events: broadcast::Sender<Event>,
    pub lists: Arc<ListCache>,
    pub notifications: Arc<Notifications>,
    pub history: Mutex<CallHistory>,
    /// Cancelled when the last handle to the upstream is dropped.
    pub shutdown: CancellationToken,
    connector: Connector,
    supervision: Mutex<Supervision>,
}

struct Supervision {
    /// A disconnect cancels this token and puts a new one in its place, for the connections that follow.
    disconnected: CancellationToken,
    /// The latest attempt, which may have ended.
    attempt: Option<ConnectionAttempt>,
    breaker: CircuitBreaker,
    last_used: Instant,
    status: Status,
}

/// When the next connection is opened, after one has ended or failed to open.
#[derive(PartialEq)]
enum Reconnect {
    Automatically,
    OnNeed,
}

impl Upstream {
    pub fn new(options: ClientOptions) -> Self {
        let options = Arc::new(options);
        let shutdown = CancellationToken::new();
        let events = broadcast::Sender::new(MAX_WAITING_EVENTS);
        let lists = Arc::new(ListCache::new(options.clone(), events.clone()));
        let supervision = Supervision {
            disconnected: shutdown.child_token(),
            attempt: None,
            breaker: CircuitBreaker::new(options.max_retries),
            last_used: Instant::now(),
            status: Status::default(),
        };
        Self {
            notifications: Arc::new(Notifications::new(options.clone(), lists.clone())),
            connector: Connector::new(options.clone()),
            history: Mutex::default(),
            supervision: Mutex::new(supervision),
            options,
            events,
            lists,
            shutdown,
        }
    }

    pub fn status(&self) -> Status {
        let tool_list = self.lists.known_tools();
        let stderr = self.connector.stderr.lines();
        let mut status = self.supervision.lock().status.clone();
        status.stderr = stderr;
        if let Some(list) = tool_list {
            status.tools = list.tools.len();
            status.withheld.clone_from(&list.withheld);
        }
        status
    }

    /// A token that is cancelled by the next disconnect.
    pub fn disconnect_token(&self) -> CancellationToken {
        self.supervision.lock().disconnected.clone()
    }

    /// When the connection was last asked for, or a call last ended.
    pub fn last_used(&self) -> Instant {
        self.supervision.lock().last_used
    }

    /// The connection, if one is open now.
    pub fn current_connection(&self) -> Option<Arc<Connection>> {
        self.supervision.lock().attempt.as_ref()?.usable_connection()
    }

    /// Gives the connection. If there is none, opens one and reads the tool list over it.
    pub async fn connect(self: &Arc<Self>) -> Result<Arc<Connection>> {
        let mut attempt = {
            let mut supervision = self.supervision.lock();
            supervision.last_used = Instant::now();
            if let Circuit::Open { remaining } = supervision.breaker.circuit() {
                return Err(circuit_open_error(&supervision.status, remaining));
            }
            if let Some(connection) = supervision.attempt.as_ref().and_then(ConnectionAttempt::usable_connection) {
                return Ok(connection);
            }
            self.join_or_start_attempt(&mut supervision)
        };
        attempt.wait_for_connection().await
    }

    pub async fn disconnect(&self) {
        let attempt = {
            let mut supervision = self.supervision.lock();
            supervision.disconnected.cancel();
            supervision.disconnected = self.shutdown.child_token();
            supervision.breaker.reset();
            supervision.status.error = None;
            supervision.attempt.clone()
        };
        if let Some(attempt) = attempt {
            attempt.ended.cancelled().await;
        }
        if let Some(tokens) = &self.connector.tokens {
            tokens.finish_renewals().await;
        }
        let has_reconnected = self.supervision.lock().attempt.as_ref().is_some_and(ConnectionAttempt::is_viable);
        if !has_reconnected {
            self.set_state(State::Disconnected);
        }
    }

    /// Tells the circuit breaker how a call went.
    pub fn record_call(&self, connection: &Connection, began: Instant, error: Option<&RequestError>) {
        let mut supervision = self.supervision.lock();
        supervision.last_used = Instant::now();
        let Some(outage) = error.filter(|error| error.is_outage()) else {
            supervision.breaker.reset();
            return;
        };
        // The end of a connection is counted once, by the task that watches it.
        if !connection.inbox.closed.is_cancelled() {
            supervision.breaker.count_failed_request(began);
            supervision.status.error = Some(format!("{} {}", self.options, outage.describe(&self.options)));
        }
    }

    fn join_or_start_attempt(self: &Arc<Self>, supervision: &mut Supervision) -> ConnectionAttempt {
        if let Some(attempt) = &supervision.attempt
            && attempt.is_viable()
        {
            return attempt.clone();
        }
        let (outcome_sender, outcome) = watch::channel(None);
        let disconnected = supervision.disconnected.clone();
        let attempt =
            ConnectionAttempt { outcome, disconnected: disconnected.clone(), ended: CancellationToken::new() };
        let previous = supervision.attempt.replace(attempt.clone());
        let ended = attempt.ended.clone().drop_guard();
        let upstream = self.clone();
        tokio::spawn(async move {
            // Two children of one entry must never run at once.
            if let Some(previous) = previous {
                previous.ended.cancelled().await;
            }
            let reconnect = upstream.run_connection(&disconnected, outcome_sender).await;
            let mut supervision = upstream.supervision.lock();
            if reconnect == Reconnect::Automatically
                && !disconnected.is_cancelled()
                && matches!(supervision.breaker.circuit(), Circuit::Closed { .. })
            {
                upstream.join_or_start_attempt(&mut supervision);
            }
            drop(ended);
        });
        attempt
    }

    /// Opens one connection, publishes the outcome, and stays with the connection until it has ended.
    async fn run_connection(&self, disconnected: &CancellationToken, outcome: watch::Sender<Outcome>) -> Reconnect {
        let mut opened = None;
        let established = match disconnected.run_until_cancelled(self.establish(disconnected, &mut opened)).await {
            Some(established) => established,
            None => Err(unavailable(format!("{} was disconnected", self.options))),
        };
        outcome.send_replace(Some(established.clone()));
        let Ok(connection) = established else {
            if let Some(half_open) = opened {
                half_open.close().await;
            }
            return if self.is_child_process() { Reconnect::Automatically } else { Reconnect::OnNeed };
        };
        self.watch_connection(&connection).await
    }

    async fn watch_connection(&self, connection: &Connection) -> Reconnect {
        let inbox = &connection.inbox;
        let began = Instant::now();
        tokio::select! {
            () = inbox.retired.cancelled() => {}
            () = self.lists.keep_tools_fresh(connection) => {}
            () = self.wait_until_idle(connection) => inbox.closed.cancel(),
            () = wait_until_hung(connection) => inbox.fail("has stopped answering".into()),
        }
        if began.elapsed() > STABLE_AFTER {
            self.supervision.lock().breaker.reset();
        }
        if let Some(reason) = inbox.failure() {
            self.record_failure(reason, CircuitBreaker::count_failure);
        } else if inbox.closed.is_cancelled() {
            self.set_state(State::Disconnected);
        } else {
            // Only the session is gone. Requests under way find that out for themselves, and are sent again.
            return Reconnect::Automatically;
        }
        connection.close().await;
        if inbox.failure().is_some() { Reconnect::Automatically } else { Reconnect::OnNeed }
    }

    /// Waits out any backoff, and then starts up within the `startup_timeout`. `opened` gets the connection before it
    /// is ready, so that it can be closed whatever becomes of this future.
    async fn establish(
        &self,
        disconnected: &CancellationToken,
        opened: &mut Option<Arc<Connection>>,
    ) -> Result<Arc<Connection>> {
        let circuit = self.supervision.lock().breaker.circuit();
        let Circuit::Closed { backoff } = circuit else {
            let last_error = self.supervision.lock().status.error.clone();
            return Err(unavailable(last_error.unwrap_or_default()));
        };
        if !backoff.is_zero() {
            sleep(backoff).await;
        }
        self.set_state(State::Connecting);
        let started = timeout(self.options.startup_timeout, self.start_up(disconnected, opened)).await;
        match started {
            Ok(Ok(connection)) => {
                self.record_connected(&connection);
                Ok(connection)
            }
            Ok(Err(error)) => Err(self.record_startup_error(&error, opened.as_deref())),
            Err(_) => Err(self.record_startup_timeout(opened.as_deref())),
        }
    }

    async fn start_up(
        &self,
        disconnected: &CancellationToken,
        opened: &mut Option<Arc<Connection>>,
    ) -> Result<Arc<Connection>, RequestError> {
        let hooks =
            ConnectionHooks { disconnected: disconnected.clone(), on_notification: self.notifications.handler() };
        let connection = self.connector.connect(&hooks, opened).await?;
        self.notifications.listen_for_list_changes(&connection).await;
        self.lists.read_tools(&connection).await?;
        Ok(connection)
    }

    fn record_connected(&self, connection: &Connection) {
        let mut supervision = self.supervision.lock();
        // A process or a long-lived stream may end again right away, so those have to last for `STABLE_AFTER` first.
        if !self.is_child_process() && connection.transport.has_request_streams() {
            supervision.breaker.reset();
        }
        let server_name = connection.negotiated.get().and_then(|negotiated| negotiated.server_name.as_deref());
        supervision.status = Status {
            state: supervision.status.state,
            transport: Some(connection.transport.name()),
            revision: connection.revision(),
            server: server_name.map(|name| self.options.quote(name)),
            ..Status::default()
        };
        drop(supervision);
        self.history.lock().log_level = None;
        self.set_state(State::Connected);
    }

    fn record_startup_error(&self, error: &RequestError, opened: Option<&Connection>) -> ToolError {
        if matches!(error, RequestError::SignInRequired { .. }) {
            // Trying again costs the server little, and a person may sign in at any moment.
            return self.record_failure(&error.describe(&self.options), CircuitBreaker::reset);
        }
        let reason = match opened.and_then(|connection| connection.inbox.failure()) {
            Some(connection_failure) => connection_failure.to_owned(),
            None => error.describe(&self.options),
        };
        self.record_failure(&reason, CircuitBreaker::count_failure)
    }

    fn record_startup_timeout(&self, opened: Option<&Connection>) -> ToolError {
        let has_shaken_hands = opened.is_some_and(|connection| connection.negotiated.get().is_some());
        let step = if has_shaken_hands { "list its tools" } else { "answer the handshake" };
        let limit = self.options.startup_timeout;
        let reason = format!("did not {step} within {limit:?}; if it is only slow, raise `startup_timeout`");
        self.record_failure(&self.connector.stderr.append_to(reason), CircuitBreaker::trip)
    }

    /// Enters [`State::Failed`], and gives the error for those who wait. `reason` follows the server's name.
    fn record_failure(&self, reason: &str, update_breaker: fn(&mut CircuitBreaker)) -> ToolError {
        let message = format!("{} {reason}", self.options);
        let mut supervision = self.supervision.lock();
        update_breaker(&mut supervision.breaker);
        let previous_error = supervision.status.error.replace(message.clone());
        // While the server has no tools yet, whoever asked for them reports the failure.
        if previous_error.as_ref() != Some(&message) && self.lists.known_tools().is_some() {
            tracing::warn!("{message}");
        }
        drop(supervision);
        let _ = self.events.send(Event::Error(message.clone()));
        self.set_state(State::Failed);
        unavailable(message)
    }

    fn set_state(&self, state: State) {
        let previous = std::mem::replace(&mut self.supervision.lock().status.state, state);
        if previous != state {
            tracing::debug!("{} is now {state:?}", self.options);
            let _ = self.events.send(Event::State(state));
        }
    }

    /// Returns once the connection has been unused for the `idle_timeout`, and never if there is none.
    async fn wait_until_idle(&self, connection: &Connection) {
        let Some(limit) = self.options.idle_timeout else { return std::future::pending().await };
        let mut deadline = Instant::now() + limit;
        loop {
            sleep_until(deadline).await;
            let has_calls = !connection.inbox.requests.call_ids().is_empty();
            let is_busy = has_calls || self.notifications.subscriptions.has_any();
            let idle_since = if is_busy { Instant::now() } else { self.last_used() };
            deadline = idle_since + limit;
            if deadline <= Instant::now() {
                tracing::info!("{} is stopped, after {limit:?} unused", self.options);
                return;
            }
        }
    }

    fn is_child_process(&self) -> bool {
        matches!(self.options.endpoint, Endpoint::Program(..))
    }
}

fn circuit_open_error(status: &Status, remaining: Duration) -> ToolError {
    let last_error = status.error.as_deref().unwrap_or_default();
    let message = format!("{last_error}; after repeated failures it is left alone for {} s", remaining.as_secs() + 1);
    unavailable(message).with_detail("retry_after_ms", remaining.as_millis() as u64)
}

fn unavailable(message: String) -> ToolError {
    ToolError::new(ErrorCode::NoBackends, message).before_start()
}
