//! Finds many texts in one, in a single pass where a search for each would take longer.

use std::collections::HashMap;

use aho_corasick::AhoCorasick;
use memchr::memmem::Finder;

/// A pass of the automaton takes about as long as this many plain searches.
const MIN_NEEDLES: usize = 32;
/// Adding a byte to the automaton takes about as long as searching this many.
const BUILD_COST: usize = 500;
/// This bounds the automaton's memory.
const MAX_NEEDLE_BYTES: usize = 2_048;
/// With more occurrences than this, none is stored.
const MAX_OCCURRENCES: usize = 1 << 20;

/// The offsets at which each needle starts in one text, overlapping ones too. A needle that is not stored is searched
/// for on demand.
#[derive(Default)]
pub(crate) struct Occurrences(HashMap<String, Vec<usize>>);

#[allow(clippy::large_enum_variant, reason = "it lives on the stack, for one search")]
enum Lookup<'a> {
    Stored(&'a [usize]),
    Search(Finder<'a>),
}

impl Occurrences {
    pub fn of(needles: impl ExactSizeIterator<Item = String>, text: &str) -> Self {
        if needles.len() < MIN_NEEDLES {
            return Self::default();
        }
        let lengths = 1..=MAX_NEEDLE_BYTES.min(text.len() / BUILD_COST);
        let mut needles: Vec<_> = needles.filter(|needle| lengths.contains(&needle.len())).collect();
        needles.sort_unstable();
        needles.dedup();
        if needles.len() < MIN_NEEDLES {
            return Self::default();
        }
        let automaton = match AhoCorasick::new(&needles) {
            Ok(automaton) => automaton,
            Err(error) => {
                tracing::warn!(%error, "the texts cannot be searched for together, so each is searched for alone");
                return Self::default();
            }
        };
        let mut starts = vec![Vec::new(); needles.len()];
        for (count, found) in automaton.find_overlapping_iter(text).enumerate() {
            if count == MAX_OCCURRENCES {
                return Self::default();
            }
            starts[found.pattern().as_usize()].push(found.start());
        }
        Self(needles.into_iter().zip(starts).collect())
    }

    /// Gives the first start of `needle` at or after an offset. `text` must be the one that was searched.
    pub fn finder<'a>(&'a self, needle: &'a str, text: &'a str) -> impl Fn(usize) -> Option<usize> + 'a {
        let lookup = match self.0.get(needle) {
            Some(starts) => Lookup::Stored(starts),
            None => Lookup::Search(Finder::new(needle)),
        };
        move |from| match &lookup {
            Lookup::Stored(starts) => starts.get(starts.partition_point(|&start| start < from)).copied(),
            Lookup::Search(finder) => finder.find(&text.as_bytes()[from..]).map(|at| from + at),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_same_as_plain_search(needles: &[String], text: &str, found: &Occurrences) {
        let unknown = Occurrences::default();
        for needle in needles {
            let (together, alone) = (found.finder(needle, text), unknown.finder(needle, text));
            for from in (0..=text.len()).step_by(text.len() / 50) {
                assert_eq!(together(from), alone(from), "{needle} from {from}");
            }
        }
    }

    #[test]
    fn one_pass_finds_what_a_search_for_each_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |length| (0..length).map(|_| ['a', 'b', 'é'][random.usize(..3)]).collect::<String>();
        let text = word(10_000);
        let needles: Vec<_> = (0..100).map(|index| word(1 + index % 25)).collect();
        let found = Occurrences::of(needles.iter().cloned(), &text);
        assert!((MIN_NEEDLES..needles.len()).contains(&found.0.len()));
        assert_same_as_plain_search(&needles, &text, &found);
    }

    #[test]
    fn needles_that_are_everywhere_are_not_stored() {
        let text = "a".repeat(40_000);
        let needles: Vec<_> = (1..=40).map(|length| "a".repeat(length)).collect();
        let found = Occurrences::of(needles.iter().cloned(), &text);
        assert!(found.0.is_empty());
        assert_same_as_plain_search(&needles, &text, &found);
    }
}
