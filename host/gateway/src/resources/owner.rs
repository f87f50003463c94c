//! One source's lists of resources, templates and prompts, as one caller sees them.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::timeout;
use toolcrib_core::json::text;
use toolcrib_core::{Caller, JsonObject, ListKind, Pattern, ResourcesAndPrompts};

use crate::catalog::{AddedSource, Catalog};

/// How long a list is waited for the first time.
const FIRST_WAIT: Duration = Duration::from_secs(10);
/// How long a fresher list is waited for, when there is one already.
const FRESH_WAIT: Duration = Duration::from_secs(2);
/// How long a list that should be at hand is waited for.
const BRIEF_WAIT: Duration = Duration::from_millis(250);

/// How hard to try for a list. Each does all that the one before it does.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Freshness {
    /// Take the list that is at hand.
    Cached,
    /// Wait for a list that has never been waited for.
    Loaded,
    /// Ask a source that is running for its list again.
    Fresh,
    /// Also send `list_changed` if the answer comes too late, since a client is about to see the old list.
    FreshOrAnnounced,
}

pub(super) type Items = Arc<[JsonObject]>;

/// A source that can have resources and prompts, and the caller who is looking at them.
#[derive(Clone)]
pub(super) struct Owner {
    pub source: Arc<AddedSource>,
    pub caller: Caller,
    pub catalog: Catalog,
}

impl Owner {
    pub fn backend(&self) -> &dyn ResourcesAndPrompts {
        self.source.backend.resources_and_prompts().expect("only a source that can have them is made an owner")
    }

    /// Whether the source's `include` and `exclude` let an item of a list through. One with no name goes by its URI.
    pub fn admits(&self, item: &JsonObject, kind: ListKind) -> bool {
        let name = item.get("name").and_then(Value::as_str).unwrap_or_else(|| text(item, kind.key()));
        self.source.options.admits_resource_or_prompt(name)
    }

    /// Whether one of the source's tools has lately given `uri` to the caller.
    pub fn has_linked(&self, uri: &str) -> bool {
        self.backend().has_linked(uri, &self.caller)
    }

    /// What clients see before a URI of this source that an earlier source has too.
    pub fn uri_prefix(&self) -> String {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
        format!("toolcrib://{}/", utf8_percent_encode(&self.source.id.name, ESCAPED))
    }

    /// The source's list. A source that is down has no items, and one that is slow has those that it had.
    pub async fn items(&self, kind: ListKind, freshness: Freshness) -> Items {
        self.catalog.start(|source| source.id == self.source.id);
        let mut cached = None;
        if freshness >= Freshness::Loaded {
            let first_wait = async { cached = self.read(kind, None, FIRST_WAIT, freshness).await };
            self.source.first_listing_waits[kind as usize].get_or_init(|| first_wait).await;
        }
        if cached.is_none() {
            cached = self.read(kind, None, BRIEF_WAIT, freshness).await;
        }
        let Some(cached) = cached else {
            return Items::default();
        };
        if freshness < Freshness::Fresh {
            return cached;
        }
        self.read(kind, Some(cached.clone()), FRESH_WAIT, freshness).await.unwrap_or(cached)
    }

    /// Asks the backend for its list, which has to be read afresh if `cached` is given. This runs in a task of its own,
    /// so that a list which takes longer than `wait` is there the next time.
    async fn read(&self, kind: ListKind, cached: Option<Items>, wait: Duration, freshness: Freshness) -> Option<Items> {
        let owner = self.clone();
        let (sender, receiver) = oneshot::channel();
        tokio::spawn(async move {
            let afresh = cached.is_some();
            let items = match owner.backend().list(kind, afresh, &owner.caller).await {
                Ok(items) => items,
                Err(error) => return tracing::info!("{error}"),
            };
            if let Err(late_items) = sender.send(items)
                && freshness == Freshness::FreshOrAnnounced
                && late_items != cached.unwrap_or_default()
            {
                owner.catalog.notifier().announce(kind);
            }
        });
        timeout(wait, receiver).await.ok()?.ok()
    }

    /// Whether the source's filters let its resource or template `uri` through.
    ///
    /// Filters go by names, and only a list gives a URI one. So a source that has filters serves no URI that it has
    /// neither listed nor linked to, which might be another spelling of one that is left out.
    pub async fn serves(&self, uri: &str) -> bool {
        if !self.source.options.filters_resources_and_prompts() {
            return true;
        }
        for freshness in [Freshness::Loaded, Freshness::Fresh] {
            let resources = self.items(ListKind::Resources, freshness).await;
            if let Some(resource) = resources.iter().find(|resource| text(resource, "uri") == uri) {
                return self.admits(resource, ListKind::Resources);
            }
            let templates = self.items(ListKind::Templates, freshness).await;
            let fitting: Vec<_> = templates.iter().filter(|template| template_fits(template, uri)).collect();
            if !fitting.is_empty() {
                return fitting.iter().all(|template| self.admits(template, ListKind::Templates));
            }
        }
        self.has_linked(uri)
    }
}

/// Whether `uri` could be an expansion of `template`. Each `{expression}` stands for anything; the owner checks the rest.
pub(super) fn template_fits(template: &JsonObject, uri: &str) -> bool {
    let mut literals = Vec::new();
    for part in text(template, "uriTemplate").split('{') {
        match part.split_once('}') {
            Some((_expression, literal)) => literals.push(literal),
            None => literals.push(part),
        }
    }
    Pattern::new(&literals.join("*")).matches(uri)
}
