//! The resources and prompts of all sources as one library, and the way from each to its owner.
//!
//! A resource keeps its URI, since tools hand URIs out. Where two sources have the same one, the
//! second's is `toolcrib://<source>/<URI>`.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::timeout;
use toolcrib_core::json::text;
use toolcrib_core::text::clip;
use toolcrib_core::{
    CallContext, Caller, Inquiry, JsonObject, ListKind, Pattern, Refusal, ResourcesAndPrompts, Subject, Subscription,
    ToolError,
};

use crate::catalog::OpenSource;
use crate::names::{self, Candidate};
use crate::{Gateway, SourceState, SourceStatus};

/// How long a list is waited for: the first time, when we have one and want a fresher, and otherwise.
const FIRST_WAIT: Duration = Duration::from_secs(10);
const FRESH_WAIT: Duration = Duration::from_secs(2);
const BRIEF_WAIT: Duration = Duration::from_millis(250);

/// How hard to try for a list, from least to most.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Effort {
    /// Take what is at hand.
    Known,
    /// Wait for one that has never been waited for.
    Patient,
    /// Ask a source that is running again.
    Fresh,
    /// The same for a list that a client is about to see, and has to be told of if it comes too late.
    Shown,
}

type Items = Arc<[JsonObject]>;

/// A source that has a library, and the caller who is looking at it.
#[derive(Clone)]
struct Owner(Arc<OpenSource>, Caller);

/// An item, and the name or URI under which clients know it.
struct Entry<'a> {
    owner: &'a Owner,
    item: &'a JsonObject,
    shown: String,
}

impl Owner {
    fn resources_and_prompts(&self) -> &dyn ResourcesAndPrompts {
        self.0.backend.resources_and_prompts().expect("an owner is chosen for having one")
    }

    /// Whether the source's `include` and `exclude` let an item of a list through. One with no name goes by its URI.
    fn admits(&self, item: &JsonObject, kind: ListKind) -> bool {
        let name = item.get("name").and_then(Value::as_str).unwrap_or_else(|| text(item, kind.key()));
        self.0.options.admits_library_item(name)
    }

    fn has_linked(&self, uri: &str) -> bool {
        self.resources_and_prompts().has_linked(uri, &self.1)
    }

    fn alias(&self) -> String {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
        format!("toolcrib://{}/", utf8_percent_encode(&self.0.id.name, ESCAPED))
    }
}

impl Gateway {
    /// A source is out of a caller's scope when all its tools are. One without tools goes by its namespace.
    async fn owners(&self, context: &CallContext) -> Vec<Owner> {
        let scope = context.scope();
        let snapshot = if scope.is_everything() { self.catalog.snapshot() } else { self.listing(context).await };
        let is_visible = |(source, status): &(&Arc<OpenSource>, &SourceStatus)| match status.tools {
            _ if source.backend.resources_and_prompts().is_none() => false,
            0 => scope.reaches(&status.namespace) && (scope.is_everything() || status.state == SourceState::Ready),
            _ => scope.is_everything() || snapshot.tools(scope, |id| *id == source.id).next().is_some(),
        };
        snapshot
            .open
            .iter()
            .zip(&snapshot.sources)
            .filter(is_visible)
            .map(|(source, _)| Owner(source.clone(), context.caller().clone()))
            .collect()
    }

    /// A source that is down has none, and one that is slow has those that it had.
    async fn items_of(&self, owner: &Owner, kind: ListKind, effort: Effort) -> Items {
        self.catalog.start(|source| source.id == owner.0.id);
        let (mut known, read) = (None, |known, wait| self.read(owner, kind, known, wait, effort == Effort::Shown));
        if effort >= Effort::Patient {
            let wait = async { known = read(None, FIRST_WAIT).await };
            owner.0.first_waits[kind as usize].get_or_init(|| wait).await;
        }
        match if known.is_some() { known } else { read(None, BRIEF_WAIT).await } {
            Some(known) if effort >= Effort::Fresh => read(Some(known.clone()), FRESH_WAIT).await.unwrap_or(known),
            known => known.unwrap_or_default(),
        }
    }

    /// Reads afresh if there is a `known` list. In a task, so that one which comes too late is there next time.
    async fn read(
        &self,
        owner: &Owner,
        kind: ListKind,
        known: Option<Items>,
        wait: Duration,
        is_shown: bool,
    ) -> Option<Items> {
        let (owner, catalog, (sender, answer)) = (owner.clone(), self.catalog.clone(), oneshot::channel());
        tokio::spawn(async move {
            match owner
                .resources_and_prompts()
                .list(kind, known.is_some(), &owner.1)
                .await
                .map(|items| sender.send(items))
            {
                Ok(Err(late)) if is_shown && late != known.unwrap_or_default() => catalog.news().announce(kind),
                Ok(_) => {}
                Err(why) => tracing::info!("{why}"),
            }
        });
        timeout(wait, answer).await.ok()?.ok()
    }

    async fn shelves(&self, owners: Vec<Owner>, kind: ListKind, effort: Effort) -> Vec<(Owner, Items)> {
        let items = join_all(owners.iter().map(|owner| self.items_of(owner, kind, effort))).await;
        owners.into_iter().zip(items).collect()
    }

    /// Every resource, template or prompt, by source and then in that source's order.
    pub(crate) async fn library_items(&self, kind: ListKind, afresh: bool, context: &CallContext) -> Vec<JsonObject> {
        let shelves =
            self.shelves(self.owners(context).await, kind, if afresh { Effort::Shown } else { Effort::Known }).await;
        let show = |Entry { item, shown, .. }| {
            let mut item = item.clone();
            item.retain(|_, value| !value.is_null());
            // Some servers leave it out, and strict clients then refuse the whole list.
            item.entry("name").or_insert_with(|| shown.clone().into());
            item.insert(kind.key().into(), shown.into());
            item
        };
        entries(&shelves, kind).into_iter().map(show).collect()
    }

    pub(crate) async fn inquire_library(
        &self,
        mut inquiry: Inquiry,
        context: &CallContext,
    ) -> Result<JsonObject, Refusal> {
        let (owner, alias);
        (owner, inquiry.subject, alias) = match &inquiry.subject {
            Subject::Prompt(name) => {
                self.prompt(name, context).await.map(|(owner, own)| (owner, Subject::Prompt(own), String::new()))?
            }
            Subject::Resource(uri) => {
                self.resource(uri, context).await.map(|(owner, own, alias)| (owner, Subject::Resource(own), alias))?
            }
        };
        context.bound(owner.0.backend.prepare(context.cancellation())).await?;
        let context = context.clone().with_timeout(owner.0.options.timeout.unwrap_or(self.limits.timeout));
        let mut result = owner.resources_and_prompts().inquire(inquiry, &context).await?;
        for content in result.get_mut("contents").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(Value::String(uri)) = content.get_mut("uri") {
                uri.insert_str(0, &alias);
            }
        }
        Ok(result)
    }

    pub(crate) async fn follow_resource(&self, uri: &str, context: &CallContext) -> Result<Subscription, Refusal> {
        let (owner, own, alias) = self.resource(uri, context).await?;
        let updates =
            context.cancellation().run_until_cancelled(owner.resources_and_prompts().subscribe(&own, &owner.1)).await;
        Ok(updates.ok_or_else(ToolError::cancelled)??.map(move |uri| format!("{alias}{uri}")).boxed())
    }

    /// The owner of a prompt, and its own name for it.
    async fn prompt(&self, name: &str, context: &CallContext) -> Result<(Owner, String), Refusal> {
        let mut owners = self.owners(context).await;
        owners.retain(|Owner(it, _)| names::could_be_from(name, &it.options.namespace, it.options.prefix));
        for effort in [Effort::Known, Effort::Patient, Effort::Fresh] {
            // A name that says whose it is waits for that source as a call would, and learns why it is down.
            if let [Owner(only, _)] = &owners[..]
                && only.options.prefix
                && effort == Effort::Patient
            {
                only.backend.prepare(context.cancellation()).await?;
            }
            let shelves = self.shelves(owners.clone(), ListKind::Prompts, effort).await;
            if let Some(entry) = entries(&shelves, ListKind::Prompts).into_iter().find(|entry| entry.shown == name) {
                return Ok((entry.owner.clone(), text(entry.item, "name").into()));
            }
        }
        Err(Refusal::BadRequest(format!(
            "there is no prompt `{}`; prompts/list has those that there are",
            clip(name, 200)
        )))
    }

    /// Whether the filters of `owner` let its resource or template `uri` through.
    ///
    /// Filters go by names, and only a list gives a URI one. So a source that has filters serves no URI that it has
    /// neither listed nor linked to, which might be another spelling of one that is left out.
    async fn serves(&self, owner: &Owner, uri: &str) -> bool {
        if !owner.0.options.filters_library() {
            return true;
        }
        for effort in [Effort::Patient, Effort::Fresh] {
            let resources = self.items_of(owner, ListKind::Resources, effort).await;
            if let Some(resource) = resources.iter().find(|resource| text(resource, "uri") == uri) {
                return owner.admits(resource, ListKind::Resources);
            }
            let templates = self.items_of(owner, ListKind::Templates, effort).await;
            let mut fitting =
                templates.iter().filter(|item| pattern(text(item, "uriTemplate")).matches(uri)).peekable();
            if fitting.peek().is_some() {
                return fitting.all(|template| owner.admits(template, ListKind::Templates));
            }
        }
        owner.has_linked(uri)
    }

    /// The owner of a resource or template that is served, its own URI for it, and what clients put before that.
    async fn resource(&self, uri: &str, context: &CallContext) -> Result<(Owner, String, String), Refusal> {
        let mut owners = self.owners(context).await;
        loop {
            let (owner, own, alias) = self.find_owner(uri, &owners).await?;
            if self.serves(&owner, &own).await {
                return Ok((owner, own, alias));
            }
            // Another source may have a resource with the same URI.
            owners.retain(|other| other.0.id != owner.0.id);
        }
    }

    /// Which of `owners` has `uri`, whatever its filters say.
    ///
    /// A URI is never tried on one source after another: it may say something that only its owner should know.
    async fn find_owner(&self, uri: &str, owners: &[Owner]) -> Result<(Owner, String, String), Refusal> {
        if let Some((owner, own)) = owners.iter().find_map(|owner| Some((owner, uri.strip_prefix(&owner.alias())?))) {
            return Ok((owner.clone(), own.into(), owner.alias()));
        }
        for effort in [Effort::Known, Effort::Patient, Effort::Fresh] {
            let list = |kind| self.shelves(owners.to_vec(), kind, effort);
            let (resources, templates) = tokio::join!(list(ListKind::Resources), list(ListKind::Templates));
            let having = |shelves: &[(Owner, Items)], fits: &dyn Fn(&JsonObject) -> bool| {
                shelves.iter().find(|(_, items)| items.iter().any(fits)).map(|(owner, _)| owner.clone())
            };
            let stocked = resources.iter().zip(&templates).filter(|(some, others)| some.1.len() + others.1.len() > 0);
            let only = <[_; 1]>::try_from(stocked.map(|(shelf, _)| shelf.0.clone()).collect::<Vec<_>>()).ok();
            let fits = |item: &JsonObject| pattern(text(item, "uriTemplate")).matches(uri);
            let fitting: Vec<_> =
                templates.iter().filter(|(_, items)| items.iter().any(fits)).map(|it| it.0.clone()).collect();
            // A link settles only what no list does, or one server could take over another's resource.
            let has_linked = |owner: &&Owner| owner.has_linked(uri);
            let owner = having(&resources, &|item| text(item, "uri") == uri)
                .or_else(|| having(&templates, &|item| text(item, "uriTemplate") == uri))
                .or_else(|| fitting.iter().find(has_linked).or(fitting.first()).cloned())
                .or_else(|| owners.iter().find(has_linked).cloned())
                .or_else(|| only.filter(|_| effort == Effort::Fresh).map(|[owner]| owner));
            if let Some(owner) = owner {
                return Ok((owner, uri.into(), String::new()));
            }
        }
        Err(Refusal::NoSuchResource(uri.into()))
    }
}

fn entries(shelves: &[(Owner, Items)], kind: ListKind) -> Vec<Entry<'_>> {
    let all =
        shelves.iter().flat_map(|(owner, items)| items.iter().map(move |item| (owner, item, text(item, kind.key()))));
    let all = all.filter(|(owner, item, _)| owner.admits(item, kind));
    let mut seen = HashSet::new();
    if kind != ListKind::Prompts {
        let shown = |owner: &Owner, uri: &str, is_first| if is_first { uri.into() } else { owner.alias() + uri };
        return all
            .map(|(owner, item, uri)| Entry { owner, item, shown: shown(owner, uri, seen.insert(uri)) })
            .collect();
    }
    // As with a tool, one ID from several sources is one prompt.
    let mut ids = HashSet::new();
    let all: Vec<_> = all.filter(|(owner, _, name)| ids.insert((&owner.0.options.namespace, *name))).collect();
    let candidates = all.iter().map(|(Owner(it, _), _, name)| Candidate {
        namespace: &it.options.namespace,
        name,
        prefix: it.options.prefix,
    });
    let names = names::assign(&candidates.collect::<Vec<_>>());
    all.into_iter().zip(names).map(|((owner, item, _), shown)| Entry { owner, item, shown }).collect()
}

/// A URI template, with each expression standing for anything. Its owner checks the rest.
fn pattern(template: &str) -> Pattern {
    let literals: Vec<_> =
        template.split('{').map(|part| part.split_once('}').map_or(part, |(_, after)| after)).collect();
    Pattern::new(&literals.join("*"))
}
