//! The index that ranks by meaning and by words together.

use toolcrib_core::text::clip;
use toolcrib_core::{CancellationToken, Index, IndexUpdate, Query, Result, ToolError, ToolId, async_trait};

use super::embedder::{Embedder, Meaning};
use crate::corpus::Corpus;
use crate::lexical::{Bm25, MAX_QUERY};
use crate::ranking;

/// What a score by words is divided by, so that an even weight ranks best.
const LEXICAL_SCALE: f32 = 6.0;
/// The most tokens of a query that count.
const QUERY_TOKENS: usize = 128;

/// Ranks tools by the cosine of their vectors and by BM25 together. It embeds in the background, and
/// goes by BM25 alone while any tool lacks a vector.
pub struct Hybrid {
    words: Bm25,
    embedder: Embedder,
    /// The share of meaning in a score.
    weight: f32,
    /// Whether an update waits until its tools are embedded.
    waits: bool,
}

impl Hybrid {
    /// Has to be called within a Tokio runtime. Unless updates wait, it starts to fetch the model at once.
    pub fn new(words: Bm25, meaning: Meaning) -> Self {
        let weight = meaning.weight;
        let waits = meaning.waits;
        let embedder = Embedder::new(words.corpus.clone(), meaning);
        if !waits {
            embedder.wake();
        }
        Self { words, embedder, weight, waits }
    }
}

fn has_all_vectors(corpus: &Corpus) -> bool {
    corpus.namespaces.iter().all(|namespace| namespace.vectors.get().is_some())
}

#[async_trait]
impl Index for Hybrid {
    async fn update(&self, updates: Vec<IndexUpdate>, cancel: &CancellationToken) -> Result<()> {
        self.words.update(updates, cancel).await?;
        self.embedder.wake();
        if self.waits {
            cancel.run_until_cancelled(self.embedder.wait_until_idle()).await;
        }
        Ok(())
    }

    async fn search(&self, query: Query<'_>, cancel: &CancellationToken) -> Result<Vec<ToolId>> {
        let corpus = self.words.corpus.load_full();
        let model = match self.embedder.model() {
            Some(model) if has_all_vectors(&corpus) => model,
            _ => {
                self.embedder.wake();
                return self.words.search(query, cancel).await;
            }
        };
        let text = clip(query.text, MAX_QUERY).into_owned();
        let mut scores = ranking::scores(&text, &corpus).map_err(ToolError::internal)?;
        let embedding = tokio::task::spawn_blocking(move || model.embed(&text, QUERY_TOKENS));
        let query_vector = embedding.await.map_err(ToolError::internal)??;

        let vectors = corpus.namespaces.iter().filter_map(|namespace| namespace.vectors.get()).flatten();
        for (score, vector) in scores.iter_mut().zip(vectors) {
            *score = self.weight * vector.cosine(&query_vector) + (1.0 - self.weight) * *score / LEXICAL_SCALE;
        }
        ranking::best(scores, query, &corpus).map_err(ToolError::internal)
    }

    fn edition(&self) -> u64 {
        has_all_vectors(&self.words.corpus.load()).into()
    }
}
