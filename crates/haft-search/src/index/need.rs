//! Works out which keys a line must have for a pattern to match in it.

use regex_syntax::hir::{Class, Hir, HirKind};

use super::grams::{Key, capital_keys, fold, folded_keys};

/// How many spellings of a stretch of the pattern are followed at once.
const MAX_SPELLINGS: usize = 16;
/// More copies of a repeated part add no new key.
const MAX_COPIES: u32 = 4;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Key(Key),
    All(Vec<Need>),
    Any(Vec<Need>),
}

impl Need {
    pub const NOTHING: Self = Self::All(Vec::new());

    /// If matches can span lines, this is what one line of each must have.
    pub fn of(pattern: &Hir, spans_lines: bool) -> Self {
        let need = |case| Planner { case, spans_lines }.need(pattern);
        // Two plans of a match that spans lines might speak of different lines.
        if spans_lines { need(Case::Folded) } else { Self::all([need(Case::Exact), need(Case::Folded)]) }
    }

    pub fn is_nothing(&self) -> bool {
        *self == Self::NOTHING
    }

    fn all(needs: impl IntoIterator<Item = Self>) -> Self {
        let flatten = |need| if let Self::All(parts) = need { parts } else { vec![need] };
        let mut parts: Vec<_> = needs.into_iter().flat_map(flatten).collect();
        // Plain keys come first: they are the cheapest, and leave less for the rest.
        parts.sort_unstable();
        parts.dedup();
        Self::All(parts)
    }

    fn any(needs: impl IntoIterator<Item = Self>) -> Self {
        let mut options: Vec<_> = needs.into_iter().collect();
        match options.len() {
            _ if options.iter().any(Self::is_nothing) => Self::NOTHING,
            1 => options.remove(0),
            _ => Self::Any(options),
        }
    }

    /// Roughly how many keys a line has to have.
    fn strength(&self) -> usize {
        match self {
            Self::Key(_) => 1,
            Self::All(parts) => parts.iter().map(Self::strength).sum(),
            Self::Any(options) => options.iter().map(Self::strength).min().unwrap_or(1),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Case {
    Folded,
    Exact,
}

/// A pattern, flattened into what follows what.
enum Step {
    OneOf(Vec<String>),
    /// Text of which no more is known.
    Gap(Need),
    /// What follows may be on another line.
    Break,
}

struct Planner {
    case: Case,
    spans_lines: bool,
}

impl Planner {
    fn need(&self, pattern: &Hir) -> Need {
        self.join(self.steps(pattern))
    }

    fn steps(&self, pattern: &Hir) -> Vec<Step> {
        match pattern.kind() {
            HirKind::Empty | HirKind::Look(_) => Vec::new(),
            HirKind::Capture(group) => self.steps(&group.sub),
            HirKind::Concat(parts) => parts.iter().flat_map(|part| self.steps(part)).collect(),
            HirKind::Literal(literal) => match str::from_utf8(&literal.0) {
                Ok(text) => {
                    let line =
                        |line: &str| [Step::Break, Step::OneOf(vec![line.chars().map(|c| self.spell(c)).collect()])];
                    text.split('\n').flat_map(line).skip(1).collect()
                }
                Err(_) => self.gap(pattern, Need::NOTHING),
            },
            HirKind::Class(class) => self
                .members(class)
                .map_or_else(|| self.gap(pattern, Need::NOTHING), |members| vec![Step::OneOf(members)]),
            HirKind::Alternation(options) => {
                self.either(pattern, options.iter().map(|option| self.steps(option)).collect())
            }
            HirKind::Repetition(repeat) if repeat.min == 0 && repeat.max == Some(1) => {
                self.either(pattern, vec![Vec::new(), self.steps(&repeat.sub)])
            }
            HirKind::Repetition(repeat) if repeat.min == 0 => self.gap(pattern, Need::NOTHING),
            HirKind::Repetition(repeat) => {
                let steps = self.steps(&repeat.sub);
                // Copying anything but one plain step would grow without bound where repetitions nest.
                let Some(once) = spellings(&steps).filter(|once| once.iter().all(|text| text.len() <= 64)) else {
                    return self.gap(pattern, self.join(steps));
                };
                let copies = || (0..repeat.min.min(MAX_COPIES)).map(|_| Step::OneOf(once.clone()));
                let is_exact = repeat.max == Some(repeat.min) && repeat.min <= MAX_COPIES;
                if is_exact {
                    copies().collect()
                } else {
                    copies().chain([Step::Gap(Need::NOTHING)]).chain(copies()).collect()
                }
            }
        }
    }

    fn spell(&self, character: char) -> char {
        if self.case == Case::Folded { fold(character) } else { character }
    }

    fn members(&self, class: &Class) -> Option<Vec<String>> {
        let unicode = match class {
            _ if self.case == Case::Exact => return None,
            Class::Unicode(class) => class.clone(),
            Class::Bytes(class) => class.to_unicode_class()?,
        };
        let mut members: Vec<_> = unicode.iter().flat_map(|range| range.start()..=range.end()).take(25).collect();
        if members.is_empty() || members.len() == 25 || members.contains(&'\n') {
            return None;
        }
        members.iter_mut().for_each(|member| *member = fold(*member));
        members.sort_unstable();
        members.dedup();
        (members.len() <= MAX_SPELLINGS).then(|| members.into_iter().map(String::from).collect())
    }

    fn either(&self, pattern: &Hir, options: Vec<Vec<Step>>) -> Vec<Step> {
        let spelled: Option<Vec<_>> = options.iter().map(|steps| spellings(steps)).collect();
        match spelled.map(|spelled| spelled.concat()).filter(|spelled| spelled.len() <= MAX_SPELLINGS) {
            Some(spelled) => vec![Step::OneOf(spelled)],
            None => self.gap(pattern, Need::any(options.into_iter().map(|steps| self.join(steps)))),
        }
    }

    fn gap(&self, pattern: &Hir, need: Need) -> Vec<Step> {
        if self.spans_lines && can_match_line_feed(pattern) {
            vec![Step::Break, Step::Gap(need), Step::Break]
        } else {
            vec![Step::Gap(need)]
        }
    }

    fn join(&self, steps: Vec<Step>) -> Need {
        let (mut lines, mut line, mut open) = (Vec::new(), Vec::new(), vec![String::new()]);
        for step in steps.into_iter().chain([Step::Break]) {
            if !matches!(&step, Step::OneOf(next) if open.len() * next.len() <= MAX_SPELLINGS) {
                line.push(Need::any(open.iter().map(|text| self.keys(text))));
                open = match &step {
                    Step::OneOf(next) => ends(&open, MAX_SPELLINGS / next.len()),
                    _ => vec![String::new()],
                };
            }
            match step {
                Step::OneOf(next) => open = product(open, &next),
                Step::Gap(need) => line.push(need),
                Step::Break => lines.push(Need::all(line.drain(..))),
            }
        }
        lines.into_iter().max_by_key(Need::strength).unwrap_or(Need::NOTHING)
    }

    fn keys(&self, text: &str) -> Need {
        let keys = if self.case == Case::Folded { folded_keys(text) } else { capital_keys(text) };
        Need::all(keys.into_iter().map(Need::Key))
    }
}

/// Every text that the steps match, if those are few.
fn spellings(steps: &[Step]) -> Option<Vec<String>> {
    steps.iter().try_fold(vec![String::new()], |open, step| match step {
        Step::OneOf(next) if open.len() * next.len() <= MAX_SPELLINGS => Some(product(open, next)),
        _ => None,
    })
}

fn product(mut starts: Vec<String>, ends: &[String]) -> Vec<String> {
    if let [end] = ends {
        starts.iter_mut().for_each(|start| start.push_str(end));
        return starts;
    }
    starts.iter().flat_map(|start| ends.iter().map(move |end| format!("{start}{end}"))).collect()
}

/// The longest ends of `texts`, up to the three characters that a key can reach back, of which there are at most `room`.
fn ends(texts: &[String], room: usize) -> Vec<String> {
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
    use crate::index::grams::Extractor;
    use crate::index::signatures::Signatures;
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
        // Each line has a filter of its own, which is the least that a piece can be.
        let (mut signatures, mut extractor) = (Signatures::default(), Extractor::default());
        for (at, text) in texts.iter().enumerate() {
            for line in text.split_inclusive('\n') {
                signatures.insert(&extractor.keys(line.as_bytes()), at, usize::MAX).unwrap();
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
            let likely = signatures.meeting(&Need::of(&compiled.hir, is_multiline), &cancel);
            for (at, text) in texts.iter().enumerate() {
                let (is_match, is_likely) = (matcher.is_match(text.as_bytes()).unwrap(), likely.contains(&at));
                assert!(is_likely || !is_match, "{source:?} (round {round}) matches {text:?}");
                (matched, ruled_out) = (matched + usize::from(is_match), ruled_out + usize::from(!is_likely));
            }
        }
        assert!(matched > 10_000 && ruled_out > 10_000, "{matched} {ruled_out}");
    }
}
