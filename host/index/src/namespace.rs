//! The tools of one namespace, indexed. It never changes: a change to them makes a new one.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;

use toolcrib_core::{CancellationToken, IndexUpdate, Tool, ToolId};

use crate::document::{self, Boosts, Part};
use crate::semantic::Vector;
use crate::words::stem;

pub(crate) struct Shelf {
    pub tools: Vec<(ToolId, Tool)>,
    /// Those of each term stand together.
    pub postings: Vec<Posting>,
    /// Each term on a line, and where its postings end.
    terms: (String, Vec<u32>),
    /// Each word on a line, as it was written.
    words: String,
    /// The lengths of all its tools together, and of all their names.
    pub lengths: [u64; 2],
    /// In the order of the tools, once all have been embedded.
    pub vectors: OnceLock<Vec<Vector>>,
}

/// One term in one tool, with all that scoring needs, so that it looks nothing up.
#[derive(Clone, Copy, Default)]
pub(crate) struct Posting {
    pub tool: u32,
    /// With each part counted as often as its boost says.
    pub frequency: u16,
    pub length: u16,
    /// 0 unless the term is in the name.
    pub name_length: u8,
    pub is_in_namespace: bool,
}

/// The term under which a tool is found by its whole name. No word has this sign.
pub(crate) fn whole_name(name: &str) -> String {
    format!("={}", name.to_lowercase())
}

/// The postings so far. Each word is stemmed once.
#[derive(Default)]
struct Draft {
    places: HashMap<String, usize>,
    places_of_words: HashMap<String, usize>,
    postings: Vec<Vec<Posting>>,
}

impl Draft {
    fn place(&mut self, term: String) -> usize {
        *self.places.entry(term).or_insert_with(|| {
            self.postings.push(Vec::new());
            self.postings.len() - 1
        })
    }

    fn place_of_word(&mut self, word: &str) -> usize {
        if let Some(&place) = self.places_of_words.get(word) {
            return place;
        }
        let place = self.place(stem(word).into());
        self.places_of_words.insert(word.into(), place);
        place
    }

    /// Gives the tool's length, and its name's.
    fn add(&mut self, tool: u32, (id, definition): &(ToolId, Tool), boosts: Boosts) -> [u64; 2] {
        let parts = document::parts(id, definition, boosts);
        let count = |text: &str| text.split_whitespace().count();
        let length = parts.iter().map(|(_, text, times)| count(text) * usize::from(*times)).sum::<usize>();
        let name_length =
            parts.iter().filter(|(part, ..)| *part == Part::Name).map(|(_, text, _)| count(text)).sum::<usize>();
        let blank = Posting { tool, length: length.try_into().unwrap_or(u16::MAX), ..Posting::default() };
        for (part, text, times) in parts.iter().filter(|(.., times)| *times > 0) {
            for word in text.split_whitespace() {
                let place = self.place_of_word(word);
                let list = &mut self.postings[place];
                let mut posting = list.pop_if(|last| last.tool == tool).unwrap_or(blank);
                posting.frequency = posting.frequency.saturating_add((*times).into());
                posting.is_in_namespace |= *part == Part::Namespace;
                if *part == Part::Name {
                    posting.name_length = name_length.try_into().unwrap_or(u8::MAX);
                }
                list.push(posting);
            }
        }
        let place = self.place(whole_name(id.name()));
        self.postings[place].push(blank);
        [blank.length.into(), name_length as u64]
    }
}

impl Shelf {
    /// Gives none if it is cancelled.
    pub fn new(IndexUpdate { tools, .. }: IndexUpdate, boosts: Boosts, cancel: &CancellationToken) -> Option<Self> {
        let (mut draft, mut lengths) = (Draft::default(), [0; 2]);
        for (at, tool) in (0..).zip(&tools) {
            let own = (!cancel.is_cancelled()).then(|| draft.add(at, tool, boosts))?;
            lengths = [lengths[0] + own[0], lengths[1] + own[1]];
        }
        let (mut postings, mut terms) =
            (Vec::with_capacity(draft.postings.iter().map(Vec::len).sum()), (String::new(), Vec::new()));
        for (term, place) in draft.places {
            postings.extend(std::mem::take(&mut draft.postings[place]));
            terms.0.extend([&term, "\n"]);
            terms.1.push(postings.len() as u32);
        }
        let words = draft.places_of_words.keys().flat_map(|word| [word, "\n"]).collect();
        Some(Self { tools, postings, terms, words, lengths, vectors: OnceLock::new() })
    }

    /// Each term, and where its postings are.
    pub fn terms(&self) -> impl Iterator<Item = (&str, Range<u32>)> {
        let ranges = self.terms.1.iter().scan(0, |start, &end| Some(std::mem::replace(start, end)..end));
        self.terms.0.lines().zip(ranges)
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.words.lines()
    }
}
