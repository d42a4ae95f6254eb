//! Turns a pattern into a query: the keys that a line must have for the pattern to match in it.

use regex_syntax::hir::{Class, Hir, HirKind};

use super::ngrams::{Key, capital_keys, fold, folded_keys};

/// How many spellings of a stretch of the pattern are followed at once.
const MAX_SPELLINGS: usize = 16;
/// More copies of a repeated part add no new key.
const MAX_COPIES: u32 = 4;
/// A longer repeated part is not copied.
const MAX_COPIED_BYTES: usize = 64;
/// A class with this many characters is treated as any character.
const LARGE_CLASS: usize = 25;

/// A condition on the keys of a line. Every line that the pattern matches satisfies it, and so do some others.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NgramQuery {
    Key(Key),
    All(Vec<NgramQuery>),
    Any(Vec<NgramQuery>),
}

impl NgramQuery {
    /// The query that every line satisfies.
    pub const UNRESTRICTED: Self = Self::All(Vec::new());

    /// The query for a pattern. If matches can span lines, one line of each match satisfies it.
    pub fn of(pattern: &Hir, spans_lines: bool) -> Self {
        let query = |case| QueryBuilder { case, spans_lines }.query(pattern);
        // If a match spans lines, the exact and the folded query might describe different lines, so only one is used.
        if spans_lines { query(Case::Folded) } else { Self::all([query(Case::Exact), query(Case::Folded)]) }
    }

    pub fn is_unrestricted(&self) -> bool {
        *self == Self::UNRESTRICTED
    }

    fn all(queries: impl IntoIterator<Item = Self>) -> Self {
        let flatten = |query| if let Self::All(parts) = query { parts } else { vec![query] };
        let mut parts: Vec<_> = queries.into_iter().flat_map(flatten).collect();
        // Plain keys come first: they are the cheapest, and leave less for the rest.
        parts.sort_unstable();
        parts.dedup();
        Self::All(parts)
    }

    fn any(queries: impl IntoIterator<Item = Self>) -> Self {
        let mut options: Vec<_> = queries.into_iter().collect();
        if options.iter().any(Self::is_unrestricted) {
            return Self::UNRESTRICTED;
        }
        if options.len() == 1 { options.remove(0) } else { Self::Any(options) }
    }

    /// Roughly how many keys a line has to have.
    fn selectivity(&self) -> usize {
        match self {
            Self::Key(_) => 1,
            Self::All(parts) => parts.iter().map(Self::selectivity).sum(),
            Self::Any(options) => options.iter().map(Self::selectivity).min().unwrap_or(1),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Case {
    Folded,
    Exact,
}

/// One element of a pattern that has been flattened into a sequence.
enum Step {
    /// Exactly one of these texts.
    OneOf(Vec<String>),
    /// Text about which only this query is known.
    Gap(NgramQuery),
    /// What follows may be on another line.
    LineBreak,
}

struct QueryBuilder {
    case: Case,
    spans_lines: bool,
}

impl QueryBuilder {
    fn query(&self, pattern: &Hir) -> NgramQuery {
        self.to_query(self.steps(pattern))
    }

    fn steps(&self, pattern: &Hir) -> Vec<Step> {
        match pattern.kind() {
            HirKind::Empty | HirKind::Look(_) => Vec::new(),
            HirKind::Capture(group) => self.steps(&group.sub),
            HirKind::Concat(parts) => parts.iter().flat_map(|part| self.steps(part)).collect(),
            HirKind::Literal(literal) => match str::from_utf8(&literal.0) {
                Ok(text) => {
                    let mut steps = Vec::new();
                    for line in text.split('\n') {
                        if !steps.is_empty() {
                            steps.push(Step::LineBreak);
                        }
                        steps.push(Step::OneOf(vec![line.chars().map(|c| self.apply_case(c)).collect()]));
                    }
                    steps
                }
                Err(_) => self.gap(pattern, NgramQuery::UNRESTRICTED),
            },
            HirKind::Class(class) => match self.class_members(class) {
                Some(members) => vec![Step::OneOf(members)],
                None => self.gap(pattern, NgramQuery::UNRESTRICTED),
            },
            HirKind::Alternation(options) => {
                self.alternatives(pattern, options.iter().map(|option| self.steps(option)).collect())
            }
            HirKind::Repetition(repeat) if repeat.min == 0 && repeat.max == Some(1) => {
                self.alternatives(pattern, vec![Vec::new(), self.steps(&repeat.sub)])
            }
            HirKind::Repetition(repeat) if repeat.min == 0 => self.gap(pattern, NgramQuery::UNRESTRICTED),
            HirKind::Repetition(repeat) => {
                let steps = self.steps(&repeat.sub);
                // Copying anything but one plain step would grow without bound where repetitions nest.
                let Some(once) =
                    spellings(&steps).filter(|once| once.iter().all(|text| text.len() <= MAX_COPIED_BYTES))
                else {
                    return self.gap(pattern, self.to_query(steps));
                };
                let copies = || (0..repeat.min.min(MAX_COPIES)).map(|_| Step::OneOf(once.clone()));
                let is_exact = repeat.max == Some(repeat.min) && repeat.min <= MAX_COPIES;
                if is_exact {
                    copies().collect()
                } else {
                    copies().chain([Step::Gap(NgramQuery::UNRESTRICTED)]).chain(copies()).collect()
                }
            }
        }
    }

    fn apply_case(&self, character: char) -> char {
        if self.case == Case::Folded { fold(character) } else { character }
    }

    /// The folded characters of a small class. `None` if the class is large, or holds a line feed.
    fn class_members(&self, class: &Class) -> Option<Vec<String>> {
        if self.case == Case::Exact {
            return None;
        }
        let unicode = match class {
            Class::Unicode(class) => class.clone(),
            Class::Bytes(class) => class.to_unicode_class()?,
        };
        let mut members: Vec<_> =
            unicode.iter().flat_map(|range| range.start()..=range.end()).take(LARGE_CLASS).collect();
        if members.is_empty() || members.len() == LARGE_CLASS || members.contains(&'\n') {
            return None;
        }
        members.iter_mut().for_each(|member| *member = fold(*member));
        members.sort_unstable();
        members.dedup();
        (members.len() <= MAX_SPELLINGS).then(|| members.into_iter().map(String::from).collect())
    }

    fn alternatives(&self, pattern: &Hir, options: Vec<Vec<Step>>) -> Vec<Step> {
        let reported_path: Option<Vec<_>> = options.iter().map(|steps| spellings(steps)).collect();
        match reported_path
            .map(|reported_path| reported_path.concat())
            .filter(|reported_path| reported_path.len() <= MAX_SPELLINGS)
        {
            Some(reported_path) => vec![Step::OneOf(reported_path)],
            None => self.gap(pattern, NgramQuery::any(options.into_iter().map(|steps| self.to_query(steps)))),
        }
    }

    fn gap(&self, pattern: &Hir, query: NgramQuery) -> Vec<Step> {
        if self.spans_lines && can_match_line_feed(pattern) {
            vec![Step::LineBreak, Step::Gap(query), Step::LineBreak]
        } else {
            vec![Step::Gap(query)]
        }
    }

    /// The query of the most selective line among the steps.
    fn to_query(&self, steps: Vec<Step>) -> NgramQuery {
        let mut lines = Vec::new();
        let mut line = Vec::new();
        // Every way to spell the text since the last gap. When they become too many, they are turned into a query.
        let mut spellings_so_far = vec![String::new()];
        for step in steps.into_iter().chain([Step::LineBreak]) {
            if !matches!(&step, Step::OneOf(next) if spellings_so_far.len() * next.len() <= MAX_SPELLINGS) {
                line.push(NgramQuery::any(spellings_so_far.iter().map(|text| self.keys(text))));
                spellings_so_far = match &step {
                    Step::OneOf(next) => suffixes(&spellings_so_far, MAX_SPELLINGS / next.len()),
                    _ => vec![String::new()],
                };
            }
            match step {
                Step::OneOf(next) => spellings_so_far = product(spellings_so_far, &next),
                Step::Gap(query) => line.push(query),
                Step::LineBreak => lines.push(NgramQuery::all(line.drain(..))),
            }
        }
        lines.into_iter().max_by_key(NgramQuery::selectivity).unwrap_or(NgramQuery::UNRESTRICTED)
    }

    fn keys(&self, text: &str) -> NgramQuery {
        let keys = if self.case == Case::Folded { folded_keys(text) } else { capital_keys(text) };
        NgramQuery::all(keys.into_iter().map(NgramQuery::Key))
    }
}

/// Every text that the steps match, if those are few.
fn spellings(steps: &[Step]) -> Option<Vec<String>> {
    steps.iter().try_fold(vec![String::new()], |spellings_so_far, step| match step {
        Step::OneOf(next) if spellings_so_far.len() * next.len() <= MAX_SPELLINGS => {
            Some(product(spellings_so_far, next))
        }
        _ => None,
    })
}

/// Each of `starts` followed by each of `ends`.
fn product(mut starts: Vec<String>, ends: &[String]) -> Vec<String> {
    if let [end] = ends {
        starts.iter_mut().for_each(|start| start.push_str(end));
        return starts;
    }
    starts.iter().flat_map(|start| ends.iter().map(move |end| format!("{start}{end}"))).collect()
}

/// The distinct suffixes of `texts`, which the next keys overlap. They are three characters long, or shorter if there
/// would be more than `room` of them.
fn suffixes(texts: &[String], room: usize) -> Vec<String> {
    let of_length = |length: usize| {
        let end = |text: &String| {
            text[text.char_indices().rev().take(length).last().map_or(text.len(), |(at, _)| at)..].to_owned()
        };
        let mut ends: Vec<_> = texts.iter().map(end).collect();
        ends.sort_unstable();
        ends.dedup();
        ends
    };
    (1..=3).rev().map(of_length).find(|ends| ends.len() <= room).unwrap_or_else(|| vec![String::new()])
}

fn can_match_line_feed(pattern: &Hir) -> bool {
    match pattern.kind() {
        HirKind::Literal(literal) => literal.0.contains(&b'\n'),
        HirKind::Class(Class::Unicode(class)) => {
            class.iter().any(|range| (range.start()..=range.end()).contains(&'\n'))
        }
        HirKind::Class(Class::Bytes(class)) => class.iter().any(|range| (range.start()..=range.end()).contains(&b'\n')),
        other => other.subs().iter().any(can_match_line_feed),
    }
}

#[cfg(test)]
mod tests {
    use grep_matcher::Matcher;

    use super::*;
    use crate::index::bloom::BloomFilters;
    use crate::index::ngrams::KeyExtractor;
    use crate::pattern::{AbortableMatcher, Pattern};
    use haft_base::Cancel;

    #[test]
    fn a_text_that_matches_is_never_ruled_out() {
        const TEXT: [&str; 14] =
            ["abc", "ABC", "sk", "ſ\u{212A}", "éÉ", "σς", "Σ", "İı", "漢", "_1", " ", "\n", "a", "ẞß"];
        const PARTS: [&str; 20] = [
            "[a-c]",
            "[sé]",
            "(abc|sk)",
            "(a|_1|)",
            "(abc)+",
            "(sk){2}",
            "a{2,}",
            "c?",
            ".",
            ".*",
            r"\w+",
            r"\s",
            r"\b",
            "|",
            "(?i:ABC)",
            "(?-i:ABC)",
            r"(?-u:\xC3)",
            "(abc.*sk|éÉ)",
            "(a\\s+)+",
            "$",
        ];
        let mut random = fastrand::Rng::with_seed(7);
        let mut compose = |parts: &[&str], most| {
            (0..random.usize(1..most)).map(|_| parts[random.usize(..parts.len())]).collect::<String>()
        };
        let texts: Vec<_> = (0..200).map(|_| compose(&TEXT, 60)).collect();
        // Each line has a filter of its own, which is the least that a chunk can be.
        let (mut filters, mut extractor) = (BloomFilters::default(), KeyExtractor::default());
        for (at, text) in texts.iter().enumerate() {
            for line in text.split_inclusive('\n') {
                filters.insert(&extractor.keys(line.as_bytes()), at, usize::MAX).unwrap();
            }
        }
        let (mut matched, mut ruled_out) = (0, 0);
        for round in 0..600 {
            let source = compose(&[&TEXT[..], &TEXT, &PARTS].concat(), 5);
            let is_multiline = round % 3 == 0;
            let pattern = Pattern { source: &source, ignores_case: round % 2 == 0, is_literal: false, is_multiline };
            let cancel = Cancel::default();
            let Ok(compiled) = pattern.compile(&cancel) else { continue };
            let matcher = AbortableMatcher::new(&compiled, &cancel);
            let likely = filters.matching(&NgramQuery::of(&compiled.hir, is_multiline), &cancel);
            for (at, text) in texts.iter().enumerate() {
                let (is_match, is_likely) = (matcher.is_match(text.as_bytes()).unwrap(), likely.contains(&at));
                assert!(is_likely || !is_match, "{source:?} (round {round}) matches {text:?}");
                matched += usize::from(is_match);
                ruled_out += usize::from(!is_likely);
            }
        }
        assert!(matched > 10_000 && ruled_out > 10_000, "{matched} {ruled_out}");
    }
}
