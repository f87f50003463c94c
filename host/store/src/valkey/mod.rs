//! A Valkey or Redis server that replicas share. Each change is one script, so that it is atomic.

mod approvals;
mod key_value;
mod rates;

use std::fmt::Display;
use std::time::{Duration, Instant};

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, FromRedisValue, RedisError, ScriptInvocation};
use tokio::sync::Mutex;
use toolcrib_core::{ErrorCode, Result, Secret, ToolError};

use crate::terms;

/// The format of all the keys, which is kept under the one named here.
const FORMAT: usize = 1;
const FORMAT_KEY: &str = "toolcrib:format";
/// How long one operation may take, with connecting and waiting for others to connect.
const PATIENCE: Duration = Duration::from_secs(5);
/// A connection that has rested this long is tried before it is trusted, since nothing is ever sent twice.
const REST: Duration = Duration::from_millis(250);

/// It connects when it is first used, and again after any failure.
pub struct Valkey {
    client: Client,
    /// With when it was last used.
    connection: Mutex<Option<(MultiplexedConnection, Instant)>>,
}

impl Valkey {
    /// The server at a `redis://`, `rediss://` or `unix://` URL. The error does not repeat it.
    pub fn new(url: &Secret) -> Result<Self, &'static str> {
        let client = Client::open(url.expose().trim())
            .map_err(|_| "expected a URL like `redis://:PASSWORD@HOST:6379/0`, or `rediss://…` for TLS")?;
        Ok(Self { client, connection: Mutex::default() })
    }

    async fn run<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> Result<T> {
        let work = async { script.invoke_async(&mut self.connection().await?).await.map_err(|it| self.unusable(it)) };
        let late = |_| Err(self.unusable(format_args!("it did not answer within {PATIENCE:?}")));
        let outcome = tokio::time::timeout(PATIENCE, work).await.unwrap_or_else(late);
        // If the lock is held, someone is connecting already.
        if let (Err(_), Ok(mut connection)) = (&outcome, self.connection.try_lock()) {
            *connection = None;
        }
        outcome
    }

    async fn connection(&self) -> Result<MultiplexedConnection> {
        let mut slot = self.connection.lock().await;
        let mut known = slot.take();
        if let Some((connection, used)) = &mut known
            && used.elapsed() >= REST
            && redis::cmd("PING").exec_async(connection).await.is_err()
        {
            known = None;
        }
        let connection = match known {
            Some((connection, _)) => connection,
            None => self.connect().await?,
        };
        Ok(slot.insert((connection, Instant::now())).0.clone())
    }

    async fn connect(&self) -> Result<MultiplexedConnection> {
        let unusable = |cause: RedisError| self.unusable(cause);
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let mut connection =
            self.client.get_multiplexed_async_connection_with_config(&config).await.map_err(unusable)?;
        let mut handshake = redis::pipe();
        handshake.set_nx(FORMAT_KEY, FORMAT).ignore().get(FORMAT_KEY);
        match handshake.query_async(&mut connection).await.map_err(unusable)? {
            (FORMAT,) => Ok(connection),
            (other,) => Err(self.unusable(terms::too_new(other))),
        }
    }

    fn unusable(&self, cause: impl Display) -> ToolError {
        let address = self.client.get_connection_info().addr();
        ToolError::new(ErrorCode::Internal, format!("the shared state in Valkey at {address} cannot be used: {cause}"))
    }
}
