//! Search by words.

use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use toolcrib_core::text::clip;
use toolcrib_core::{CancellationToken, Index, IndexUpdate, Query, Result, ToolError, ToolId, async_trait};

use crate::corpus::Corpus;
use crate::document::Boosts;
use crate::ranking;
use crate::writer::Writer;

/// The most characters of a query that count.
pub(crate) const MAX_QUERY: usize = 2048;

/// Ranks tools by BM25, in memory. It costs nothing until its first update.
pub struct Bm25 {
    boosts: Boosts,
    /// It is made at the first update.
    writer: Arc<Mutex<Option<Writer>>>,
    /// What searches read. Each update replaces it.
    pub(crate) corpus: Arc<ArcSwap<Corpus>>,
}

impl Bm25 {
    /// An empty index.
    pub fn new(boosts: Boosts) -> Self {
        Self { boosts, writer: Arc::default(), corpus: Arc::default() }
    }
}

#[async_trait]
impl Index for Bm25 {
    async fn update(&self, updates: Vec<IndexUpdate>, cancel: &CancellationToken) -> Result<()> {
        let boosts = self.boosts;
        let writer = self.writer.clone();
        let corpus = self.corpus.clone();
        let cancel = cancel.child_token();
        let _stop_if_dropped = cancel.clone().drop_guard();
        let update = move || {
            let mut writer = writer.lock();
            let applied = writer.get_or_insert_with(|| Writer::new(boosts)).apply(updates, &cancel);
            let new_corpus = applied.map_err(ToolError::internal)?.ok_or_else(ToolError::cancelled)?;
            corpus.store(Arc::new(new_corpus));
            Ok(())
        };
        tokio::task::spawn_blocking(update).await.map_err(ToolError::internal)?
    }

    async fn search(&self, query: Query<'_>, cancel: &CancellationToken) -> Result<Vec<ToolId>> {
        if cancel.is_cancelled() {
            return Err(ToolError::cancelled());
        }
        let corpus = self.corpus.load();
        let scores = ranking::scores(&clip(query.text, MAX_QUERY), &corpus).map_err(ToolError::internal)?;
        ranking::best(scores, query, &corpus).map_err(ToolError::internal)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;
    use toolcrib_core::{Namespace, Tool};

    use super::*;

    /// The corpus after each of these updates: a namespace, and the descriptions of its tools.
    fn corpus(history: &[(String, Vec<String>)]) -> Corpus {
        let mut writer = Writer::new(Boosts::default());
        let mut corpus = Corpus::default();
        for (namespace, descriptions) in history {
            let namespace = Namespace::new(namespace).unwrap();
            let mut tools = Vec::new();
            for (position, description) in descriptions.iter().enumerate() {
                let name = format!("t{position}");
                let tool = Tool::new(json!({"name": name, "description": description})).unwrap();
                tools.push((ToolId::new(&namespace, &name), tool));
            }
            corpus =
                writer.apply(vec![IndexUpdate::new(namespace, tools)], &CancellationToken::new()).unwrap().unwrap();
        }
        corpus
    }

    fn search(corpus: &Corpus, text: &str, limit: usize) -> Vec<ToolId> {
        ranking::best(ranking::scores(text, corpus).unwrap(), Query::new(text, limit, &|_| true), corpus).unwrap()
    }

    fn history() -> impl Strategy<Value = Vec<(String, Vec<String>)>> {
        prop::collection::vec(("[x-z]", prop::collection::vec("([abé]{1,5} ){0,6}", 0..5)), 0..12)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn ranking_depends_on_the_tools_and_not_on_how_they_came(history in history(), query in "([abé]{1,5} ){1,3}") {
            let last: Vec<_> = std::collections::BTreeMap::from_iter(history.clone()).into_iter().collect();
            let grown = corpus(&history);
            let fresh = corpus(&last);
            prop_assert_eq!(search(&grown, &query, 99), search(&fresh, &query, 99));
            prop_assert_eq!(grown.terms_starting_with("", 999).unwrap(), fresh.terms_starting_with("", 999).unwrap());
            prop_assert_eq!(grown.words_starting_with("", 999).unwrap(), fresh.words_starting_with("", 999).unwrap());
        }

        #[test]
        fn a_larger_limit_only_adds_to_the_end_whatever_the_query(history in history(), query in "[abé: ]{0,9}\\PC{0,4}", limit in 0..6_usize) {
            let corpus = corpus(&history);
            let mut all = search(&corpus, &query, 99);
            all.truncate(limit);
            prop_assert_eq!(search(&corpus, &query, limit), all);
        }
    }

    #[test]
    fn tools_that_are_deleted_from_a_segment_count_for_nothing() {
        let tools_of = |name: &str, count: usize, description: &str| {
            let namespace = Namespace::new(name).unwrap();
            let tool = |number| Tool::new(json!({"name": format!("t{number}"), "description": description})).unwrap();
            let tools = (0..count).map(tool).map(|tool| (ToolId::new(&namespace, tool.name()), tool)).collect();
            IndexUpdate::new(namespace, tools)
        };
        let mut writer = Writer::new(Boosts::default());
        let cancel = CancellationToken::new();
        // One update makes one segment, and too few of its documents are then deleted for it to be written anew.
        writer.apply(vec![tools_of("kept", 20, "weather"), tools_of("gone", 1, "weather weasel")], &cancel).unwrap();
        let corpus = writer.apply(vec![tools_of("gone", 0, "")], &cancel).unwrap().unwrap();

        assert_eq!(corpus.count_tools_with("weather").unwrap(), 20);
        assert_eq!(corpus.words_starting_with("wea", 9).unwrap(), ["weather"]);
        assert_eq!(search(&corpus, "weasl", 9), []);
        assert_eq!(search(&corpus, "t0", 9).len(), 1);
    }
}
