//! All the shelves, under one dictionary. Replacing a shelf takes time for its own terms alone.

use std::collections::{BTreeMap, HashMap};
use std::ops::{Bound, Range};
use std::sync::Arc;

use toolcrib_core::{Namespace, ToolId};

use crate::shelf::{Posting, Shelf};

/// Its tools are numbered from 0, shelf after shelf.
#[derive(Default)]
pub(crate) struct Corpus {
    /// Each with the number of its first tool. A namespace that has gone leaves its slot to the next.
    slots: Vec<Option<(Arc<Shelf>, usize)>>,
    namespaces: HashMap<Namespace, usize>,
    pub terms: BTreeMap<Box<str>, Term>,
    pub words: BTreeMap<Box<str>, Word>,
    pub count: usize,
    /// The mean length of a tool, and of a name.
    pub mean_lengths: [f32; 2],
}

#[derive(Default)]
pub(crate) struct Term {
    /// How many tools have it.
    pub tools: usize,
    /// The slot of each shelf that has it, and where its postings are there.
    runs: Vec<(u32, Range<u32>)>,
}

/// A word as it was written, with what rules most typos out before its text is looked at.
#[derive(Clone, Copy)]
pub(crate) struct Word {
    shelves: u32,
    length: u32,
    letters: u32,
}

impl Word {
    pub fn new(text: &str) -> Self {
        let letters = text.chars().fold(0, |letters, c| letters | 1 << (u32::from(c) % 32));
        Self { shelves: 0, length: text.chars().count() as u32, letters }
    }

    pub fn could_be_within(&self, edits: u32, other: &Self) -> bool {
        self.length.abs_diff(other.length) <= edits && (self.letters ^ other.letters).count_ones() <= 2 * edits
    }
}

/// The entries of `dictionary` whose keys start with `prefix`.
pub(crate) fn starting<'a, V>(
    dictionary: &'a BTreeMap<Box<str>, V>,
    prefix: &str,
) -> impl Iterator<Item = (&'a str, &'a V)> + use<'a, V> {
    let end = format!("{prefix}{}", char::MAX);
    dictionary.range::<str, _>((Bound::Included(prefix), Bound::Excluded(&*end))).map(|(key, value)| (&**key, value))
}

/// Changes the entry under `key`, which is made by `new` if there is none. Only then is the key copied.
fn upsert<V>(dictionary: &mut BTreeMap<Box<str>, V>, key: &str, new: impl FnOnce() -> V, change: impl FnOnce(&mut V)) {
    match dictionary.get_mut(key) {
        Some(value) => change(value),
        None => change(dictionary.entry(key.into()).or_insert_with(new)),
    }
}

impl Corpus {
    /// Each takes the place of its namespace's last. Gives those, to be dropped outside any lock.
    pub fn replace(&mut self, shelves: Vec<(Namespace, Shelf)>) -> Vec<Arc<Shelf>> {
        let mut old = Vec::new();
        for (namespace, shelf) in shelves {
            old.extend(self.remove(&namespace));
            if !shelf.tools.is_empty() {
                self.add(namespace, shelf);
            }
        }
        let (mut count, mut lengths) = (0, [0; 2]);
        for (shelf, first) in self.slots.iter_mut().flatten() {
            (*first, count) = (count, count + shelf.tools.len());
            lengths = [lengths[0] + shelf.lengths[0], lengths[1] + shelf.lengths[1]];
        }
        (self.count, self.mean_lengths) = (count, lengths.map(|sum| sum.max(1) as f32 / count.max(1) as f32));
        old
    }

    fn add(&mut self, namespace: Namespace, shelf: Shelf) {
        let slot = self.slots.iter().position(Option::is_none).unwrap_or(self.slots.len());
        for (term, range) in shelf.terms() {
            upsert(&mut self.terms, term, Term::default, |it| {
                it.tools += range.len();
                it.runs.reserve_exact(usize::from(it.runs.is_empty()));
                it.runs.push((slot as u32, range));
            });
        }
        shelf.words().for_each(|word| upsert(&mut self.words, word, || Word::new(word), |it| it.shelves += 1));
        self.slots.resize_with(self.slots.len().max(slot + 1), || None);
        self.slots[slot] = Some((Arc::new(shelf), 0));
        self.namespaces.insert(namespace, slot);
    }

    fn remove(&mut self, namespace: &Namespace) -> Option<Arc<Shelf>> {
        let slot = self.namespaces.remove(namespace)?;
        let (shelf, _) = self.slots[slot].take()?;
        for (term, range) in shelf.terms() {
            let own = self.terms.get_mut(term)?;
            own.tools -= range.len();
            own.runs.retain(|(other, _)| *other as usize != slot);
            (own.tools == 0).then(|| self.terms.remove(term));
        }
        for word in shelf.words() {
            let own = self.words.get_mut(word)?;
            own.shelves -= 1;
            (own.shelves == 0).then(|| self.words.remove(word));
        }
        Some(shelf)
    }

    /// Each shelf, and the number of its first tool.
    pub fn shelves(&self) -> impl Iterator<Item = &(Arc<Shelf>, usize)> {
        self.slots.iter().flatten()
    }

    /// The postings of `term` on each shelf that has any, with that shelf and the number of its first tool.
    pub fn runs<'a>(&'a self, term: &'a Term) -> impl Iterator<Item = (&'a [Posting], &'a Shelf, usize)> {
        term.runs.iter().filter_map(|(slot, range)| {
            let (shelf, first) = self.slots[*slot as usize].as_ref()?;
            Some((&shelf.postings[range.start as usize..range.end as usize], &**shelf, *first))
        })
    }

    /// The number and the ID of each tool that has `term`.
    pub fn having(&self, term: &str) -> impl Iterator<Item = (usize, &ToolId)> {
        self.terms.get(term).into_iter().flat_map(|term| self.runs(term)).flat_map(|(postings, shelf, first)| {
            postings.iter().map(move |it| (first + it.tool as usize, &shelf.tools[it.tool as usize].0))
        })
    }
}
