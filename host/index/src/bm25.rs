//! The tantivy index.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use tantivy::index::SegmentId;
use tantivy::query::{EnableScoring, Query as _, TermQuery, Weight};
use tantivy::schema::{FAST, Field, IndexRecordOption, STRING, Schema, TextFieldIndexing, TextOptions};
use tantivy::tokenizer::{Language, Stemmer, TextAnalyzer, WhitespaceTokenizer};
use tantivy::{IndexWriter, ReloadPolicy, Score, Searcher, SegmentReader, Term, doc};
use toolcrib_core::text::clip;
use toolcrib_core::{CancellationToken, Index, IndexUpdate, Query, Result, ToolError, ToolId, async_trait};

use crate::document::{self, Boosts};
use crate::words::words;

/// The weight of a match in the name alone, beside one in the combined text.
const NAME_WEIGHT: Score = 0.3;
/// The weight of a query that is a tool's whole ID or name. It outweighs any other match.
const EXACT_WEIGHT: Score = 1e6;
/// The most characters of a query that count.
const MAX_QUERY: usize = 2048;
/// What the writer may hold before it starts a new segment. It exists only during an update.
const WRITER_MEMORY: usize = 64 << 20;

const STEMMED: &str = "stemmed";
const ID: &str = "id";

/// Ranks tools by BM25, in memory. It costs nothing until its first update.
pub struct Bm25(Arc<Shared>);

struct Shared {
    boosts: Boosts,
    fields: Fields,
    index: Mutex<Option<tantivy::Index>>,
    view: RwLock<Option<Arc<View>>>,
}

struct Fields {
    schema: Schema,
    id: Field,
    namespace: Field,
    exact: Field,
    name: Field,
    text: Field,
}

/// The index as of one update.
struct View {
    searcher: Searcher,
    /// For each segment, the ID of each of its documents.
    ids: HashMap<SegmentId, Arc<[ToolId]>>,
}

impl Bm25 {
    /// An empty index.
    pub fn new(boosts: Boosts) -> Self {
        Self(Arc::new(Shared { boosts, fields: Fields::new(), index: Mutex::default(), view: RwLock::default() }))
    }
}

#[async_trait]
impl Index for Bm25 {
    async fn update(&self, updates: Vec<IndexUpdate>, cancel: &CancellationToken) -> Result<()> {
        let (shared, cancel) = (self.0.clone(), cancel.child_token());
        let _stop_if_dropped = cancel.clone().drop_guard();
        match tokio::task::spawn_blocking(move || shared.update(&updates, &cancel)).await {
            Ok(Ok(Some(()))) => Ok(()),
            Ok(Ok(None)) => Err(ToolError::cancelled()),
            Ok(Err(error)) => Err(ToolError::internal(error)),
            Err(error) => Err(ToolError::internal(error)),
        }
    }

    async fn search(&self, query: Query<'_>, cancel: &CancellationToken) -> Result<Vec<ToolId>> {
        if cancel.is_cancelled() {
            return Err(ToolError::cancelled());
        }
        let Some(view) = self.0.view.read().clone() else { return Ok(Vec::new()) };
        view.search(&self.0.fields.terms(query.text), query).map_err(ToolError::internal)
    }
}

impl Shared {
    /// Gives `None`, having changed nothing, if it was cancelled.
    fn update(&self, updates: &[IndexUpdate], cancel: &CancellationToken) -> tantivy::Result<Option<()>> {
        let fields = &self.fields;
        let mut index = self.index.lock();
        let index = index.get_or_insert_with(|| {
            let index = tantivy::Index::create_in_ram(fields.schema.clone());
            index.tokenizers().register(STEMMED, stemmer());
            index
        });

        // A writer keeps threads and an arena, which an idle server should not pay for.
        let mut writer: IndexWriter = index.writer_with_num_threads(1, WRITER_MEMORY)?;
        for update in updates {
            writer.delete_term(Term::from_field_text(fields.namespace, update.namespace.as_str()));
            for (id, tool) in &update.tools {
                if cancel.is_cancelled() {
                    return Ok(None);
                }
                writer.add_document(doc!(
                    fields.id => id.as_str(),
                    fields.namespace => id.namespace(),
                    fields.exact => id.as_str().to_lowercase(),
                    fields.exact => id.name().to_lowercase(),
                    fields.name => words(id.name()),
                    fields.text => document::text(id, tool, self.boosts),
                ))?;
            }
        }
        writer.commit()?;
        writer.wait_merging_threads()?;

        let searcher = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?.searcher();
        let previous = self.view.read().clone();
        *self.view.write() = Some(Arc::new(View::new(searcher, previous.as_deref())?));
        Ok(Some(()))
    }
}

impl Fields {
    fn new() -> Self {
        let indexing = TextFieldIndexing::default().set_tokenizer(STEMMED);
        let stemmed =
            TextOptions::default().set_indexing_options(indexing.set_index_option(IndexRecordOption::WithFreqs));
        let mut schema = Schema::builder();
        Self {
            id: schema.add_text_field(ID, FAST),
            namespace: schema.add_text_field("namespace", STRING),
            exact: schema.add_text_field("exact", STRING),
            name: schema.add_text_field("name", stemmed.clone()),
            text: schema.add_text_field("text", stemmed),
            schema: schema.build(),
        }
    }

    /// What to look up for `query`, with weights. A word counts once however often it is said.
    fn terms(&self, query: &str) -> Vec<(Term, Score)> {
        let query = clip(query.trim(), MAX_QUERY);
        let mut stems = BTreeSet::new();
        stemmer().token_stream(&words(&query)).process(&mut |token| {
            stems.insert(token.text.clone());
        });
        let weighted = [(self.text, 1.0), (self.name, NAME_WEIGHT)];
        let inexact =
            stems.iter().flat_map(|stem| weighted.map(|(field, by)| (Term::from_field_text(field, stem), by)));
        inexact.chain([(Term::from_field_text(self.exact, &query.to_lowercase()), EXACT_WEIGHT)]).collect()
    }
}

fn stemmer() -> TextAnalyzer {
    TextAnalyzer::builder(WhitespaceTokenizer::default()).filter(Stemmer::new(Language::English)).build()
}

impl View {
    fn new(searcher: Searcher, previous: Option<&View>) -> tantivy::Result<Self> {
        let mut ids = HashMap::new();
        for segment in searcher.segment_readers() {
            let known = previous.and_then(|view| view.ids.get(&segment.segment_id())).cloned();
            ids.insert(segment.segment_id(), known.map_or_else(|| read_ids(segment), Ok)?);
        }
        Ok(Self { searcher, ids })
    }

    /// Scores term by term, not with tantivy's top-k collector. That one adds a document's scores
    /// in an order that depends on k, so equal tools would swap places from one page to the next.
    fn search(&self, terms: &[(Term, Score)], query: Query<'_>) -> tantivy::Result<Vec<ToolId>> {
        let scoring = EnableScoring::enabled_from_searcher(&self.searcher);
        let weigh = |(term, by): &(Term, Score)| {
            Ok((TermQuery::new(term.clone(), IndexRecordOption::WithFreqs).weight(scoring)?, *by))
        };
        let weights: Vec<(Box<dyn Weight>, Score)> = terms.iter().map(weigh).collect::<tantivy::Result<_>>()?;

        let mut hits = Vec::new();
        for segment in self.searcher.segment_readers() {
            let ids = &self.ids[&segment.segment_id()];
            let mut scores = vec![0.0; ids.len()];
            for (weight, by) in &weights {
                weight.for_each(segment, &mut |doc, score| scores[doc as usize] += f64::from(by * score))?;
            }
            let scored = (0..).zip(scores).zip(ids.iter());
            let found = scored.filter(|&((doc, score), _)| score > 0.0 && !segment.is_deleted(doc));
            // Positive floats sort as their bits do.
            hits.extend(found.map(|((_, score), id)| (f64::to_bits(score), Reverse(id))));
        }

        let mut hits = BinaryHeap::from(hits);
        let best_first = std::iter::from_fn(|| hits.pop()).map(|(_, Reverse(id))| id);
        Ok(best_first.filter(|id| (query.accept)(id)).take(query.limit).cloned().collect())
    }
}

fn read_ids(segment: &SegmentReader) -> tantivy::Result<Arc<[ToolId]>> {
    let damaged = || tantivy::TantivyError::InternalError("a document has no tool ID".into());
    let column = segment.fast_fields().str(ID)?.ok_or_else(damaged)?;
    let mut sorted = Vec::new();
    let mut stream = column.dictionary().stream()?;
    while stream.advance() {
        sorted.push(String::from_utf8_lossy(stream.key()).parse::<ToolId>().map_err(|_| damaged())?);
    }
    let id_of = |doc| column.term_ords(doc).next().and_then(|rank| sorted.get(rank as usize).cloned());
    (0..segment.max_doc()).map(|doc| id_of(doc).ok_or_else(damaged)).collect()
}
