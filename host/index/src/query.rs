//! From what someone has typed to the terms that it may stand for.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use tantivy::Result;

use crate::corpus::Corpus;
use crate::words::{is_cjk, stem, words};

/// The most different words of a query that count.
const MAX_WORDS: usize = 64;
/// The weight of a term that is longer or shorter than the word's own, whose weight is 1.
const OTHER_LENGTH_WEIGHT: f32 = 0.5;
/// The weight of a term that the word may be a typo of, for each edit.
const TYPO_WEIGHT: f32 = 0.6;
/// The weight of a term that is two words of the query run together.
const JOINED_WEIGHT: f32 = 0.7;
/// Of each kind of alternative to a word, only so many count: those that the most tools have.
const MAX_ALTERNATIVES: usize = 10;
/// How many terms and words are looked at to find the longer ones.
const MAX_TERMS_SEEN: usize = 2048;
const MAX_WORDS_SEEN: usize = 64;
/// The fewest letters in a word that is taken for a prefix.
const MIN_PREFIX: usize = 3;
/// The fewest letters in a shorter term.
const MIN_SHORTER: usize = 4;
/// The fewest letters in a word that may have a typo, and in one that may have two.
const MIN_FOR_TYPO: usize = 4;
const MIN_FOR_TWO_TYPOS: usize = 8;

pub(crate) struct ParsedQuery {
    /// A tool's score is the sum over these.
    pub clauses: Vec<Clause>,
    /// How many different words the query has.
    pub word_count: usize,
}

/// The terms that one word of the query may stand for. A tool scores by the best of them that it has.
pub(crate) type Clause = Vec<WeightedTerm>;

pub(crate) struct WeightedTerm {
    pub term: String,
    pub weight: f32,
}

/// A term, and how many tools have it.
type CountedTerm = (String, usize);

/// A word of the query, which stands for all those with its term.
struct QueryWord<'a> {
    word: &'a str,
    times: f32,
}

pub(crate) fn parse(query: &str, corpus: &Corpus) -> Result<ParsedQuery> {
    let text = words(query);
    let in_order: Vec<&str> = text.split_whitespace().collect();
    let mut by_term = BTreeMap::new();
    for &word in &in_order {
        let term = stem(word);
        if by_term.len() < MAX_WORDS || by_term.contains_key(&term) {
            by_term.entry(term).or_insert(QueryWord { word, times: 0.0 }).times += 1.0;
        }
    }

    let mut clauses = Vec::new();
    for (term, QueryWord { word, times }) in &by_term {
        let mut clause = expand(word, term, corpus)?;
        for alternative in &mut clause {
            alternative.weight *= times.sqrt();
        }
        clauses.push(clause);
    }
    // `web site` finds `website`.
    let joined: BTreeSet<_> =
        in_order.windows(2).take(MAX_WORDS).map(|pair| stem(&pair.concat()).into_owned()).collect();
    for term in joined {
        if !by_term.contains_key(term.as_str()) && corpus.count_tools_with(&term)? > 0 {
            clauses.push(vec![WeightedTerm { term, weight: JOINED_WEIGHT }]);
        }
    }
    Ok(ParsedQuery { clauses, word_count: by_term.len() })
}

/// BM25's inverse document frequency: how much it says about a tool that it has a term which so many `tools` have.
pub(crate) fn idf(tools: usize, corpus: &Corpus) -> f32 {
    let others = corpus.tool_count - tools.min(corpus.tool_count);
    ((others as f32 + 0.5) / (tools as f32 + 0.5)).ln_1p()
}

/// The `term` of `word`, and the longer, shorter and corrected terms that it may stand for.
fn expand(word: &str, term: &str, corpus: &Corpus) -> Result<Clause> {
    let tools_with_term = corpus.count_tools_with(term)?;
    let mut clause = Vec::new();
    if tools_with_term > 0 {
        clause.push(WeightedTerm { term: term.into(), weight: 1.0 });
    }
    if word.chars().all(|character| character.is_numeric() || is_cjk(character)) {
        return Ok(clause);
    }

    let mut alternatives = vec![
        (longer_terms(word, term, corpus)?, OTHER_LENGTH_WEIGHT),
        (shorter_terms(term, corpus)?, OTHER_LENGTH_WEIGHT),
    ];
    if tools_with_term == 0 {
        alternatives.extend(corrected_terms(word, corpus)?);
    }
    for (candidates, weight) in alternatives {
        for (other_term, tools) in commonest(candidates, term) {
            // A rarer alternative must not outscore the word itself.
            let cap =
                if tools_with_term > 0 { (idf(tools_with_term, corpus) / idf(tools, corpus)).min(1.0) } else { 1.0 };
            clause.push(WeightedTerm { term: other_term, weight: weight * cap });
        }
    }
    Ok(clause)
}

/// The terms of which `word` may be the start.
fn longer_terms(word: &str, term: &str, corpus: &Corpus) -> Result<Vec<CountedTerm>> {
    if word.chars().count() < MIN_PREFIX {
        return Ok(Vec::new());
    }
    let is_term_a_prefix = term.len() >= MIN_PREFIX;
    let mut found = if is_term_a_prefix { corpus.terms_starting_with(term, MAX_TERMS_SEEN)? } else { Vec::new() };
    // A word that is cut short may be longer than the stem of the whole word, so whole words are looked at too.
    let longer_words = corpus.words_starting_with(word, MAX_WORDS_SEEN)?;
    let their_terms = longer_words.iter().map(|longer| stem(longer).into_owned());
    found.extend(count_tools(their_terms.filter(|other| !(is_term_a_prefix && other.starts_with(term))), corpus)?);
    Ok(found)
}

/// The terms with which `term` starts.
fn shorter_terms(term: &str, corpus: &Corpus) -> Result<Vec<CountedTerm>> {
    count_tools(term.char_indices().skip(MIN_SHORTER).map(|(end, _)| term[..end].to_owned()), corpus)
}

/// The terms of the words that are fewest edits from `word`, and their weight, if any word is near enough.
fn corrected_terms(word: &str, corpus: &Corpus) -> Result<Option<(Vec<CountedTerm>, f32)>> {
    let max_edits = match word.chars().count() {
        MIN_FOR_TWO_TYPOS.. => 2,
        MIN_FOR_TYPO.. => 1,
        _ => 0,
    };
    for edits in 1..=max_edits {
        let near = corpus.words_near(word, edits)?;
        if !near.is_empty() {
            let terms = count_tools(near.iter().map(|near| stem(near).into_owned()), corpus)?;
            return Ok(Some((terms, TYPO_WEIGHT.powi(edits.into()))));
        }
    }
    Ok(None)
}

/// Those of `terms` that any tool has.
fn count_tools(terms: impl Iterator<Item = String>, corpus: &Corpus) -> Result<Vec<CountedTerm>> {
    let mut counted = Vec::new();
    for term in terms {
        let tools = corpus.count_tools_with(&term)?;
        if tools > 0 {
            counted.push((term, tools));
        }
    }
    Ok(counted)
}

/// The few `candidates` that the most tools have, each once, and without `except`.
fn commonest(mut candidates: Vec<CountedTerm>, except: &str) -> Vec<CountedTerm> {
    candidates.retain(|(term, _)| term != except);
    candidates.sort_by(|(one, one_tools), (other, other_tools)| {
        (Reverse(one_tools), one).cmp(&(Reverse(other_tools), other))
    });
    candidates.dedup();
    candidates.truncate(MAX_ALTERNATIVES);
    candidates
}
