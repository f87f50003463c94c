//! From what someone has typed to the terms that it may stand for.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::corpus::{Corpus, Term, Word, starting};
use crate::words::{is_cjk, stem, words};

/// The most different words of a query that count.
const MAX_WORDS: usize = 64;
/// What a term counts for, beside the word itself: one that is longer or shorter, a typo for each edit, and two words run together.
const OTHER_LENGTH: f32 = 0.5;
const TYPO: f32 = 0.6;
const JOINED: f32 = 0.7;
/// Of each kind of other form, the commonest few count. Only so many terms and words are looked at to find them.
const MAX_FORMS: usize = 10;
const MAX_TERMS_SEEN: usize = 2048;
const MAX_WORDS_SEEN: usize = 64;
/// The fewest letters in a prefix, in a shorter form, in a word that may have a typo, and in one that may have two.
const MIN_PREFIX: usize = 3;
const MIN_SHORTER: usize = 4;
const MIN_TYPO: usize = 4;
const MIN_TWO_TYPOS: usize = 8;

/// One thing that is asked for: a tool scores by the best of these terms that it has, times that term's weight.
pub(crate) type Wish<'a> = Vec<(&'a Term, f32)>;

impl Corpus {
    /// The wishes in `query`, and how many different words it has.
    pub fn wishes(&self, query: &str) -> (Vec<Wish<'_>>, usize) {
        let text = words(query);
        let (said, mut counts) = (text.split_whitespace().collect::<Vec<_>>(), BTreeMap::new());
        for &word in &said {
            let term = stem(word);
            if counts.len() < MAX_WORDS || counts.contains_key(&term) {
                counts.entry(term).or_insert((word, 0.0)).1 += 1.0_f32;
            }
        }
        let mut wishes = Vec::new();
        for (term, (word, count)) in &counts {
            wishes
                .push(self.forms(word, term).into_iter().map(|(form, weight)| (form, weight * count.sqrt())).collect());
        }
        // `web site` finds `website`.
        let pairs = said.windows(2).take(MAX_WORDS).map(|pair| stem(&pair.concat()).into_owned());
        let joined: BTreeMap<_, _> = pairs.filter_map(|it| self.terms.get_key_value(&*it)).collect();
        wishes.extend(
            joined.into_iter().filter(|(it, _)| !counts.contains_key(&***it)).map(|(_, term)| vec![(term, JOINED)]),
        );
        (wishes, counts.len())
    }

    /// How much it says about a tool that it has a term which `tools` have.
    pub fn rarity(&self, tools: usize) -> f32 {
        (((self.count - tools.min(self.count)) as f32 + 0.5) / (tools as f32 + 0.5)).ln_1p()
    }

    /// The `term` of `word`, and its other forms.
    fn forms(&self, word: &str, term: &str) -> Wish<'_> {
        let (own, length) = (self.terms.get(term), word.chars().count());
        let mut wish = Vec::from_iter(own.map(|own| (own, 1.0)));
        if word.chars().all(|c| c.is_numeric() || is_cjk(c)) {
            return wish;
        }
        let known = |term: &str| self.terms.get_key_value(term).map(|(text, term)| (&**text, term));
        let mut add = |mut found: Vec<_>, weight: f32| {
            found.retain(|(text, _): &(&str, &Term)| *text != term);
            let order = |&(text, term): &(_, &Term)| (Reverse(term.tools), text);
            if found.len() > 2 * MAX_FORMS {
                found.select_nth_unstable_by_key(2 * MAX_FORMS, order);
                found.truncate(2 * MAX_FORMS);
            }
            found.sort_by_key(order);
            found.dedup_by_key(|(text, _)| *text);
            // A rarer form must not outscore the word itself.
            let cap = |form: &Term| own.map_or(1.0, |own| (self.rarity(own.tools) / self.rarity(form.tools)).min(1.0));
            wish.extend(found.into_iter().take(MAX_FORMS).map(|(_, form)| (form, weight * cap(form))));
        };
        if length >= MIN_PREFIX {
            // A word that is cut short may be longer than the stem of the whole one.
            let by_word = starting(&self.words, word).take(MAX_WORDS_SEEN).filter_map(|(it, _)| known(&stem(it)));
            let by_term = starting(&self.terms, term).take(if term.len() >= MIN_PREFIX { MAX_TERMS_SEEN } else { 0 });
            add(
                by_term.chain(by_word.filter(|(text, _)| term.len() < MIN_PREFIX || !text.starts_with(term))).collect(),
                OTHER_LENGTH,
            );
        }
        add(term.char_indices().skip(MIN_SHORTER).filter_map(|(end, _)| known(&term[..end])).collect(), OTHER_LENGTH);
        if own.is_none() && length >= MIN_TYPO {
            let (edits, near) = self.nearest(word, if length >= MIN_TWO_TYPOS { 2 } else { 1 });
            add(near.filter_map(|it| known(&stem(it))).collect(), TYPO.powi(edits as i32));
        }
        wish
    }

    /// The words that are fewest edits from `word`, if that is at most `most`, and how many edits that is.
    fn nearest(&self, word: &str, most: u32) -> (usize, impl Iterator<Item = &str>) {
        let own = Word::new(word);
        let plausible = self.words.iter().filter(|(_, it)| it.could_be_within(most, &own));
        let near: Vec<_> = plausible.map(|(text, _)| (strsim::osa_distance(word, text), &**text)).collect();
        let least = near.iter().map(|(edits, _)| *edits).fold(most as usize, usize::min);
        (least, near.into_iter().filter(move |(edits, _)| *edits == least).map(|(_, text)| text))
    }
}
