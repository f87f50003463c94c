//! Scoring every tool against a query, and picking the best.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tantivy::Result;
use toolcrib_core::{Query, ToolId};

use crate::corpus::{Corpus, Hit};
use crate::query::{self, idf};
use crate::words::is_stop_word;

/// BM25's constant for how soon the repeats of a term stop counting.
const K1: f32 = 1.2;
/// BM25's constant for how much a long text is held against a tool.
const B: f32 = 0.5;
/// What a term adds by being in the name, and by being in the namespace.
const IN_NAME: f32 = 0.5;
const IN_NAMESPACE: f32 = 0.3;
/// What a query adds by being a tool's whole name or ID. No other score comes near.
const NAME_IN_ANY_CASE: f32 = 1000.0;
const EXACT_NAME: f32 = 2000.0;
const ID_IN_ANY_CASE: f32 = 3000.0;
const EXACT_ID: f32 = 4000.0;
/// Strengths are summed as integers, in units of one over this.
const FIXED_POINT: f32 = 65536.0;

/// The best that a tool has scored in the last clause that it has matched.
#[derive(Clone, Copy, Default)]
struct BestInClause {
    /// Counted from 1.
    clause: u32,
    score: f32,
}

/// The score of each tool, by its number. Scores are scaled to compare from one query and one catalogue to the next.
pub(crate) fn scores(text: &str, corpus: &Corpus) -> Result<Vec<f32>> {
    let query = query::parse(text, corpus)?;
    let scale = 1.0 / (idf(1, corpus) * (query.word_count.max(1) as f32).sqrt());
    let mut scores = vec![0.0; corpus.tool_count];
    let mut best = vec![BestInClause::default(); corpus.tool_count];
    let mut hits = Vec::new();
    let mut strengths = Vec::new();
    for (clause_number, clause) in (1..).zip(query.clauses) {
        for alternative in clause {
            corpus.find_hits(&alternative.term, &mut hits)?;
            strengths.clear();
            strengths.extend(hits.iter().map(|hit| strength(hit, corpus)));
            let worth = scale * alternative.weight * worth_of_term(&strengths, corpus);
            for (hit, strength) in hits.iter().zip(&strengths) {
                // Within a clause, a tool gains only by as much as this term beats the best before it.
                let before = if best[hit.tool].clause == clause_number { best[hit.tool].score } else { 0.0 };
                let score = (worth * strength).max(before);
                scores[hit.tool] += score - before;
                best[hit.tool] = BestInClause { clause: clause_number, score };
            }
        }
    }
    Ok(scores)
}

/// How strongly a tool has a term.
fn strength(hit: &Hit, corpus: &Corpus) -> f32 {
    let mut strength = bm25_frequency(hit.frequency as f32, hit.lengths.all.into(), corpus.mean_length);
    if hit.is_in_name {
        strength += IN_NAME * bm25_frequency(1.0, hit.lengths.name.into(), corpus.mean_name_length);
    }
    if hit.is_in_namespace {
        strength += IN_NAMESPACE;
    }
    strength
}

/// BM25's factor for a term that comes `frequency` times in a text of `length` words.
fn bm25_frequency(frequency: f32, length: f32, mean_length: f32) -> f32 {
    frequency * (K1 + 1.0) / (frequency + K1 * (1.0 - B) + K1 * B / mean_length * length)
}

/// What a term is worth, given how strongly each tool has it that has it at all. A word that tools use only in passing
/// says less than one that is their subject.
fn worth_of_term(strengths: &[f32], corpus: &Corpus) -> f32 {
    // A sum of floats would depend on the order in which the tools came.
    let sum: u64 = strengths.iter().map(|strength| u64::from((strength * FIXED_POINT) as u32)).sum();
    let mean_strength = sum as f32 / FIXED_POINT / strengths.len() as f32;
    idf(strengths.len(), corpus) * mean_strength.sqrt()
}

/// The best tools by `scores`, after those that the query names exactly. Equals go by their IDs.
pub(crate) fn best(mut scores: Vec<f32>, query: Query<'_>, corpus: &Corpus) -> Result<Vec<ToolId>> {
    add_exact_matches(&mut scores, query.text.trim(), corpus)?;

    // The worst that is kept is on top of the heap. Positive floats sort as their bits do.
    let mut kept = BinaryHeap::new();
    let mut lowest_useful_score = f32::MIN_POSITIVE;
    for (number, &score) in scores.iter().enumerate() {
        if score >= lowest_useful_score {
            let id = &corpus.tool(number).id;
            let entry = (Reverse(score.to_bits()), id);
            let is_among_best = kept.len() < query.limit || kept.peek() > Some(&entry);
            if is_among_best && (query.accept)(id) {
                kept.push(entry);
            }
            if kept.len() > query.limit {
                kept.pop();
                if let Some((Reverse(worst), _)) = kept.peek() {
                    lowest_useful_score = f32::from_bits(*worst);
                }
            }
        }
    }
    Ok(kept.into_sorted_vec().into_iter().map(|(_, id)| id.clone()).collect())
}

fn add_exact_matches(scores: &mut [f32], text: &str, corpus: &Corpus) -> Result<()> {
    for number in corpus.tools_named(text)? {
        scores[number] += if corpus.tool(number).id.name() == text { EXACT_NAME } else { NAME_IN_ANY_CASE };
    }
    if let Some((namespace, name)) = text.split_once(':') {
        for number in corpus.tools_named(name)? {
            let id = &corpus.tool(number).id;
            if id.namespace().eq_ignore_ascii_case(namespace) {
                scores[number] += if id.as_str() == text { EXACT_ID } else { ID_IN_ANY_CASE };
            }
        }
    }
    // A stop word is not indexed, yet a plugin may well be called `hello`.
    if is_stop_word(&text.to_ascii_lowercase()) {
        for (score, tool) in scores.iter_mut().zip(corpus.tools()) {
            let mut parts = tool.id.as_str().split(|character: char| !character.is_alphanumeric());
            if parts.any(|part| part.eq_ignore_ascii_case(text)) {
                *score += 1.0;
            }
        }
    }
    Ok(())
}
