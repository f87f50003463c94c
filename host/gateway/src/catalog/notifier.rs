//! Telling clients that a list has changed, and passing on sources' log messages.

use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::sync::{broadcast, watch};
use tokio::time::{Instant, timeout};
use toolcrib_core::{JsonObject, ListKind, Notice};

use super::source::{LIST_KINDS, Source};

/// How many debounce periods a run of changes can put its notice off by.
const MAX_DEBOUNCE_PERIODS: u32 = 10;
/// How many log messages a client may fall behind by before it misses some.
const LOG_BACKLOG: usize = 64;

/// Hands notices to the clients that listen for them.
pub(crate) struct Notifier {
    /// A signal for each list, indexed by [`ListKind`].
    changes: [watch::Sender<()>; LIST_KINDS],
    logs: broadcast::Sender<JsonObject>,
}

impl Default for Notifier {
    fn default() -> Self {
        Self { changes: Default::default(), logs: broadcast::Sender::new(LOG_BACKLOG) }
    }
}

impl Notifier {
    /// Says that the list of this `kind` has changed.
    pub fn announce(&self, kind: ListKind) {
        // MCP has one notification for both resources and their templates.
        let kind = if kind == ListKind::Templates { ListKind::Resources } else { kind };
        self.changes[kind as usize].send_replace(());
    }

    /// Says that resources and prompts have changed because `source` came or went, if it can have any.
    pub(super) fn announce_resources_and_prompts(&self, source: &Source) {
        if source.backend.resources_and_prompts().is_some() {
            self.announce(ListKind::Resources);
            self.announce(ListKind::Prompts);
        }
    }

    /// Passes on the notices of `source`, for as long as it sends any.
    pub(super) async fn relay(&self, source: &Source) {
        let Some(resources_and_prompts) = source.backend.resources_and_prompts() else {
            return;
        };
        let mut notices = resources_and_prompts.notices();
        while let Some(notice) = notices.next().await {
            match notice {
                Notice::Changed(kind) => self.announce(kind),
                Notice::Log(message) => {
                    // Sending fails only when no client listens.
                    let _ = self.logs.send(message);
                }
                _ => {}
            }
        }
    }

    /// One notice for each run of changes to a list, once the changes have stopped for `debounce`.
    pub fn changes(&self, kind: ListKind, debounce: Duration) -> BoxStream<'static, Notice> {
        let changes = self.changes[kind as usize].subscribe();
        let notices = stream::unfold(changes, move |mut changes| async move {
            changes.changed().await.ok()?;
            wait_until_quiet(&mut changes, debounce).await;
            Some((Notice::Changed(kind), changes))
        });
        notices.boxed()
    }

    /// The log messages of all sources, from now on.
    pub fn logs(&self) -> BoxStream<'static, Notice> {
        toolcrib_core::received(self.logs.subscribe()).map(Notice::Log).boxed()
    }
}

/// Waits until nothing has changed for `debounce`, or until the changes have gone on for too long.
async fn wait_until_quiet(changes: &mut watch::Receiver<()>, debounce: Duration) {
    let first_change = Instant::now();
    while first_change.elapsed() < debounce * MAX_DEBOUNCE_PERIODS {
        let changed_again = matches!(timeout(debounce, changes.changed()).await, Ok(Ok(())));
        if !changed_again {
            return;
        }
    }
}
