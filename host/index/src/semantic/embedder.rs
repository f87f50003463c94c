//! Giving every shelf its vectors, in the background.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::RwLock;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio_util::sync::DropGuard;
use toolcrib_core::{CancellationToken, Result, ToolError};

use super::Meaning;
use super::journal::{self, Journal};
use super::model::Model;
use crate::corpus::Corpus;
use crate::document::gist;
use crate::shelf::Shelf;

/// The most tokens of a tool that count. More rank no better, and take longer.
const TOOL_TOKENS: usize = 48;
/// How long after a failure the next search may try again.
const RETRY_AFTER: Duration = Duration::from_mins(1);
/// With this many tools to embed, the log says so, and again after each further so many.
const NOTICEABLE: usize = 200;

pub(super) struct Embedder {
    shared: Arc<Shared>,
    /// How often it has been woken.
    wakes: watch::Sender<u64>,
    /// How many of those it has seen to. After a failure, that is all that could ever come.
    answered: watch::Receiver<u64>,
    _stop_if_dropped: DropGuard,
}

struct Shared {
    corpus: Arc<RwLock<Corpus>>,
    meaning: Meaning,
    model: OnceLock<Arc<Model>>,
    stop: CancellationToken,
}

impl Embedder {
    pub fn new(corpus: Arc<RwLock<Corpus>>, meaning: Meaning) -> Self {
        let ((wakes, woken), (answers, answered), stop) =
            (watch::channel(0), watch::channel(0), CancellationToken::new());
        let shared = Arc::new(Shared { corpus, meaning, model: OnceLock::new(), stop: stop.clone() });
        tokio::spawn(stop.clone().run_until_cancelled_owned(shared.clone().serve(woken, answers)));
        Self { shared, wakes, answered, _stop_if_dropped: stop.drop_guard() }
    }

    pub fn model(&self) -> Option<Arc<Model>> {
        self.shared.model.get().cloned()
    }

    pub fn wake(&self) {
        self.wakes.send_modify(|count| *count += 1);
    }

    /// Waits until it has done what it can about all that it was woken for.
    pub async fn rest(&self) {
        let wanted = *self.wakes.borrow();
        let _ = self.answered.clone().wait_for(|&answered| answered >= wanted).await;
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, mut woken: watch::Receiver<u64>, answers: watch::Sender<u64>) {
        let mut has_warned = false;
        while woken.changed().await.is_ok() {
            let wakes = *woken.borrow_and_update();
            let Err(error) = self.catch_up().await else {
                answers.send_replace(wakes);
                continue;
            };
            if !std::mem::replace(&mut has_warned, true) {
                tracing::warn!("search goes by words alone, since the embedding model cannot be had: {error}");
            }
            answers.send_replace(u64::MAX);
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    async fn catch_up(self: &Arc<Self>) -> Result<()> {
        let model = match self.model.get() {
            Some(model) => model.clone(),
            None => {
                let folder = (self.meaning.model)().await?;
                let model = spawn_blocking(move || Model::load(&folder)).await.map_err(ToolError::internal)??;
                self.model.get_or_init(|| Arc::new(model)).clone()
            }
        };
        let shared = self.clone();
        spawn_blocking(move || shared.embed(&model)).await.map_err(ToolError::internal)?
    }

    fn embed(&self, model: &Model) -> Result<()> {
        let lacks_vectors = |shelf: &Arc<Shelf>| shelf.vectors.get().is_none();
        let shelves: Vec<_> =
            self.corpus.read().shelves().map(|(shelf, _)| shelf.clone()).filter(lacks_vectors).collect();
        let keys =
            |shelf: &Shelf| shelf.tools.iter().map(|(id, tool)| journal::key(&gist(id, tool))).collect::<Vec<_>>();
        let mut vectors: HashMap<_, _> = shelves.iter().flat_map(|shelf| keys(shelf)).map(|key| (key, None)).collect();
        if vectors.is_empty() {
            return Ok(());
        }
        let (journal, mut unsaved) = (Journal::new(&self.meaning.vectors, model), Ok(()));
        journal.recall(&mut vectors);
        let mut left = vectors.values().filter(|vector| vector.is_none()).count();
        let total = left;
        for shelf in &shelves {
            for (text, key) in shelf.tools.iter().map(|(id, tool)| gist(id, tool)).zip(keys(shelf)) {
                let slot = vectors.entry(key).or_default();
                if self.stop.is_cancelled() {
                    return Ok(());
                } else if slot.is_none() {
                    if total >= NOTICEABLE && (total - left).is_multiple_of(NOTICEABLE.max(total / 10)) {
                        tracing::info!(target: "status", "embedding tools for search: {} of {total}", total - left);
                    }
                    let vector = slot.insert(model.embed(&text, TOOL_TOKENS)?);
                    (unsaved, left) = (unsaved.and_then(|()| journal.add(&key, vector)), left - 1);
                }
            }
            shelf.vectors.get_or_init(|| keys(shelf).iter().filter_map(|key| vectors.get(key)?.clone()).collect());
        }
        if let Err(cause) = unsaved {
            tracing::warn!("vectors cannot be kept, so tools will be embedded again at the next start: {cause}");
        }
        tracing::info!("search by meaning is ready; {total} tools were embedded");
        Ok(())
    }
}
