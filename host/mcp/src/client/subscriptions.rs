//! The resources of one server that clients have subscribed to.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OnceCell, broadcast};
use tokio_util::sync::DropGuard;
use toolcrib_core::{Result, ToolError};

/// The most resources of one server that can be subscribed to.
const MAX_RESOURCES: usize = 4096;
/// The most bytes in the URI of a subscription.
const MAX_URI_BYTES: usize = 4096;
/// How many updates of one resource may wait for a subscriber.
const MAX_WAITING_UPDATES: usize = 16;

/// However many clients subscribe to a resource, the server has one subscription.
#[derive(Default)]
pub(super) struct Subscriptions {
    by_uri: Mutex<HashMap<String, Weak<SharedSubscription>>>,
}

/// The subscription to one resource, which lasts as long as any subscriber holds it.
pub(super) struct SharedSubscription {
    /// Carries the URI of what has been updated.
    pub updates: broadcast::Sender<String>,
    /// Set once the server has agreed to the subscription.
    pub unsubscribe_on_drop: OnceCell<DropGuard>,
}

impl Subscriptions {
    pub fn has_any(&self) -> bool {
        self.by_uri.lock().values().any(has_subscribers)
    }

    pub fn contains(&self, uri: &str) -> bool {
        self.by_uri.lock().get(uri).is_some_and(has_subscribers)
    }

    pub fn get_or_add(&self, uri: &str) -> Result<Arc<SharedSubscription>> {
        if uri.len() > MAX_URI_BYTES {
            return Err(ToolError::limit("uri", format!("a URI that is followed may have only {MAX_URI_BYTES} bytes")));
        }
        let mut by_uri = self.by_uri.lock();
        by_uri.retain(|_, subscription| has_subscribers(subscription));
        if let Some(subscription) = by_uri.get(uri).and_then(Weak::upgrade) {
            return Ok(subscription);
        }
        if by_uri.len() >= MAX_RESOURCES {
            let message = format!("only {MAX_RESOURCES} resources of one server can be followed");
            return Err(ToolError::limit("subscriptions", message));
        }
        let subscription = Arc::new(SharedSubscription {
            updates: broadcast::Sender::new(MAX_WAITING_UPDATES),
            unsubscribe_on_drop: OnceCell::new(),
        });
        by_uri.insert(uri.into(), Arc::downgrade(&subscription));
        Ok(subscription)
    }

    /// Tells the subscribers of `updated_uri`, and of every resource that it is a part of.
    pub fn publish_update(&self, updated_uri: &str) {
        let by_uri = self.by_uri.lock();
        for (subscribed_uri, subscription) in by_uri.iter() {
            if is_within(updated_uri, subscribed_uri)
                && let Some(subscription) = subscription.upgrade()
            {
                let _ = subscription.updates.send(updated_uri.into());
            }
        }
    }
}

fn has_subscribers(subscription: &Weak<SharedSubscription>) -> bool {
    subscription.strong_count() > 0
}

/// Whether `uri` is `parent` itself, or a path, fragment or query under it.
fn is_within(uri: &str, parent: &str) -> bool {
    let Some(rest) = uri.strip_prefix(parent) else { return false };
    rest.is_empty() || parent.ends_with('/') || rest.starts_with(['/', '#', '?'])
}
