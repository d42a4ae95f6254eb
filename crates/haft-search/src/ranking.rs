//! Ranks entries with a name and a description by a query in plain words.
//!
//! The score is BM25. A word in the name counts for more, and a word that is only similar to the query's counts for
//! less.

use std::collections::{HashMap, HashSet};

use haft_base::text::clip;

const MAX_TERMS: usize = 32;
/// How much of a name, a description or a query is read.
const MAX_TEXT_BYTES: usize = 8_000;
const MAX_WORD_BYTES: usize = 64;
/// One word of the name counts as much as this many words of the description.
const NAME_WEIGHT: f64 = 4.0;
/// BM25's `k1` and `b`.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;
const STOP_WORDS: [&str; 16] =
    ["a", "an", "and", "for", "from", "i", "in", "is", "it", "my", "of", "on", "or", "the", "to", "with"];

/// A fixed list of entries, prepared for searching.
pub struct Bm25Index {
    /// Each entry's name, in lower case.
    names: Vec<String>,
    /// For each word, the entries that have it and how strongly.
    postings: HashMap<String, Vec<(usize, f64)>>,
}

impl Bm25Index {
    /// Each entry is a name and a description.
    pub fn new(entries: &[(&str, &str)]) -> Self {
        let descriptions: Vec<_> = entries.iter().map(|(_, description)| words(description)).collect();
        let mean_length = descriptions.iter().map(Vec::len).sum::<usize>().max(1) as f64 / entries.len() as f64;
        let mut index = HashMap::<_, Vec<_>>::new();
        for (entry, ((name, _), description)) in entries.iter().zip(descriptions).enumerate() {
            let share = 1.0 / (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * description.len() as f64 / mean_length);
            let mut counts = HashMap::<_, f64>::new();
            for word in description {
                *counts.entry(word).or_default() += share;
            }
            for word in words(name) {
                *counts.entry(word).or_default() += NAME_WEIGHT;
            }
            for (word, count) in counts {
                index.entry(word).or_default().push((entry, count / (count + SATURATION)));
            }
        }
        Self { names: entries.iter().map(|(name, _)| name.to_lowercase()).collect(), postings: index }
    }

    /// The positions of the entries that match, best first. Entries that the query names come before all others, and
    /// entries with equal scores keep their order.
    pub fn search(&self, query: &str) -> Vec<usize> {
        let mut scores = vec![0.0; self.names.len()];
        for term in terms(query) {
            let mut best = HashMap::<usize, f64>::new();
            for (word, postings) in &self.postings {
                let Some(similarity) = similarity(&term, word) else { continue };
                for (entry, strength) in postings {
                    let best_so_far = best.entry(*entry).or_default();
                    *best_so_far = best_so_far.max(similarity * strength);
                }
            }
            let inverse_frequency =
                (1.0 + (self.names.len() as f64 - best.len() as f64 + 0.5) / (best.len() as f64 + 0.5)).ln();
            for (entry, strength) in best {
                scores[entry] += inverse_frequency * strength;
            }
        }
        let is_named = self.named_in(query);
        let mut found: Vec<_> = (0..scores.len()).filter(|entry| scores[*entry] > 0.0 || is_named[*entry]).collect();
        found.sort_by(|a, b| is_named[*b].cmp(&is_named[*a]).then(scores[*b].total_cmp(&scores[*a])));
        found
    }

    /// For each entry, whether the query names it. A name such as `read` is also an ordinary word, so it counts only if
    /// the query is nothing but names.
    fn named_in(&self, query: &str) -> Vec<bool> {
        let query = clip(query, MAX_TEXT_BYTES).to_lowercase();
        let parts = query.split(|c: char| c.is_whitespace() || ",:`\"'".contains(c));
        let parts: HashSet<_> = parts.filter(|part| !part.is_empty()).collect();
        let is_list = self.names.iter().filter(|name| parts.contains(name.as_str())).count() >= parts.len();
        let is_named = |name: &String| parts.contains(name.as_str()) && (is_list || name.contains(['_', '-', '.']));
        self.names.iter().map(is_named).collect()
    }
}

/// The distinct words of a query. Stop words are kept only if there are no others.
fn terms(query: &str) -> Vec<String> {
    let mut seen = HashSet::new();
    let (stop_words, content_words): (Vec<_>, Vec<_>) = words(query)
        .into_iter()
        .filter(|word| seen.insert(word.clone()))
        .partition(|word| STOP_WORDS.contains(&&**word));
    let mut terms = if content_words.is_empty() { stop_words } else { content_words };
    terms.truncate(MAX_TERMS);
    terms
}

/// How much `word` counts for `term`: most if it is equal, then if it starts with it, holds it, or is one typo away.
fn similarity(term: &str, word: &str) -> Option<f64> {
    let is_typo = || term.len() >= 5 && term.len().abs_diff(word.len()) <= 1 && strsim::osa_distance(term, word) == 1;
    match word.find(term) {
        Some(0) if word.len() == term.len() => Some(1.0),
        Some(0) if term.len() >= 2 => Some(0.6),
        Some(_) if term.len() >= 4 => Some(0.3),
        _ => (term.is_ascii() && is_typo()).then_some(0.25),
    }
}

/// Splits at punctuation and inside camelCase, and around each character of a script that has no spaces.
fn words(text: &str) -> Vec<String> {
    let characters: Vec<_> = clip(text, MAX_TEXT_BYTES).chars().collect();
    let is_spaceless = |c: char| matches!(c, '\u{3040}'..='\u{9fff}');
    let mut spaced = String::new();
    for (at, &current) in characters.iter().enumerate() {
        let previous = at.checked_sub(1).map_or(' ', |at| characters[at]);
        // Two lower-case letters must follow, so that the `Ls` of `URLs` is not a word.
        let leads_word = characters.get(at + 1..at + 3).is_some_and(|next| next.iter().all(|c| c.is_lowercase()));
        let starts_camel_word = current.is_uppercase() && (previous.is_lowercase() || leads_word);
        if starts_camel_word || is_spaceless(current) || is_spaceless(previous) {
            spaced.push(' ');
        }
        if current.is_alphanumeric() {
            spaced.extend(current.to_lowercase());
        } else {
            spaced.push(' ');
        }
    }
    spaced.split_whitespace().map(|word| stem(clip(word, MAX_WORD_BYTES))).collect()
}

/// Removes a few English endings, so that `creates`, `created` and `creating` match `create`, and `queries` matches
/// `query`.
fn stem(word: &str) -> String {
    const ENDINGS: [(&str, &str); 6] = [("ies", "y"), ("ing", ""), ("ed", ""), ("es", ""), ("s", ""), ("e", "")];
    for (ending, replacement) in ENDINGS {
        let Some(stem) = word.strip_suffix(ending) else { continue };
        let is_double_s = ending == "s" && stem.ends_with('s');
        if stem.len() >= 3 && !is_double_s {
            return [stem, replacement].concat();
        }
    }
    word.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_split_at_punctuation_and_capitals_and_then_stemmed() {
        assert_eq!(words("listURLs, HTTPServer_queries 漢字"), ["list", "url", "http", "server", "query", "漢", "字"]);
        assert_eq!(words("creates created creating create class"), ["creat", "creat", "creat", "creat", "class"]);
    }

    #[test]
    fn names_count_more_than_descriptions_and_a_typo_still_matches() {
        let index = Bm25Index::new(&[("notes", "Saves the weather."), ("get_weather", "A forecast."), ("ping", "")]);
        assert_eq!(index.search("the weather"), [1, 0]);
        assert_eq!(index.search("forcast"), [1]);
        assert_eq!(index.search("invoice"), [0; 0]);
    }
}
