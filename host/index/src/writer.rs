//! Putting tools into tantivy's index.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tantivy::indexer::{IndexWriterOptions, LogMergePolicy};
use tantivy::{Index, IndexWriter, ReloadPolicy, TantivyDocument, Term};
use toolcrib_core::{CancellationToken, IndexUpdate, Namespace, Tool, ToolId};

use crate::corpus::Corpus;
use crate::document::{self, Boosts, PartKind};
use crate::namespace::{IndexedTool, Lengths, NamespaceTools};
use crate::schema::{self, Fields};
use crate::words::stem;

/// A segment is written anew once this share of its documents has been deleted, since every search steps over those.
const MAX_DELETED_SHARE: f32 = 0.25;

/// The index, and the tools that are in it.
pub(crate) struct Writer {
    index: Index,
    fields: Fields,
    boosts: Boosts,
    namespaces: BTreeMap<Namespace, Arc<NamespaceTools>>,
}

impl Writer {
    pub fn new(boosts: Boosts) -> Self {
        let (schema, fields) = schema::build();
        Self { index: Index::create_in_ram(schema), fields, boosts, namespaces: BTreeMap::new() }
    }

    /// Replaces the tools of each updated namespace, and gives the corpus to search from now on. If it is cancelled, it
    /// changes nothing and gives none.
    pub fn apply(&mut self, updates: Vec<IndexUpdate>, cancel: &CancellationToken) -> tantivy::Result<Option<Corpus>> {
        // tantivy's writer has threads and buffers, so there is one only during an update.
        let writer = self.index.writer_with_options(IndexWriterOptions::builder().num_merge_threads(1).build());
        let mut writer: IndexWriter = writer?;
        let mut merge_policy = LogMergePolicy::default();
        merge_policy.set_del_docs_ratio_before_merge(MAX_DELETED_SHARE);
        writer.set_merge_policy(Box::new(merge_policy));

        let mut namespaces = self.namespaces.clone();
        for update in updates {
            writer.delete_term(Term::from_field_text(self.fields.namespace, update.namespace.as_str()));
            if update.tools.is_empty() {
                namespaces.remove(&update.namespace);
                continue;
            }
            let Some(tools) = self.add_namespace(&writer, &update.namespace, update.tools, cancel)? else {
                return Ok(None);
            };
            namespaces.insert(update.namespace, Arc::new(tools));
        }
        writer.commit()?;
        self.namespaces = namespaces;
        writer.wait_merging_threads()?;

        let reader = self.index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        Corpus::new(&reader.searcher(), self.fields, &self.namespaces).map(Some)
    }

    /// Adds the documents of one namespace. Gives none if it is cancelled.
    fn add_namespace(
        &self,
        writer: &IndexWriter,
        namespace: &Namespace,
        tools: Vec<(ToolId, Tool)>,
        cancel: &CancellationToken,
    ) -> tantivy::Result<Option<NamespaceTools>> {
        let mut stems = Stems::default();
        let mut indexed = NamespaceTools::default();
        indexed.tools.reserve_exact(tools.len());
        for (position, (id, tool)) in tools.into_iter().enumerate() {
            if cancel.is_cancelled() {
                return Ok(None);
            }
            let (mut document, lengths) = self.document_of(&id, &tool, &mut stems);
            document.add_text(self.fields.namespace, namespace.as_str());
            document.add_u64(self.fields.position, position as u64);
            writer.add_document(document)?;
            indexed.tools.push(IndexedTool { id, tool, lengths });
        }

        let mut vocabulary = TantivyDocument::new();
        vocabulary.add_text(self.fields.namespace, namespace.as_str());
        for word in stems.by_word.keys() {
            vocabulary.add_text(self.fields.words, word);
        }
        writer.add_document(vocabulary)?;
        Ok(Some(indexed))
    }

    fn document_of(&self, id: &ToolId, tool: &Tool, stems: &mut Stems) -> (TantivyDocument, Lengths) {
        let mut document = TantivyDocument::new();
        document.add_text(self.fields.whole_name, id.name().to_lowercase());
        let mut length = 0;
        let mut name_length = 0;
        for part in document::parts(id, tool, self.boosts) {
            let word_count = part.words.split_whitespace().count();
            length += word_count * usize::from(part.boost);
            if part.kind == PartKind::Name {
                name_length = word_count;
            }
            if part.boost == 0 {
                continue;
            }
            let terms = stems.stem_all(&part.words);
            for _ in 0..part.boost {
                document.add_text(self.fields.terms, &terms);
            }
            match part.kind {
                PartKind::Name => document.add_text(self.fields.name_terms, &terms),
                PartKind::Namespace => document.add_text(self.fields.namespace_terms, &terms),
                PartKind::Other => {}
            }
        }
        let all = length.try_into().unwrap_or(u16::MAX);
        (document, Lengths { all, name: name_length.try_into().unwrap_or(u8::MAX) })
    }
}

/// The words that have been met, so that each is stemmed only once.
#[derive(Default)]
struct Stems {
    by_word: HashMap<String, String>,
}

impl Stems {
    /// The term of each of `words`, which are separated by spaces, as the result's are.
    fn stem_all(&mut self, words: &str) -> String {
        let mut terms = String::with_capacity(words.len());
        for word in words.split_whitespace() {
            match self.by_word.get(word) {
                Some(term) => terms.push_str(term),
                None => {
                    let term = stem(word).into_owned();
                    terms.push_str(&term);
                    self.by_word.insert(word.into(), term);
                }
            }
            terms.push(' ');
        }
        terms
    }
}
