//! Telling clients that a list has changed.

use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::sync::{broadcast, watch};
use tokio::time::{Instant, timeout};
use toolcrib_core::{JsonObject, ListKind, Notice};

use super::Source;

/// How many quiet periods a run of changes can put its notice off by.
const MAX_DELAY: u32 = 10;

pub(crate) struct News {
    /// By [`ListKind`].
    changes: [watch::Sender<()>; 4],
    logs: broadcast::Sender<JsonObject>,
}

impl Default for News {
    fn default() -> Self {
        Self { changes: Default::default(), logs: broadcast::Sender::new(64) }
    }
}

impl News {
    pub fn announce(&self, kind: ListKind) {
        self.changes[if kind == ListKind::Templates { ListKind::Resources } else { kind } as usize].send_replace(());
    }

    pub(super) fn announce_source(&self, source: &Source, tools_differ: bool, came_or_went: bool) {
        let others = came_or_went && source.backend.resources_and_prompts().is_some();
        let kinds = [(ListKind::Tools, tools_differ), (ListKind::Resources, others), (ListKind::Prompts, others)];
        kinds.into_iter().filter(|&(_, is_news)| is_news).for_each(|(kind, _)| self.announce(kind));
    }

    /// Passes on what `source` says, for as long as it does.
    pub(super) async fn relay(&self, source: &Source) {
        let mut notices =
            stream::iter(source.backend.resources_and_prompts().map(|library| library.notices())).flatten();
        while let Some(notice) = notices.next().await {
            match notice {
                Notice::Changed(kind) => self.announce(kind),
                Notice::Log(message) => drop(self.logs.send(message)),
                _ => {}
            }
        }
    }

    /// One notice for each run of changes, once it has been `quiet` for a while.
    pub fn changes(&self, kind: ListKind, quiet: Duration) -> BoxStream<'static, Notice> {
        let next = move |mut changes: watch::Receiver<()>| async move {
            changes.changed().await.ok()?;
            let first = Instant::now();
            while first.elapsed() < quiet * MAX_DELAY
                && timeout(quiet, changes.changed()).await.is_ok_and(|it| it.is_ok())
            {}
            Some((Notice::Changed(kind), changes))
        };
        stream::unfold(self.changes[kind as usize].subscribe(), next).boxed()
    }

    pub fn logs(&self) -> BoxStream<'static, Notice> {
        toolcrib_core::received(self.logs.subscribe()).map(Notice::Log).boxed()
    }
}
