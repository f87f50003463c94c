//! Scoring every tool against a query, and picking the best.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use toolcrib_core::{Query, ToolId};

use crate::corpus::{Corpus, Term};
use crate::shelf::{Posting, whole_name};
use crate::words::is_stop_word;

/// BM25's two constants: how soon repeats stop counting, and how much a long text is held against a tool.
const K1: f32 = 1.2;
const B: f32 = 0.5;
/// What a term adds by being in the name, and by being in the namespace.
const IN_NAME: f32 = 0.5;
const IN_NAMESPACE: f32 = 0.3;
/// For a query that is a tool's whole name, twice if its case fits too, and again for its whole ID. No other score comes near.
const EXACT: f32 = 1000.0;

impl Corpus {
    /// By the number of each tool. They compare from one query and one catalogue to the next.
    pub fn scores(&self, query: &str) -> Vec<f32> {
        let (wishes, words) = self.wishes(query);
        let scale = 1.0 / (self.rarity(1) * (words.max(1) as f32).sqrt());
        let (mut scores, mut hits) = (vec![0.0; self.count], Vec::new());
        // For each tool, the last wish that it has met, and how well. Only a better form of that wish adds more.
        let mut met = vec![(0_u32, 0.0_f32); self.count];
        for (number, wish) in (1..).zip(wishes) {
            for (term, weight) in wish {
                let worth = scale * weight * self.match_term(term, &mut hits);
                for &(tool, strength) in &hits {
                    let (before, now) = (if met[tool].0 == number { met[tool].1 } else { 0.0 }, worth * strength);
                    scores[tool] += (now - before).max(0.0);
                    met[tool] = (number, now.max(before));
                }
            }
        }
        scores
    }

    /// Leaves in `hits` how strongly each tool has `term`, and gives what the term is worth.
    fn match_term(&self, term: &Term, hits: &mut Vec<(usize, f32)>) -> f32 {
        let [per_word, per_word_of_name] = self.mean_lengths.map(|mean| K1 * B / mean);
        let saturated = |frequency: f32, bulk: f32| frequency * (K1 + 1.0) / (frequency + K1 * (1.0 - B) + bulk);
        let strength = |it: &Posting| {
            let in_name =
                IN_NAME * saturated(it.name_length.min(1).into(), per_word_of_name * f32::from(it.name_length));
            saturated(it.frequency.into(), per_word * f32::from(it.length))
                + in_name
                + IN_NAMESPACE * f32::from(it.is_in_namespace)
        };
        hits.clear();
        for (postings, _, first) in self.runs(term) {
            hits.extend(postings.iter().map(|it| (first + it.tool as usize, strength(it))));
        }
        // A word that tools use only in passing says less than one that is their subject. Summed as
        // integers, so that it does not depend on the order in which the shelves came.
        let sum: u64 = hits.iter().map(|(_, strength)| u64::from((strength * 65536.0) as u32)).sum();
        self.rarity(term.tools) * (sum as f32 / 65536.0 / term.tools as f32).sqrt()
    }

    /// The best by `scores`, after those that the query names exactly. Equals go by their IDs.
    pub fn best(&self, mut scores: Vec<f32>, Query { text, limit, accept, .. }: Query<'_>) -> Vec<ToolId> {
        let text = text.trim();
        for (tool, id) in self.having(&whole_name(text)) {
            scores[tool] += EXACT * if id.name() == text { 2.0 } else { 1.0 };
        }
        if let Some((namespace, name)) = text.split_once(':') {
            for (tool, id) in
                self.having(&whole_name(name)).filter(|(_, id)| id.namespace().eq_ignore_ascii_case(namespace))
            {
                scores[tool] += EXACT * if id.as_str() == text { 4.0 } else { 3.0 };
            }
        }
        // Such a word is not indexed, yet a plugin may well be called `hello`.
        if is_stop_word(&text.to_ascii_lowercase()) {
            for (shelf, first) in self.shelves() {
                for (score, (id, _)) in scores[*first..].iter_mut().zip(&shelf.tools) {
                    let mut parts = id.as_str().split(|c: char| !c.is_alphanumeric());
                    *score += f32::from(parts.any(|part| part.eq_ignore_ascii_case(text)));
                }
            }
        }
        // The worst that is kept is on top. Positive floats sort as their bits do.
        let (mut kept, mut floor) = (BinaryHeap::new(), f32::MIN_POSITIVE);
        for (shelf, first) in self.shelves() {
            for (&score, (id, _)) in scores[*first..].iter().zip(&shelf.tools) {
                let entry = (Reverse(score.to_bits()), id);
                if score >= floor && (kept.len() < limit || kept.peek() > Some(&entry)) && accept(id) {
                    kept.push(entry);
                    if kept.len() > limit {
                        kept.pop();
                        floor = kept.peek().map_or(floor, |(Reverse(bits), _)| f32::from_bits(*bits));
                    }
                }
            }
        }
        kept.into_sorted_vec().into_iter().map(|(_, id)| id.clone()).collect()
    }
}
