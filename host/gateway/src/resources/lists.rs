//! Joining the lists of several sources into one, in which no name or URI comes twice.

use std::collections::HashSet;

use futures_util::future::join_all;
use toolcrib_core::json::text;
use toolcrib_core::{JsonObject, ListKind};

use super::owner::{Freshness, Items, Owner};
use crate::names::{self, Candidate};

/// One source's list.
pub(super) struct SourceList<'a> {
    pub owner: &'a Owner,
    pub items: Items,
}

/// An item of the joined list.
pub(super) struct Entry<'a> {
    pub owner: &'a Owner,
    /// The item as its source has it.
    pub item: &'a JsonObject,
    /// The name or URI under which clients know it.
    pub public_name: String,
}

/// The list of each owner, read at the same time.
pub(super) async fn read_all(owners: &[Owner], kind: ListKind, freshness: Freshness) -> Vec<SourceList<'_>> {
    let lists = join_all(owners.iter().map(|owner| owner.items(kind, freshness))).await;
    owners.iter().zip(lists).map(|(owner, items)| SourceList { owner, items }).collect()
}

/// The items that their sources' filters let through, by source and then in that source's order.
pub(super) fn join<'a>(lists: &'a [SourceList<'a>], kind: ListKind) -> Vec<Entry<'a>> {
    let mut entries = Vec::new();
    for SourceList { owner, items } in lists {
        for item in items.iter().filter(|item| owner.admits(item, kind)) {
            entries.push(Entry { owner, item, public_name: text(item, kind.key()).into() });
        }
    }
    if kind == ListKind::Prompts {
        name_prompts(&mut entries);
    } else {
        prefix_repeated_uris(&mut entries);
    }
    entries
}

fn prefix_repeated_uris(entries: &mut [Entry<'_>]) {
    let mut seen = HashSet::new();
    for entry in entries {
        let is_first = seen.insert(entry.public_name.clone());
        if !is_first {
            entry.public_name.insert_str(0, &entry.owner.uri_prefix());
        }
    }
}

fn name_prompts(entries: &mut Vec<Entry<'_>>) {
    // As with a tool, one ID from several sources is one prompt.
    let mut ids = HashSet::new();
    entries.retain(|entry| ids.insert((&entry.owner.source.options.namespace, text(entry.item, "name"))));

    let mut candidates = Vec::new();
    for entry in entries.iter() {
        let options = &entry.owner.source.options;
        candidates.push(Candidate {
            namespace: &options.namespace,
            name: text(entry.item, "name"),
            prefix: options.prefix,
        });
    }
    let names = names::assign(&candidates);
    for (entry, name) in entries.iter_mut().zip(names) {
        entry.public_name = name;
    }
}
