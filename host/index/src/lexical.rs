//! Search by words.

use std::sync::Arc;

use parking_lot::RwLock;
use toolcrib_core::text::clip;
use toolcrib_core::{CancellationToken, Index, IndexUpdate, Query, Result, ToolError, ToolId, async_trait};

use crate::Boosts;
use crate::corpus::Corpus;
use crate::shelf::Shelf;

/// The most characters of a query that count.
pub(crate) const MAX_QUERY: usize = 2048;

/// Ranks tools by BM25, in memory. It costs nothing until its first update.
pub struct Bm25 {
    boosts: Boosts,
    pub(crate) corpus: Arc<RwLock<Corpus>>,
}

impl Bm25 {
    /// An empty index.
    pub fn new(boosts: Boosts) -> Self {
        Self { boosts, corpus: Arc::default() }
    }
}

#[async_trait]
impl Index for Bm25 {
    async fn update(&self, updates: Vec<IndexUpdate>, cancel: &CancellationToken) -> Result<()> {
        let (corpus, boosts, cancel) = (self.corpus.clone(), self.boosts, cancel.child_token());
        let _stop_if_dropped = cancel.clone().drop_guard();
        let work = move || {
            let shelve = |update: IndexUpdate| Some((update.namespace.clone(), Shelf::new(update, boosts, &cancel)?));
            let shelves = updates.into_iter().map(shelve).collect::<Option<_>>()?;
            let _dropped_outside_the_lock = corpus.write().replace(shelves);
            Some(())
        };
        tokio::task::spawn_blocking(work).await.map_err(ToolError::internal)?.ok_or_else(ToolError::cancelled)
    }

    async fn search(&self, query: Query<'_>, cancel: &CancellationToken) -> Result<Vec<ToolId>> {
        if cancel.is_cancelled() {
            return Err(ToolError::cancelled());
        }
        let corpus = self.corpus.read();
        Ok(corpus.best(corpus.scores(&clip(query.text, MAX_QUERY)), query))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;
    use toolcrib_core::{Namespace, Tool};

    use super::*;

    fn corpus(history: &[(String, Vec<String>)]) -> Corpus {
        let mut corpus = Corpus::default();
        for (namespace, descriptions) in history {
            let namespace = Namespace::new(namespace).unwrap();
            let tool = |(at, description)| {
                let name = format!("t{at}");
                (ToolId::new(&namespace, &name), Tool::new(json!({"name": name, "description": description})).unwrap())
            };
            let update = IndexUpdate::new(namespace.clone(), descriptions.iter().enumerate().map(tool).collect());
            corpus
                .replace(vec![(namespace, Shelf::new(update, Boosts::default(), &CancellationToken::new()).unwrap())]);
        }
        corpus
    }

    fn search(corpus: &Corpus, text: &str, limit: usize) -> Vec<ToolId> {
        corpus.best(corpus.scores(text), Query::new(text, limit, &|_| true))
    }

    fn history() -> impl Strategy<Value = Vec<(String, Vec<String>)>> {
        prop::collection::vec(("[x-z]", prop::collection::vec("([abé]{1,5} ){0,6}", 0..5)), 0..8)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn ranking_depends_on_the_tools_and_not_on_how_they_came(history in history(), query in "([abé]{1,5} ){1,3}") {
            let last: Vec<_> = std::collections::BTreeMap::from_iter(history.clone()).into_iter().collect();
            let (grown, fresh) = (corpus(&history), corpus(&last));
            prop_assert_eq!(search(&grown, &query, 99), search(&fresh, &query, 99));
            prop_assert!(grown.terms.keys().eq(fresh.terms.keys()) && grown.words.keys().eq(fresh.words.keys()));
        }

        #[test]
        fn a_larger_limit_only_adds_to_the_end_whatever_the_query(history in history(), query in "[abé: ]{0,9}\\PC{0,4}", limit in 0..6_usize) {
            let corpus = corpus(&history);
            let mut all = search(&corpus, &query, 99);
            all.truncate(limit);
            prop_assert_eq!(search(&corpus, &query, limit), all);
        }
    }
}
