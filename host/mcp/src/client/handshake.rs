//! Finding out which revision a server speaks.
//!
//! The stateless revisions answer `server/discover`, and the older ones `initialize`. Unless the revision is
//! configured, one of the two is sent first, and the other if that is turned down or goes unanswered.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use toolcrib_core::JsonObject;
use toolcrib_core::json::{field, fields, text};

use super::connection::{Connection, Negotiated};
use super::request::{Request, all_client_capabilities, client_info};
use super::request_error::RequestError;
use crate::Revision;
use crate::wire::{RpcError, encode, meta};

/// How long `server/discover` may go unanswered, once it has been read, before `initialize` is tried beside it.
const DISCOVER_WAIT: Duration = Duration::from_secs(2);
/// When both requests are under way and the first has succeeded, how long the second is still waited for.
const SECOND_ANSWER_WAIT: Duration = Duration::from_secs(5);

/// Which request is sent first to a server whose revision is not configured.
#[derive(Clone, Copy)]
pub(super) enum HandshakeOrder {
    DiscoverFirst,
    InitializeFirst,
}

/// Negotiates the revision, and sets `connection.negotiated`.
pub(super) async fn shake_hands(connection: &Connection, order: HandshakeOrder) -> Result<(), RequestError> {
    let negotiated = match connection.options().revision {
        Some(revision) if revision.is_stateless() => discover(connection).await?,
        Some(revision) => initialize(connection, revision).await?,
        None => detect_revision(connection, order).await?,
    };
    let revision = connection.negotiated.get_or_init(|| negotiated).revision;
    if !revision.is_stateless() {
        // Some servers answer this notification with an error, and work all the same.
        let _ = connection.send_one_way(encode::notification("notifications/initialized", &json!({}))).await;
        connection.transport.start_listening(revision).await;
    }
    Ok(())
}

async fn detect_revision(connection: &Connection, order: HandshakeOrder) -> Result<Negotiated, RequestError> {
    let discovering = discover(connection);
    let initializing = initialize(connection, Revision::NEWEST_WITH_HANDSHAKE);
    match order {
        HandshakeOrder::DiscoverFirst => {
            let head_start = sleep_once_server_reads(connection, DISCOVER_WAIT);
            tokio::select! {
                negotiated = try_with_fallback(discovering, head_start, initializing) => negotiated,
                never = fail_if_silent(connection) => match never {},
            }
        }
        HandshakeOrder::InitializeFirst => {
            let head_start = sleep(connection.options().startup_timeout / 2);
            try_with_fallback(initializing, head_start, discovering).await
        }
    }
}

async fn sleep_once_server_reads(connection: &Connection, duration: Duration) {
    connection.transport.wait_until_server_reads().await;
    sleep(duration).await;
}

/// Ends the connection to a server that has hung on `server/discover`, so that it can be started again without that.
async fn fail_if_silent(connection: &Connection) -> Infallible {
    let options = connection.options();
    // The wait is long, since a wrapper such as `docker run` reads at once, however long its server takes.
    let wait = (options.startup_timeout * 2 / 3).max(2 * DISCOVER_WAIT);
    sleep_once_server_reads(connection, wait).await;
    if !connection.transport.has_request_streams() && !connection.inbox.requests.has_any_ended() {
        tracing::warn!(
            "{options} answers nothing, and is started again with an older greeting; if that helps, set `protocol_version`"
        );
        connection.inbox.fail("did not answer the handshake".into());
    }
    std::future::pending().await
}

async fn initialize(connection: &Connection, wanted: Revision) -> Result<Negotiated, RequestError> {
    let params =
        json!({"protocolVersion": wanted, "capabilities": all_client_capabilities(), "clientInfo": client_info()});
    let result = connection.request(&Request::new("initialize", params)).await?;
    // A server that names no revision that we know most likely works like the last one before it.
    let named = text(&result, "protocolVersion");
    let revision = Revision::ALL.into_iter().find(|known| !known.is_stateless() && known.as_str() <= named);
    Ok(read_negotiated(revision.unwrap_or(Revision::V2024_11_05), &result))
}

async fn discover(connection: &Connection) -> Result<Negotiated, RequestError> {
    let revision = Revision::NEWEST;
    let request = Request { handshake_revision: Some(revision), ..Request::new("server/discover", json!({})) };
    let result = match connection.request(&request).await {
        Ok(result) => result,
        Err(error) if refuses_but_supports(&error, revision) => connection.request(&request).await?,
        Err(error) => return Err(error),
    };
    if !lists_revision(field(&result, "supportedVersions"), revision) {
        return Err(RequestError::BadAnswer(format!("does not say that it speaks {revision}")));
    }
    Ok(read_negotiated(revision, &result))
}

/// Whether the server has refused `revision` with an error that lists it as supported, which is worth one more try.
fn refuses_but_supports(error: &RequestError, revision: Revision) -> bool {
    match error.rpc_error() {
        Some(RpcError { code: RpcError::UNSUPPORTED_REVISION, data: Some(data), .. }) => {
            lists_revision(&data["supported"], revision)
        }
        _ => false,
    }
}

fn lists_revision(list: &Value, revision: Revision) -> bool {
    list.as_array().is_some_and(|revisions| revisions.contains(&json!(revision)))
}

/// Tries `first`, and `second` too once `first` has been turned down or `head_start` has ended.
async fn try_with_fallback(
    first: impl Future<Output = Result<Negotiated, RequestError>>,
    head_start: impl Future<Output = ()>,
    second: impl Future<Output = Result<Negotiated, RequestError>>,
) -> Result<Negotiated, RequestError> {
    let mut first = pin!(first);
    let mut second = pin!(second);
    let early_result = tokio::select! {
        result = &mut first => Some(result),
        () = head_start => None,
    };
    if let Some(result) = early_result {
        return match result {
            Ok(negotiated) => Ok(negotiated),
            Err(error) if would_fail_any_request(&error) => Err(error),
            Err(first_error) => second.await.map_err(|second_error| more_informative(first_error, second_error)),
        };
    }
    tokio::select! {
        biased;
        result = &mut first => match result {
            // A server that speaks both and was only slow goes by what it was asked last.
            Ok(from_first) => match timeout(SECOND_ANSWER_WAIT, second).await {
                Ok(Ok(from_second)) => Ok(from_second),
                _ => Ok(from_first),
            },
            Err(first_error) => second.await.map_err(|second_error| more_informative(first_error, second_error)),
        },
        result = &mut second => match result {
            Ok(negotiated) => Ok(negotiated),
            Err(second_error) => first.await.map_err(|first_error| more_informative(first_error, second_error)),
        },
    }
}

fn would_fail_any_request(error: &RequestError) -> bool {
    matches!(error, RequestError::NotSent(_) | RequestError::SignInRequired { .. } | RequestError::ConnectionRetired)
}

/// The error to report when both requests have failed.
fn more_informative(first: RequestError, second: RequestError) -> RequestError {
    if says_little(&second) && !says_little(&first) { first } else { second }
}

/// That a server lacks one of the two methods says less than why the other failed.
fn says_little(error: &RequestError) -> bool {
    matches!(error, RequestError::ConnectionRetired | RequestError::BadAnswer(_)) || error.is_no_such_method()
}

/// Reads the result of either `initialize` or `server/discover`.
fn read_negotiated(revision: Revision, result: &JsonObject) -> Negotiated {
    let info = result.get("serverInfo").unwrap_or(&field(result, "_meta")[meta::SERVER_INFO]);
    let version = info["version"].as_str().unwrap_or_default();
    Negotiated {
        revision,
        server_capabilities: fields(field(result, "capabilities").clone()),
        server_name: info["name"].as_str().map(|name| format!("{name} {version}")),
    }
}
