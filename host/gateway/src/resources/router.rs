//! Takes a request about a resource or a prompt to the source that owns it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::Value;
use toolcrib_core::json::text;
use toolcrib_core::text::clip;
use toolcrib_core::{CallContext, Inquiry, JsonObject, ListKind, Refusal, Scope, Subject, Subscription, ToolError};

use super::lists::{self, SourceList};
use super::owner::{Freshness, Owner, template_fits};
use crate::catalog::{Snapshot, SourceState, SourceStatus};
use crate::catalog_reader::CatalogReader;
use crate::names;

pub(crate) struct ResourceRouter {
    reader: Arc<CatalogReader>,
    /// The time limit of a request to a source that sets none.
    default_timeout: Duration,
}

/// Where a resource is.
struct Location {
    owner: Owner,
    /// The URI by which its owner knows it.
    uri: String,
    /// What the client has before that URI. It is empty unless two sources have the same URI.
    uri_prefix: String,
}

impl ResourceRouter {
    pub fn new(reader: Arc<CatalogReader>, default_timeout: Duration) -> Self {
        Self { reader, default_timeout }
    }

    /// Every resource, template or prompt. For the first page, which has no `cursor`, the sources are asked again.
    pub async fn list(&self, kind: ListKind, cursor: Option<&str>, context: &CallContext) -> Vec<JsonObject> {
        let freshness = if cursor.is_none() { Freshness::FreshOrAnnounced } else { Freshness::Cached };
        let owners = self.owners(context).await;
        let lists = lists::read_all(&owners, kind, freshness).await;
        let mut items = Vec::new();
        for entry in lists::join(&lists, kind) {
            let mut item = entry.item.clone();
            item.retain(|_, value| !value.is_null());
            // Some servers leave the name out, and strict clients then refuse the whole list.
            item.entry("name").or_insert_with(|| entry.public_name.clone().into());
            item.insert(kind.key().into(), entry.public_name.into());
            items.push(item);
        }
        items
    }

    /// Reads a resource, gets a prompt or completes an argument.
    pub async fn forward(&self, mut inquiry: Inquiry, context: &CallContext) -> Result<JsonObject, Refusal> {
        let mut uri_prefix = String::new();
        let owner = match &inquiry.subject {
            Subject::Prompt(public_name) => {
                let (owner, name) = self.locate_prompt(public_name, context).await?;
                inquiry.subject = Subject::Prompt(name);
                owner
            }
            Subject::Resource(public_uri) => {
                let location = self.locate_resource(public_uri, context).await?;
                inquiry.subject = Subject::Resource(location.uri);
                uri_prefix = location.uri_prefix;
                location.owner
            }
        };
        context.bound(owner.source.backend.prepare(context.cancellation())).await?;
        let context = context.clone().with_timeout(owner.source.options.timeout.unwrap_or(self.default_timeout));
        let mut result = owner.backend().inquire(inquiry, &context).await?;
        if let Some(Value::Array(contents)) = result.get_mut("contents") {
            for content in contents {
                if let Some(Value::String(uri)) = content.get_mut("uri") {
                    uri.insert_str(0, &uri_prefix);
                }
            }
        }
        Ok(result)
    }

    pub async fn subscribe(&self, public_uri: &str, context: &CallContext) -> Result<Subscription, Refusal> {
        let Location { owner, uri, uri_prefix } = self.locate_resource(public_uri, context).await?;
        let subscribe = owner.backend().subscribe(&uri, &owner.caller);
        let Some(subscription) = context.cancellation().run_until_cancelled(subscribe).await else {
            return Err(ToolError::cancelled().into());
        };
        Ok(subscription?.map(move |changed_uri| format!("{uri_prefix}{changed_uri}")).boxed())
    }

    /// The sources that can have resources and prompts, and that the caller may see.
    async fn owners(&self, context: &CallContext) -> Vec<Owner> {
        let scope = context.scope();
        let catalog = &self.reader.catalog;
        // What a confined caller may see depends on the sources' tools, so those have to be listed first.
        let snapshot = if scope.is_everything() { catalog.snapshot() } else { self.reader.listing(context).await };
        let mut owners = Vec::new();
        for (source, status) in snapshot.added_sources.iter().zip(&snapshot.sources) {
            if source.backend.resources_and_prompts().is_some() && is_in_scope(status, &snapshot, scope) {
                owners.push(Owner {
                    source: source.clone(),
                    caller: context.caller().clone(),
                    catalog: catalog.clone(),
                });
            }
        }
        owners
    }

    /// The owner of a prompt, and that owner's name for it.
    async fn locate_prompt(&self, public_name: &str, context: &CallContext) -> Result<(Owner, String), Refusal> {
        let mut owners = self.owners(context).await;
        owners.retain(|owner| {
            let options = &owner.source.options;
            names::could_be_from(public_name, &options.namespace, options.prefix)
        });
        for freshness in [Freshness::Cached, Freshness::Loaded, Freshness::Fresh] {
            // A name that says whose it is waits for that source as a call would, and learns why it is down.
            if let [only] = owners.as_slice()
                && only.source.options.prefix
                && freshness == Freshness::Loaded
            {
                only.source.backend.prepare(context.cancellation()).await?;
            }
            let lists = lists::read_all(&owners, ListKind::Prompts, freshness).await;
            let entries = lists::join(&lists, ListKind::Prompts);
            if let Some(entry) = entries.iter().find(|entry| entry.public_name == public_name) {
                return Ok((entry.owner.clone(), text(entry.item, "name").into()));
            }
        }
        let name = clip(public_name, 200);
        Err(Refusal::BadRequest(format!("there is no prompt `{name}`; prompts/list has those that there are")))
    }

    /// Finds a resource or template that its source's filters let through.
    async fn locate_resource(&self, public_uri: &str, context: &CallContext) -> Result<Location, Refusal> {
        let mut owners = self.owners(context).await;
        while let Some(location) = locate_among(&owners, public_uri).await {
            if location.owner.serves(&location.uri).await {
                return Ok(location);
            }
            // Another source may have a resource with the same URI.
            owners.retain(|other| other.source.id != location.owner.source.id);
        }
        Err(Refusal::NoSuchResource(public_uri.into()))
    }
}

/// A source is out of a caller's scope when all its tools are. A source that has no tools goes by its namespace.
fn is_in_scope(source: &SourceStatus, snapshot: &Snapshot, scope: &Scope) -> bool {
    if scope.is_everything() {
        return true;
    }
    if source.tools == 0 {
        // Until it is ready, it may yet turn out to have tools that the caller lacks.
        return source.state == SourceState::Ready && scope.reaches(&source.namespace);
    }
    snapshot.tools(scope, |id| *id == source.id).next().is_some()
}

/// Finds which of `owners` has `public_uri`, whatever its filters say.
///
/// A URI is never tried on one source after another: it may say something that only its owner should know.
async fn locate_among(owners: &[Owner], public_uri: &str) -> Option<Location> {
    for owner in owners {
        let uri_prefix = owner.uri_prefix();
        if let Some(uri) = public_uri.strip_prefix(&uri_prefix) {
            return Some(Location { owner: owner.clone(), uri: uri.into(), uri_prefix });
        }
    }
    for freshness in [Freshness::Cached, Freshness::Loaded, Freshness::Fresh] {
        let (resources, templates) = tokio::join!(
            lists::read_all(owners, ListKind::Resources, freshness),
            lists::read_all(owners, ListKind::Templates, freshness),
        );
        let mut owner = owner_by_lists_or_links(public_uri, &resources, &templates);
        if owner.is_none() && freshness == Freshness::Fresh {
            owner = only_owner_with_resources(&resources, &templates);
        }
        if let Some(owner) = owner {
            return Some(Location { owner: owner.clone(), uri: public_uri.into(), uri_prefix: String::new() });
        }
    }
    None
}

/// The lists come first. A link settles only what they leave open, or one server could take over another's resource.
fn owner_by_lists_or_links<'a>(
    uri: &str,
    resources: &[SourceList<'a>],
    templates: &[SourceList<'a>],
) -> Option<&'a Owner> {
    if let Some(list) = resources.iter().find(|list| list.items.iter().any(|item| text(item, "uri") == uri)) {
        return Some(list.owner);
    }
    // A completion names the template itself.
    if let Some(list) = templates.iter().find(|list| list.items.iter().any(|item| text(item, "uriTemplate") == uri)) {
        return Some(list.owner);
    }
    let fitting: Vec<_> =
        templates.iter().filter(|list| list.items.iter().any(|item| template_fits(item, uri))).collect();
    if let Some(first) = fitting.first() {
        return Some(fitting.iter().find(|list| list.owner.has_linked(uri)).unwrap_or(first).owner);
    }
    resources.iter().map(|list| list.owner).find(|owner| owner.has_linked(uri))
}

/// If just one source has any resources or templates, a URI that no list has can only be meant for that one.
fn only_owner_with_resources<'a>(resources: &[SourceList<'a>], templates: &[SourceList<'a>]) -> Option<&'a Owner> {
    let mut owners = Vec::new();
    for (resources, templates) in resources.iter().zip(templates) {
        if !resources.items.is_empty() || !templates.items.is_empty() {
            owners.push(resources.owner);
        }
    }
    match owners.as_slice() {
        [only] => Some(only),
        _ => None,
    }
}
