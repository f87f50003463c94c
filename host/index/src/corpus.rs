//! Reading tantivy's index as it is at one moment. Deleted documents count for nothing here, so no ranking depends on
//! the order in which tools came and went.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tantivy::fastfield::AliveBitSet;
use tantivy::postings::TermInfo;
use tantivy::query::FuzzyTermQuery;
use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, InvertedIndexReader, Result, Searcher, SegmentReader, Term};
use toolcrib_core::Namespace;

use crate::namespace::{IndexedTool, Lengths, NamespaceTools};
use crate::schema::{Fields, POSITION};

/// All the tools. They are numbered from 0, namespace after namespace.
#[derive(Default)]
pub(crate) struct Corpus {
    pub namespaces: Vec<Arc<NamespaceTools>>,
    /// The number of each namespace's first tool.
    first_numbers: Vec<usize>,
    segments: Vec<Segment>,
    pub tool_count: usize,
    /// The mean of the tools' [`Lengths`].
    pub mean_length: f32,
    pub mean_name_length: f32,
}

/// One term in one tool.
#[derive(Clone, Copy)]
pub(crate) struct Hit {
    /// The tool's number.
    pub tool: usize,
    /// How often the tool has the term, with each part counted as often as its boost says.
    pub frequency: u32,
    pub lengths: Lengths,
    pub is_in_name: bool,
    pub is_in_namespace: bool,
}

/// One of tantivy's segments, with its fields opened.
struct Segment {
    terms: Arc<InvertedIndexReader>,
    name_terms: Arc<InvertedIndexReader>,
    namespace_terms: Arc<InvertedIndexReader>,
    whole_names: Arc<InvertedIndexReader>,
    words: Arc<InvertedIndexReader>,
    fields: Fields,
    /// Which documents have not been deleted, if any has.
    alive: Option<AliveBitSet>,
    /// The tool of each document, by the document's ID. A deleted document has none.
    tools: Vec<Option<ToolOfDocument>>,
}

#[derive(Clone, Copy)]
struct ToolOfDocument {
    number: u32,
    lengths: Lengths,
}

impl Corpus {
    pub fn new(
        searcher: &Searcher,
        fields: Fields,
        by_name: &BTreeMap<Namespace, Arc<NamespaceTools>>,
    ) -> Result<Self> {
        let mut corpus = Self::default();
        for reader in searcher.segment_readers() {
            corpus.segments.push(Segment::open(reader, fields)?);
        }
        for (namespace, tools) in by_name {
            for (segment, reader) in corpus.segments.iter_mut().zip(searcher.segment_readers()) {
                segment.link_documents(reader, namespace, &tools.tools, corpus.tool_count)?;
            }
            corpus.namespaces.push(tools.clone());
            corpus.first_numbers.push(corpus.tool_count);
            corpus.tool_count += tools.tools.len();
        }
        let total_length: u64 = corpus.tools().map(|tool| u64::from(tool.lengths.all)).sum();
        let total_name_length: u64 = corpus.tools().map(|tool| u64::from(tool.lengths.name)).sum();
        corpus.mean_length = total_length.max(1) as f32 / corpus.tool_count.max(1) as f32;
        corpus.mean_name_length = total_name_length.max(1) as f32 / corpus.tool_count.max(1) as f32;
        Ok(corpus)
    }

    /// Every tool, in the order of their numbers.
    pub fn tools(&self) -> impl Iterator<Item = &IndexedTool> {
        self.namespaces.iter().flat_map(|namespace| &namespace.tools)
    }

    pub fn tool(&self, number: usize) -> &IndexedTool {
        let namespace = self.first_numbers.partition_point(|&first| first <= number) - 1;
        &self.namespaces[namespace].tools[number - self.first_numbers[namespace]]
    }

    /// How many tools have `term`.
    pub fn count_tools_with(&self, term: &str) -> Result<usize> {
        let mut count = 0;
        for segment in &self.segments {
            if let Some(postings) = segment.terms.terms().get(term)? {
                count += segment.count_alive(&segment.terms, &postings)?;
            }
        }
        Ok(count)
    }

    /// Replaces the contents of `hits` with each tool that has `term`.
    pub fn find_hits(&self, term: &str, hits: &mut Vec<Hit>) -> Result<()> {
        hits.clear();
        for segment in &self.segments {
            segment.add_hits(term, hits)?;
        }
        Ok(())
    }

    /// The numbers of the tools whose whole name is `name`, in any case.
    pub fn tools_named(&self, name: &str) -> Result<Vec<usize>> {
        let name = name.to_lowercase();
        let mut numbers = Vec::new();
        for segment in &self.segments {
            let documents = documents_with(&segment.whole_names, &name)?;
            let tools = documents.into_iter().filter_map(|document| segment.tools[document as usize]);
            numbers.extend(tools.map(|tool| tool.number as usize));
        }
        Ok(numbers)
    }

    /// The first `limit` terms that start with `prefix`, in order, and how many tools have each.
    pub fn terms_starting_with(&self, prefix: &str, limit: usize) -> Result<Vec<(String, usize)>> {
        self.starting_with(|segment| &segment.terms, prefix, limit)
    }

    /// The first `limit` words that start with `prefix`, in order.
    pub fn words_starting_with(&self, prefix: &str, limit: usize) -> Result<Vec<String>> {
        let found = self.starting_with(|segment| &segment.words, prefix, limit)?;
        Ok(found.into_iter().map(|(word, _namespaces)| word).collect())
    }

    fn starting_with(
        &self,
        field: fn(&Segment) -> &InvertedIndexReader,
        prefix: &str,
        limit: usize,
    ) -> Result<Vec<(String, usize)>> {
        let end = format!("{prefix}{}", char::MAX);
        let mut counts = BTreeMap::<String, usize>::new();
        for segment in &self.segments {
            let mut entries = field(segment).terms().range().ge(prefix).lt(&end).into_stream()?;
            let mut taken = 0;
            while taken < limit
                && let Some((text, postings)) = entries.next()
            {
                let count = segment.count_alive(field(segment), postings)?;
                if count > 0 {
                    *counts.entry(String::from_utf8_lossy(text).into()).or_default() += count;
                    taken += 1;
                }
            }
        }
        Ok(counts.into_iter().take(limit).collect())
    }

    /// The words that are at most `edits` from `word`. Swapping two neighbours is one edit.
    pub fn words_near(&self, word: &str, edits: u8) -> Result<BTreeSet<String>> {
        let mut near = BTreeSet::new();
        let Some(first) = self.segments.first() else {
            return Ok(near);
        };
        let automaton =
            FuzzyTermQuery::new(Term::from_field_text(first.fields.words, word), edits, true).automaton()?;
        for segment in &self.segments {
            let mut entries = segment.words.terms().search(&automaton).into_stream()?;
            while let Some((text, postings)) = entries.next() {
                if segment.count_alive(&segment.words, postings)? > 0 {
                    near.insert(String::from_utf8_lossy(text).into());
                }
            }
        }
        Ok(near)
    }
}

impl Segment {
    fn open(reader: &SegmentReader, fields: Fields) -> Result<Self> {
        Ok(Self {
            terms: reader.inverted_index(fields.terms)?,
            name_terms: reader.inverted_index(fields.name_terms)?,
            namespace_terms: reader.inverted_index(fields.namespace_terms)?,
            whole_names: reader.inverted_index(fields.whole_name)?,
            words: reader.inverted_index(fields.words)?,
            fields,
            alive: reader.alive_bitset().cloned(),
            tools: vec![None; reader.max_doc() as usize],
        })
    }

    /// Notes which of the segment's documents are the `tools` of `namespace`, of which the first has `first_number`.
    fn link_documents(
        &mut self,
        reader: &SegmentReader,
        namespace: &Namespace,
        tools: &[IndexedTool],
        first_number: usize,
    ) -> Result<()> {
        let documents = documents_with(&*reader.inverted_index(self.fields.namespace)?, namespace.as_str())?;
        if documents.is_empty() {
            return Ok(());
        }
        let positions = reader.fast_fields().u64(POSITION)?;
        for document in documents {
            // The document of a namespace's words has no position.
            if !reader.is_deleted(document)
                && let Some(position) = positions.first(document)
            {
                let number = (first_number + position as usize) as u32;
                self.tools[document as usize] =
                    Some(ToolOfDocument { number, lengths: tools[position as usize].lengths });
            }
        }
        Ok(())
    }

    /// How many documents that have not been deleted are among `postings`, which belong to `field`.
    fn count_alive(&self, field: &InvertedIndexReader, postings: &TermInfo) -> Result<usize> {
        let count = match &self.alive {
            Some(alive) => {
                field.read_postings_from_terminfo(postings, IndexRecordOption::Basic)?.doc_freq_given_deletes(alive)
            }
            None => postings.doc_freq,
        };
        Ok(count as usize)
    }

    fn add_hits(&self, term: &str, hits: &mut Vec<Hit>) -> Result<()> {
        let Some(postings) = self.terms.terms().get(term)? else {
            return Ok(());
        };
        // Both lists are in order, and are parts of the list that is walked below.
        let mut in_name = documents_with(&self.name_terms, term)?.into_iter().peekable();
        let mut in_namespace = documents_with(&self.namespace_terms, term)?.into_iter().peekable();
        let mut block = self.terms.read_block_postings_from_terminfo(&postings, IndexRecordOption::WithFreqs)?;
        while !block.docs().is_empty() {
            for (document, &frequency) in block.docs().iter().zip(block.freqs()) {
                let is_in_name = in_name.next_if_eq(document).is_some();
                let is_in_namespace = in_namespace.next_if_eq(document).is_some();
                if let Some(ToolOfDocument { number, lengths }) = self.tools[*document as usize] {
                    hits.push(Hit { tool: number as usize, frequency, lengths, is_in_name, is_in_namespace });
                }
            }
            block.advance();
        }
        Ok(())
    }
}

/// The documents that have `text` in `field`, in order, deleted ones included.
fn documents_with(field: &InvertedIndexReader, text: &str) -> Result<Vec<DocId>> {
    let Some(postings) = field.terms().get(text)? else {
        return Ok(Vec::new());
    };
    let mut documents = Vec::with_capacity(postings.doc_freq as usize);
    let mut block = field.read_block_postings_from_terminfo(&postings, IndexRecordOption::Basic)?;
    while !block.docs().is_empty() {
        documents.extend_from_slice(block.docs());
        block.advance();
    }
    Ok(documents)
}
