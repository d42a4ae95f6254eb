//! Ranks named, described things by a query: BM25, with more weight on the name and some on words that are only alike.

use std::collections::{HashMap, HashSet};

use haft_base::text::clip;

const MAX_TERMS: usize = 32;
/// Of a name, a description or a query.
const MAX_TEXT_BYTES: usize = 8_000;
const MAX_WORD_BYTES: usize = 64;
/// A word of the name counts as this many of the description.
const NAME_WEIGHT: f64 = 4.0;
/// BM25's `k1` and `b`.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;
const FILLERS: [&str; 16] =
    ["a", "an", "and", "for", "from", "i", "in", "is", "it", "my", "of", "on", "or", "the", "to", "with"];

pub struct Index {
    names: Vec<String>,
    /// For each word, the entries that have it and how strongly.
    words: HashMap<String, Vec<(usize, f64)>>,
}

impl Index {
    pub fn new(entries: &[(&str, &str)]) -> Self {
        let descriptions: Vec<_> = entries.iter().map(|(_, description)| words(description)).collect();
        let mean_length = descriptions.iter().map(Vec::len).sum::<usize>().max(1) as f64 / entries.len() as f64;
        let mut index = HashMap::<_, Vec<_>>::new();
        for (entry, ((name, _), description)) in entries.iter().zip(descriptions).enumerate() {
            let share = 1.0 / (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * description.len() as f64 / mean_length);
            let mut counts = HashMap::<_, f64>::new();
            description.into_iter().for_each(|word| *counts.entry(word).or_default() += share);
            words(name).into_iter().for_each(|word| *counts.entry(word).or_default() += NAME_WEIGHT);
            for (word, count) in counts {
                index.entry(word).or_default().push((entry, count / (count + SATURATION)));
            }
        }
        Self { names: entries.iter().map(|(name, _)| name.to_lowercase()).collect(), words: index }
    }

    /// The entries that match, best first. Equals keep their order.
    pub fn search(&self, query: &str) -> Vec<usize> {
        let mut scores = vec![0.0; self.names.len()];
        for term in terms(query) {
            let mut best = HashMap::<usize, f64>::new();
            for (likeness, holders) in self.words.iter().filter_map(|(word, all)| Some((likeness(&term, word)?, all))) {
                for (entry, strength) in holders {
                    best.entry(*entry)
                        .and_modify(|so_far| *so_far = so_far.max(likeness * strength))
                        .or_insert(likeness * strength);
                }
            }
            let rarity = (1.0 + (self.names.len() as f64 - best.len() as f64 + 0.5) / (best.len() as f64 + 0.5)).ln();
            best.into_iter().for_each(|(entry, strength)| scores[entry] += rarity * strength);
        }
        let asked = self.asked_by_name(query);
        let mut found: Vec<_> = (0..scores.len()).filter(|entry| scores[*entry] > 0.0 || asked[*entry]).collect();
        found.sort_by(|a, b| asked[*b].cmp(&asked[*a]).then(scores[*b].total_cmp(&scores[*a])));
        found
    }

    /// A name of one plain word is meant as a name only in a query that is a list of names.
    fn asked_by_name(&self, query: &str) -> Vec<bool> {
        let query = clip(query, MAX_TEXT_BYTES).to_lowercase();
        let parts = query.split(|c: char| c.is_whitespace() || ",:`\"'".contains(c));
        let parts: HashSet<_> = parts.filter(|part| !part.is_empty()).collect();
        let is_list = self.names.iter().filter(|name| parts.contains(name.as_str())).count() >= parts.len();
        let is_asked = |name: &String| parts.contains(name.as_str()) && (is_list || name.contains(['_', '-', '.']));
        self.names.iter().map(is_asked).collect()
    }
}

fn terms(query: &str) -> Vec<String> {
    let mut seen = HashSet::new();
    let (fillers, telling): (Vec<_>, Vec<_>) =
        words(query).into_iter().filter(|word| seen.insert(word.clone())).partition(|word| FILLERS.contains(&&**word));
    if telling.is_empty() { fillers } else { telling }.into_iter().take(MAX_TERMS).collect()
}

fn likeness(term: &str, word: &str) -> Option<f64> {
    let is_near = || term.len() >= 5 && term.len().abs_diff(word.len()) <= 1 && strsim::osa_distance(term, word) == 1;
    match word.find(term) {
        Some(0) if word.len() == term.len() => Some(1.0),
        Some(0) if term.len() >= 2 => Some(0.6),
        Some(_) if term.len() >= 4 => Some(0.3),
        _ => (term.is_ascii() && is_near()).then_some(0.25),
    }
}

/// Splits at punctuation and inside camelCase, and around each character of a script that has no spaces.
fn words(text: &str) -> Vec<String> {
    let characters: Vec<_> = clip(text, MAX_TEXT_BYTES).chars().collect();
    let is_spaceless = |c: char| matches!(c, '\u{3040}'..='\u{9fff}');
    let mut spaced = String::new();
    for (at, &current) in characters.iter().enumerate() {
        let previous = at.checked_sub(1).map_or(' ', |at| characters[at]);
        // Two small letters, so that the `s` of `URLs` starts no word.
        let leads_word = characters.get(at + 1..at + 3).is_some_and(|next| next.iter().all(|c| c.is_lowercase()));
        let is_hump = current.is_uppercase() && (previous.is_lowercase() || leads_word);
        spaced.extend((is_hump || is_spaceless(current) || is_spaceless(previous)).then_some(' '));
        spaced.extend(if current.is_alphanumeric() { current } else { ' ' }.to_lowercase());
    }
    spaced.split_whitespace().map(|word| stem(clip(word, MAX_WORD_BYTES))).collect()
}

/// Just enough for `creates`, `created` and `creating` to meet `create`, and `queries` to meet `query`.
fn stem(word: &str) -> String {
    const ENDINGS: [(&str, &str); 6] = [("ies", "y"), ("ing", ""), ("ed", ""), ("es", ""), ("s", ""), ("e", "")];
    let without = |(ending, replacement): &(&str, &str)| {
        let stem = word.strip_suffix(ending).filter(|stem| stem.len() >= 3 && !(*ending == "s" && stem.ends_with('s')));
        stem.map(|stem| [stem, replacement].concat())
    };
    ENDINGS.iter().find_map(without).unwrap_or_else(|| word.to_owned())
}
