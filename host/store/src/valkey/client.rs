//! The connection to Valkey, and how a script is run on it.

use std::fmt::Display;
use std::time::{Duration, Instant};

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, FromRedisValue, ScriptInvocation};
use tokio::sync::Mutex;
use toolcrib_core::{ErrorCode, Result, Secret, ToolError};

use crate::encoding::newer_format_message;

/// The version of the format of all toolcrib's keys.
const FORMAT_VERSION: usize = 1;
/// The key under which the server keeps the version of the format that it holds.
const FORMAT_KEY: &str = "toolcrib:format";
/// How long one operation may take, with connecting and waiting for others to connect.
const OPERATION_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection that has been idle this long is pinged before it is used, since no script is ever sent twice.
const PING_AFTER_IDLE: Duration = Duration::from_millis(250);

/// The store in a Valkey or Redis server. The store connects when it is first used, and again after any failure.
pub struct Valkey {
    client: Client,
    cached: Mutex<Option<CachedConnection>>,
}

struct CachedConnection {
    connection: MultiplexedConnection,
    last_used: Instant,
}

impl Valkey {
    /// The server at a `redis://`, `rediss://` or `unix://` URL. An error does not repeat the URL.
    pub fn new(url: &Secret) -> Result<Self, &'static str> {
        let client = Client::open(url.expose().trim())
            .map_err(|_| "expected a URL like `redis://:PASSWORD@HOST:6379/0`, or `rediss://…` for TLS")?;
        Ok(Self { client, cached: Mutex::default() })
    }

    /// Runs `script` once. After a failure, the next script gets a new connection.
    pub(super) async fn run_script<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> Result<T> {
        let outcome = match tokio::time::timeout(OPERATION_TIMEOUT, self.invoke(script)).await {
            Ok(outcome) => outcome,
            Err(_) => Err(self.unusable_error(format_args!("it did not answer within {OPERATION_TIMEOUT:?}"))),
        };
        // If the lock is held, someone is connecting already.
        if outcome.is_err()
            && let Ok(mut cached) = self.cached.try_lock()
        {
            *cached = None;
        }
        outcome
    }

    async fn invoke<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> Result<T> {
        let mut connection = self.connection().await?;
        script.invoke_async(&mut connection).await.map_err(|cause| self.unusable_error(cause))
    }

    /// The cached connection if it still works, or else a new one.
    async fn connection(&self) -> Result<MultiplexedConnection> {
        let mut slot = self.cached.lock().await;
        // The connection is out of its slot while it is pinged, so that it is not kept if this future is dropped.
        let mut previous = slot.take();
        if let Some(cached) = &mut previous
            && cached.last_used.elapsed() >= PING_AFTER_IDLE
            && redis::cmd("PING").exec_async(&mut cached.connection).await.is_err()
        {
            previous = None;
        }
        let connection = match previous {
            Some(cached) => cached.connection,
            None => self.connect().await?,
        };
        *slot = Some(CachedConnection { connection: connection.clone(), last_used: Instant::now() });
        Ok(connection)
    }

    /// Opens a connection, and checks that the server holds toolcrib's format.
    async fn connect(&self) -> Result<MultiplexedConnection> {
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let mut connection = self
            .client
            .get_multiplexed_async_connection_with_config(&config)
            .await
            .map_err(|cause| self.unusable_error(cause))?;

        let mut handshake = redis::pipe();
        handshake.set_nx(FORMAT_KEY, FORMAT_VERSION).ignore().get(FORMAT_KEY);
        let (stored_version,): (usize,) =
            handshake.query_async(&mut connection).await.map_err(|cause| self.unusable_error(cause))?;
        if stored_version != FORMAT_VERSION {
            return Err(self.unusable_error(newer_format_message(stored_version)));
        }
        Ok(connection)
    }

    pub(super) fn unusable_error(&self, cause: impl Display) -> ToolError {
        let address = self.client.get_connection_info().addr();
        ToolError::new(ErrorCode::Internal, format!("the shared state in Valkey at {address} cannot be used: {cause}"))
    }
}
