//! Finding out which revision a server speaks.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use toolcrib_core::JsonObject;
use toolcrib_core::json::{field, fields, text};

use super::connection::{Connection, Request, Terms, all_capabilities, client_info};
use super::fault::Fault;
use crate::Revision;
use crate::wire::{RpcError, encode, meta};

/// How long `server/discover` may go unanswered, once it has been read, before `initialize` is tried beside it.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long the later of the two is waited for once the earlier has succeeded.
const SECOND_WAIT: Duration = Duration::from_secs(5);

impl Connection {
    /// Settles the terms. With `probes` the newest revision is tried first, and otherwise `initialize`.
    pub async fn shake_hands(&self, probes: bool) -> Result<(), Fault> {
        let options = &self.inbox.options;
        let initialize = self.initialize(options.revision.unwrap_or(Revision::NEWEST_WITH_HANDSHAKE));
        let terms = match options.revision {
            Some(revision) if revision.is_stateless() => self.discover().await?,
            Some(_) => initialize.await?,
            None if probes => tokio::select! {
                terms = either(self.discover(), self.after_reading(PATIENCE), initialize) => terms?,
                never = self.fail_if_choked() => match never {},
            },
            None => either(initialize, sleep(options.startup_timeout / 2), self.discover()).await?,
        };
        let revision = self.terms.get_or_init(|| terms).revision;
        if !revision.is_stateless() {
            // Some servers answer it with an error, and work all the same.
            let _ = self.post(encode::notification("notifications/initialized", &json!({}))).await;
            self.link.listen(revision).await;
        }
        Ok(())
    }

    async fn after_reading(&self, wait: Duration) {
        self.link.until_reading().await;
        sleep(wait).await;
    }

    /// Late, since a wrapper such as `docker run` reads at once, however long its server takes.
    async fn fail_if_choked(&self) -> Infallible {
        self.after_reading((self.inbox.options.startup_timeout * 2 / 3).max(2 * PATIENCE)).await;
        if !self.link.has_streams() && !self.inbox.has_answered() {
            tracing::warn!(
                "{} answers nothing, and is started again with an older greeting; if that helps, set `protocol_version`",
                self.inbox.options
            );
            self.inbox.fail("did not answer the handshake".into());
        }
        std::future::pending().await
    }

    async fn initialize(&self, wanted: Revision) -> Result<Terms, Fault> {
        let params =
            json!({"protocolVersion": wanted, "capabilities": all_capabilities(), "clientInfo": client_info()});
        let result = self.request(&Request::new("initialize", params)).await?;
        // A server that names no revision that we know most likely works like the last one before it.
        let named = text(&result, "protocolVersion");
        let revision = Revision::ALL.into_iter().find(|known| !known.is_stateless() && known.as_str() <= named);
        Ok(terms(revision.unwrap_or(Revision::V2024_11_05), &result))
    }

    async fn discover(&self) -> Result<Terms, Fault> {
        let revision = Revision::NEWEST;
        let lists_it = |revisions: &Value| revisions.as_array().is_some_and(|all| all.contains(&json!(revision)));
        let request = Request { revision: Some(revision), ..Request::new("server/discover", json!({})) };
        let mut answer = self.request(&request).await;
        if let Err(Some(RpcError { code: RpcError::UNSUPPORTED_REVISION, data: Some(data), .. })) =
            answer.as_ref().map_err(Fault::rpc)
            && lists_it(&data["supported"])
        {
            answer = self.request(&request).await;
        }
        match answer? {
            result if lists_it(field(&result, "supportedVersions")) => Ok(terms(revision, &result)),
            _ => Err(Fault::Unusable(format!("does not say that it speaks {revision}"))),
        }
    }
}

/// Tries `first`, and `second` too once `first` has been turned down or `patience` has run out.
async fn either<T>(
    first: impl Future<Output = Result<T, Fault>>,
    patience: impl Future,
    second: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let (mut first, mut second) = (pin!(first), pin!(second));
    let early = tokio::select! {
        result = &mut first => Some(result),
        _ = patience => None,
    };
    let faults = match early {
        Some(Ok(terms)) => return Ok(terms),
        Some(Err(fault @ (Fault::Unsent(_) | Fault::SignIn { .. } | Fault::Retired))) => return Err(fault),
        Some(Err(fault)) => second.await.map_err(|other| [fault, other]),
        None => tokio::select! {
            biased;
            result = &mut first => match result {
                Err(fault) => second.await.map_err(|other| [fault, other]),
                // A server that speaks both and was only slow goes by what it was asked last.
                Ok(terms) => Ok(timeout(SECOND_WAIT, second).await.ok().and_then(Result::ok).unwrap_or(terms)),
            },
            result = &mut second => match result {
                Err(other) => first.await.map_err(|fault| [fault, other]),
                Ok(terms) => Ok(terms),
            },
        },
    };
    // That a server lacks the one method says less than why the other failed.
    let says_little = |fault: &Fault| {
        matches!(fault, Fault::Retired | Fault::Unusable(_))
            || fault.rpc().is_some_and(|error| error.code == RpcError::NO_SUCH_METHOD)
    };
    faults.map_err(|[first, second]| if says_little(&second) && !says_little(&first) { first } else { second })
}

fn terms(revision: Revision, result: &JsonObject) -> Terms {
    let info = result.get("serverInfo").unwrap_or(&field(result, "_meta")[meta::SERVER_INFO]);
    let server = info["name"].as_str().map(|name| format!("{name} {}", info["version"].as_str().unwrap_or_default()));
    Terms { revision, capabilities: fields(field(result, "capabilities").clone()), server }
}
