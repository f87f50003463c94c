//! Hearing of changes to a server's lists and resources.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::StreamExt;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{OnceCell, broadcast};
use tokio::time::{sleep, timeout};
use tokio_util::sync::DropGuard;
use toolcrib_core::json::text;
use toolcrib_core::{CancellationToken, JsonObject, ListKind, Notice, Result, Subscription, ToolError, received};

use super::connection::{Connection, Request};
use super::fault::Fault;
use super::supervisor::Upstream;
use crate::wire::LISTS;

/// How long a server has to acknowledge a subscription before things go on without.
const ACKNOWLEDGE_WAIT: Duration = Duration::from_secs(1);
/// How long it has to answer `resources/subscribe`.
const SUBSCRIBE_LIMIT: Duration = Duration::from_secs(10);
/// The wait before listening again grows from the one to the other.
const RETRY: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(30));
/// The most resources of one server that are followed, and the most bytes in the URI of one.
const MAX_FOLLOWED: usize = 4096;
const MAX_URI: usize = 4096;

/// By URI. However many clients follow a resource, the server has one subscription.
#[derive(Default)]
pub(super) struct Subscriptions(Mutex<HashMap<String, Weak<Followed>>>);

struct Followed {
    updates: broadcast::Sender<String>,
    /// Set once the server has agreed. Dropping it unsubscribes.
    interest: OnceCell<DropGuard>,
}

impl Subscriptions {
    pub fn any(&self) -> bool {
        self.0.lock().values().any(|followed| followed.strong_count() > 0)
    }

    fn updated(&self, uri: &str) {
        let is_within = |whole: &str| {
            uri.strip_prefix(whole)
                .is_some_and(|rest| rest.is_empty() || whole.ends_with('/') || rest.starts_with(['/', '#', '?']))
        };
        for followed in self.0.lock().iter().filter(|(whole, _)| is_within(whole)).filter_map(|(_, it)| it.upgrade()) {
            let _ = followed.updates.send(uri.into());
        }
    }

    fn follow(&self, uri: &str) -> Result<Arc<Followed>> {
        if uri.len() > MAX_URI {
            return Err(ToolError::limit("uri", format!("a URI that is followed may have only {MAX_URI} bytes")));
        }
        let mut all = self.0.lock();
        all.retain(|_, followed| followed.strong_count() > 0);
        if let Some(followed) = all.get(uri).and_then(Weak::upgrade) {
            return Ok(followed);
        }
        if all.len() >= MAX_FOLLOWED {
            return Err(ToolError::limit(
                "subscriptions",
                format!("only {MAX_FOLLOWED} resources of one server can be followed"),
            ));
        }
        let followed = Arc::new(Followed { updates: broadcast::Sender::new(16), interest: OnceCell::new() });
        all.insert(uri.into(), Arc::downgrade(&followed));
        Ok(followed)
    }

    fn has(&self, uri: &str) -> bool {
        self.0.lock().get(uri).is_some_and(|followed| followed.strong_count() > 0)
    }
}

impl Upstream {
    /// A notification that belongs to no call.
    pub fn hear(&self, method: &str, params: &JsonObject) {
        match (method, LISTS.iter().find(|list| list.changed == method).map(|list| list.kind)) {
            (_, Some(ListKind::Tools)) => self.lists.doubt_tools(),
            (_, Some(kind)) => drop(self.notices.send(Notice::Changed(kind))),
            ("notifications/resources/updated", _) => self.subscriptions.updated(text(params, "uri")),
            ("notifications/message", _) => {
                tracing::debug!("{} logs: {}", self.options, self.options.quote(&json!(params).to_string()));
                let _ = self.notices.send(Notice::Log(params.clone()));
            }
            _ => {}
        }
    }

    /// Without a session, a server says that its lists have changed only if it is asked to.
    pub async fn follow_lists(self: &Arc<Self>, connection: &Arc<Connection>) {
        let announced = LISTS.iter().filter(|list| connection.offers(list.capability)["listChanged"] == true);
        let filter: JsonObject = announced.map(|list| (list.filter.into(), true.into())).collect();
        if connection.is_stateless() && !filter.is_empty() {
            self.listen(connection, filter.into(), CancellationToken::new()).await;
        }
    }

    pub async fn subscribe(self: &Arc<Self>, uri: &str) -> Result<Subscription> {
        let followed = self.subscriptions.follow(uri)?;
        let updates = received(followed.updates.subscribe());
        let begin = async || -> Result<_> {
            let (stop, era) = (CancellationToken::new(), self.era());
            let interest = stop.clone().drop_guard();
            let connection = self.enrol(uri, &stop).await?;
            tokio::spawn(era.run_until_cancelled_owned(self.clone().stay_enrolled(uri.to_owned(), connection, stop)));
            Ok(interest)
        };
        followed.interest.get_or_try_init(begin).await?;
        Ok(updates
            .inspect(move |_| {
                let _held_by_the_stream = &followed;
            })
            .boxed())
    }

    async fn enrol(self: &Arc<Self>, uri: &str, stop: &CancellationToken) -> Result<Arc<Connection>> {
        let connection = self.connection().await?;
        if connection.is_stateless() {
            self.listen(&connection, json!({"resourceSubscriptions": [uri]}), stop.clone()).await;
        } else {
            let answer =
                timeout(SUBSCRIBE_LIMIT, connection.request(&Request::new("resources/subscribe", json!({"uri": uri}))))
                    .await;
            let answer = answer.unwrap_or_else(|_| Err(Fault::Lost("did not answer resources/subscribe".into())));
            answer.map_err(|fault| fault.into_error(&self.options))?;
        }
        Ok(connection)
    }

    async fn stay_enrolled(self: Arc<Self>, uri: String, mut connection: Arc<Connection>, stop: CancellationToken) {
        while stop.run_until_cancelled(connection.inbox.retired.cancelled()).await.is_some() {
            match self.enrol(&uri, &stop).await {
                Ok(next) => connection = next,
                Err(_) => sleep(RETRY.0).await,
            }
        }
        if !connection.is_stateless() && !self.subscriptions.has(&uri) {
            let _ = timeout(
                SUBSCRIBE_LIMIT,
                connection.request(&Request::new("resources/unsubscribe", json!({"uri": uri}))),
            )
            .await;
        }
    }

    /// Keeps a `subscriptions/listen` open until `stop` or the connection's end. Returns once it has begun.
    async fn listen(self: &Arc<Self>, connection: &Arc<Connection>, filter: Value, stop: CancellationToken) {
        let (upstream, own, begun) = (self.clone(), connection.clone(), CancellationToken::new());
        let request = Request {
            acknowledged: Some(begun.clone()),
            ..Request::new("subscriptions/listen", json!({"notifications": filter}))
        };
        let listening = async move {
            let mut wait = RETRY.0;
            loop {
                let answer = own.request(&request).await;
                request.acknowledged.iter().for_each(CancellationToken::cancel);
                if answer.is_err_and(|fault| fault.rpc().is_some()) {
                    return;
                }
                sleep(wait).await;
                wait = RETRY.1.min(wait * 2);
                // A change may have gone unheard.
                upstream.lists.doubt_tools();
            }
        };
        tokio::spawn(
            connection.inbox.retired.clone().run_until_cancelled_owned(stop.run_until_cancelled_owned(listening)),
        );
        let _ = timeout(ACKNOWLEDGE_WAIT, begun.cancelled()).await;
    }
}
