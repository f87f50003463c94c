//! Search by meaning, with words to fall back on.

mod bert;
mod embedder;
mod journal;
mod model;

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use toolcrib_core::text::clip;
use toolcrib_core::{CancellationToken, Index, IndexUpdate, Query, Result, ToolError, ToolId, async_trait};

use self::embedder::Embedder;
pub use self::model::MODEL_FILES;
pub(crate) use self::model::Vector;
use crate::Bm25;
use crate::corpus::Corpus;
use crate::lexical::MAX_QUERY;

/// What a score by words is divided by, so that an even weight ranks best.
const LEXICAL_SCALE: f32 = 6.0;
/// The most tokens of a query that count.
const QUERY_TOKENS: usize = 128;

/// How a [`Hybrid`] comes by meanings.
pub struct Meaning {
    /// Gives the folder that has the [`MODEL_FILES`], once it does.
    pub model: Arc<dyn Fn() -> BoxFuture<'static, Result<PathBuf>> + Send + Sync>,
    /// The folder under which vectors are kept.
    pub vectors: PathBuf,
    /// The share of meaning in a score, from 0 to 1.
    pub weight: f32,
    /// Whether an update waits until its tools are embedded, or until the model has failed.
    pub waits: bool,
}

/// Ranks tools by the cosine of their vectors and by BM25 together. It embeds in the background, and
/// goes by BM25 alone while any tool lacks a vector.
pub struct Hybrid {
    words: Bm25,
    embedder: Embedder,
    weight: f32,
    waits: bool,
}

impl Hybrid {
    /// It has to be made within a runtime. Unless it waits, it starts to fetch the model at once.
    pub fn new(words: Bm25, meaning: Meaning) -> Self {
        let (weight, waits) = (meaning.weight, meaning.waits);
        let embedder = Embedder::new(words.corpus.clone(), meaning);
        (!waits).then(|| embedder.wake());
        Self { words, embedder, weight, waits }
    }
}

fn has_vectors(corpus: &Corpus) -> bool {
    corpus.shelves().all(|(shelf, _)| shelf.vectors.get().is_some())
}

#[async_trait]
impl Index for Hybrid {
    async fn update(&self, updates: Vec<IndexUpdate>, cancel: &CancellationToken) -> Result<()> {
        self.words.update(updates, cancel).await?;
        self.embedder.wake();
        if self.waits {
            cancel.run_until_cancelled(self.embedder.rest()).await;
        }
        Ok(())
    }

    async fn search(&self, query: Query<'_>, cancel: &CancellationToken) -> Result<Vec<ToolId>> {
        let Some(model) = self.embedder.model().filter(|_| self.edition() > 0) else {
            self.embedder.wake();
            return self.words.search(query, cancel).await;
        };
        let text = clip(query.text, MAX_QUERY).into_owned();
        let embedding =
            tokio::task::spawn_blocking(move || model.embed(&text, QUERY_TOKENS).map(|vector| (text, vector)));
        let (text, asked) = embedding.await.map_err(ToolError::internal)??;
        let corpus = self.words.corpus.read();
        let mut scores = corpus.scores(&text);
        // The tools may have changed meanwhile.
        if has_vectors(&corpus) {
            let vectors = corpus.shelves().filter_map(|(shelf, _)| shelf.vectors.get()).flatten();
            for (score, vector) in scores.iter_mut().zip(vectors) {
                *score = self.weight * vector.cosine(&asked) + (1.0 - self.weight) * *score / LEXICAL_SCALE;
            }
        }
        Ok(corpus.best(scores, query))
    }

    fn edition(&self) -> u64 {
        has_vectors(&self.words.corpus.read()).into()
    }
}
