//! Giving every tool its vector, in the background.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arc_swap::ArcSwap;
use futures_util::future::BoxFuture;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio_util::sync::DropGuard;
use toolcrib_core::text::clip;
use toolcrib_core::{CancellationToken, Result, ToolError};

use super::model::Model;
use super::vector_file::{self, VectorFile};
use crate::corpus::Corpus;
use crate::namespace::IndexedTool;
use crate::words::spaced;

/// The most tokens of a tool that count. More rank no better, and take longer.
const TOOL_TOKENS: usize = 48;
/// The most characters of a description that bear on its vector. The model reads fewer still.
const MAX_DESCRIPTION: usize = 512;
/// How long after a failure the next search may try again.
const RETRY_AFTER: Duration = Duration::from_mins(1);
/// With this many tools to embed, the log says so, and again after each further so many.
const PROGRESS_STEP: usize = 200;

/// Gives the folder that has the model's files, once they are there.
pub type LocateModel = Arc<dyn Fn() -> BoxFuture<'static, Result<PathBuf>> + Send + Sync>;

/// The settings of search by meaning.
pub struct Meaning {
    /// Finds or fetches the model.
    pub model: LocateModel,
    /// The folder under which vectors are kept.
    pub vectors: PathBuf,
    /// The share of meaning in a score, from 0 to 1.
    pub weight: f32,
    /// Whether an update waits until its tools are embedded, or until the model has failed.
    pub waits: bool,
}

/// The handle of the task that embeds. Dropping it stops the task.
pub(super) struct Embedder {
    task: Arc<Task>,
    /// How often the task has been woken.
    wakes: watch::Sender<u64>,
    /// How many of those wakes the task has dealt with. After a failure this is `u64::MAX`, so that nobody waits.
    handled_wakes: watch::Receiver<u64>,
    _stop_if_dropped: DropGuard,
}

struct Task {
    corpus: Arc<ArcSwap<Corpus>>,
    meaning: Meaning,
    model: OnceLock<Arc<Model>>,
    stop: CancellationToken,
}

impl Embedder {
    pub fn new(corpus: Arc<ArcSwap<Corpus>>, meaning: Meaning) -> Self {
        let (wakes, wake_receiver) = watch::channel(0);
        let (handled_sender, handled_wakes) = watch::channel(0);
        let stop = CancellationToken::new();
        let task = Arc::new(Task { corpus, meaning, model: OnceLock::new(), stop: stop.clone() });
        tokio::spawn(stop.clone().run_until_cancelled_owned(task.clone().run(wake_receiver, handled_sender)));
        Self { task, wakes, handled_wakes, _stop_if_dropped: stop.drop_guard() }
    }

    /// The model, once it has been loaded.
    pub fn model(&self) -> Option<Arc<Model>> {
        self.task.model.get().cloned()
    }

    /// Has the task load the model if need be, and embed the tools that lack a vector.
    pub fn wake(&self) {
        self.wakes.send_modify(|count| *count += 1);
    }

    /// Waits until the task has done what it can about all that it was woken for.
    pub async fn wait_until_idle(&self) {
        let wakes = *self.wakes.borrow();
        let _ = self.handled_wakes.clone().wait_for(|&handled| handled >= wakes).await;
    }
}

impl Task {
    async fn run(self: Arc<Self>, mut wakes: watch::Receiver<u64>, handled_wakes: watch::Sender<u64>) {
        let mut has_warned = false;
        while wakes.changed().await.is_ok() {
            let wake_count = *wakes.borrow_and_update();
            let Err(error) = self.load_model_and_embed().await else {
                handled_wakes.send_replace(wake_count);
                continue;
            };
            if !has_warned {
                tracing::warn!("search goes by words alone, since the embedding model cannot be had: {error}");
                has_warned = true;
            }
            handled_wakes.send_replace(u64::MAX);
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    async fn load_model_and_embed(self: &Arc<Self>) -> Result<()> {
        let model = match self.model.get() {
            Some(model) => model.clone(),
            None => {
                let folder = (self.meaning.model)().await?;
                let model = spawn_blocking(move || Model::load(&folder)).await.map_err(ToolError::internal)??;
                self.model.get_or_init(|| Arc::new(model)).clone()
            }
        };
        let task = self.clone();
        spawn_blocking(move || task.embed(&model)).await.map_err(ToolError::internal)?
    }

    /// Gives their vectors to the namespaces that lack them: from the file if it has them, or else from the model.
    fn embed(&self, model: &Model) -> Result<()> {
        let mut namespaces = self.corpus.load().namespaces.clone();
        namespaces.retain(|namespace| namespace.vectors.get().is_none());
        let tools = namespaces.iter().flat_map(|namespace| &namespace.tools);
        let mut vectors: HashMap<_, _> = tools.map(|tool| (vector_file::key(&text_of(tool)), None)).collect();
        if vectors.is_empty() {
            return Ok(());
        }
        let file = VectorFile::new(&self.meaning.vectors, model);
        file.read_into(&mut vectors);

        let total = vectors.values().filter(|vector| vector.is_none()).count();
        let mut embedded = 0;
        let mut save_error = None;
        for namespace in &namespaces {
            let mut in_order = Vec::with_capacity(namespace.tools.len());
            for tool in &namespace.tools {
                if self.stop.is_cancelled() {
                    return Ok(());
                }
                let text = text_of(tool);
                let key = vector_file::key(&text);
                if let Some(Some(known)) = vectors.get(&key) {
                    in_order.push(known.clone());
                    continue;
                }
                log_progress(embedded, total);
                let vector = model.embed(&text, TOOL_TOKENS)?;
                embedded += 1;
                if save_error.is_none() {
                    save_error = file.append(&key, &vector).err();
                }
                in_order.push(vector.clone());
                vectors.insert(key, Some(vector));
            }
            namespace.vectors.get_or_init(|| in_order);
        }
        if let Some(cause) = save_error {
            tracing::warn!("vectors cannot be kept, so tools will be embedded again at the next start: {cause}");
        }
        tracing::info!("search by meaning is ready; {total} tools were embedded");
        Ok(())
    }
}

/// The text that stands for the tool's meaning. Its parameters would only blur that.
fn text_of(IndexedTool { id, tool, .. }: &IndexedTool) -> String {
    format!("{} {}: {}", spaced(id.namespace()), spaced(id.name()), clip(tool.description(), MAX_DESCRIPTION))
}

fn log_progress(embedded: usize, total: usize) {
    if total >= PROGRESS_STEP && embedded.is_multiple_of(PROGRESS_STEP.max(total / 10)) {
        tracing::info!(target: "status", "embedding tools for search: {embedded} of {total}");
    }
}
