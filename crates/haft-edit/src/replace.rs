//! Turns "replace this text with that" into splices.
//!
//! An exact match always wins. Failing that, each tolerance is added in turn, and the first that finds anything must
//! find one place only.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::iter::successors;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fold::{BLANKS, Folded, Folding};
use super::occurrences::Occurrences;
use super::tolerant::{MAX_PLACES, Search};
use super::{Target, nearest, within_unterminated};
use haft_base::text::{Splice, count_newlines};
use haft_base::{Cancel, Error, ErrorCode, Limits, Result, listed};

/// How text was matched: exactly, or overlooking trailing whitespace, Unicode forms and punctuation, indentation, or
/// line numbers pasted from `read`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Matcher {
    Exact,
    Whitespace,
    Unicode,
    Indentation,
    LineNumbers,
}

impl Matcher {
    pub const ALL: [Self; 5] = [Self::Exact, Self::Whitespace, Self::Unicode, Self::Indentation, Self::LineNumbers];

    /// What it overlooks.
    pub fn overlooks(self) -> Option<&'static str> {
        match self {
            Self::Exact => None,
            Self::Whitespace => Some("trailing whitespace"),
            Self::Unicode => Some("Unicode forms and punctuation"),
            Self::Indentation => Some("indentation"),
            Self::LineNumbers => Some("line-number prefixes"),
        }
    }
}

pub struct Replacement<'a> {
    pub old: &'a str,
    pub new: &'a str,
    pub all: bool,
}

pub struct Plan<'a> {
    /// In the order of the text.
    pub splices: Vec<Splice<'a>>,
    /// One for each replacement.
    pub matchers: Vec<Matcher>,
}

pub struct Planner<'a, 'r> {
    text: &'a str,
    replacements: &'a [Replacement<'r>],
    target: &'a Target,
    matchers: &'a [Matcher],
    limits: &'a Limits,
    /// `text` with a last line break, so that `old_string` may end with one that the file lacks.
    terminated: OnceCell<Cow<'a, str>>,
    exact: Occurrences,
    /// One for each of the tolerances that fold.
    folded: [OnceCell<(Folded, Occurrences)>; 3],
}

impl<'a, 'r> Planner<'a, 'r> {
    pub fn new(
        text: &'a str,
        replacements: &'a [Replacement<'r>],
        target: &'a Target,
        matchers: &'a [Matcher],
        limits: &'a Limits,
    ) -> Self {
        let exact = Occurrences::of(replacements.iter().map(|each| with_line_feeds(each.old).into_owned()), text);
        Self {
            text,
            replacements,
            target,
            matchers,
            limits,
            exact,
            terminated: OnceCell::new(),
            folded: Default::default(),
        }
    }

    /// Each replacement is matched against the text as it is.
    pub fn plan(&self, cancel: &Cancel) -> Result<Plan<'r>> {
        let (mut splices, mut matchers) = (Vec::new(), Vec::new());
        let mut size = self.text.len();
        for (index, replacement) in self.replacements.iter().enumerate() {
            cancel.check()?;
            let which = |error: Error| match self.replacements.len() {
                1 => error,
                total => error.within(format!("Edit {} of {total}", index + 1)),
            };
            let Found { places, text, matcher } = self.locate(replacement).map_err(which)?;
            size = (size + places.len() * text.len()).saturating_sub(places.iter().map(Range::len).sum());
            // No encoding takes less than a third of the bytes of UTF-8. The exact size is checked later.
            if size / 3 > self.limits.max_edit_bytes {
                return Err(self.target.too_large_to_change(self.limits.max_edit_bytes));
            }
            if splices.len() + places.len() > self.limits.max_replacements {
                let cause = format!("That is more than {} replacements", self.limits.max_replacements);
                return Err(Error::new(
                    ErrorCode::TooLarge,
                    cause,
                    "Use a streaming command such as sed, through `bash`",
                ));
            }
            splices.extend(places.into_iter().map(|range| (index, Splice { range, text: text.clone() })));
            matchers.push(matcher);
        }
        splices.sort_by_key(|(_, splice)| splice.range.start);
        if let Some([(first, _), (second, later)]) =
            splices.windows(2).find(|pair| pair[0].1.range.end > pair[1].1.range.start)
        {
            let (first, second) = (first.min(second) + 1, first.max(second) + 1);
            let cause = format!("Edits {first} and {second} overlap at line {}", self.line_at(later.range.start));
            return Err(Error::new(ErrorCode::Overlap, cause, "Merge them into one edit"));
        }
        Ok(Plan { splices: splices.into_iter().map(|(_, splice)| splice).collect(), matchers })
    }

    fn locate(&self, replacement: &Replacement<'r>) -> Result<Found<'r>> {
        let (old, new) = (with_line_feeds(replacement.old), with_line_feeds(replacement.new));
        if old.is_empty() {
            return Err(Error::invalid_input(
                "`old_string` is empty",
                "Give the text to replace, or use `write` for a whole file",
            ));
        }
        if old == new {
            let cause = "`old_string` and `new_string` are identical, line endings aside";
            return Err(Error::invalid_input(cause, "Put the changed text in `new_string`"));
        }
        if let Some(found) = self.find(&old, new.clone(), if replacement.all { Wanted::Every } else { Wanted::One })? {
            return Ok(found);
        }
        let bare = self.matchers.contains(&Matcher::LineNumbers).then(|| without_line_numbers(&old)).flatten();
        if let Some(bare) = &bare
            && let Some(found) = self.find(bare, strip_any_line_numbers(&new).into(), Wanted::WholeLines)?
        {
            return Ok(Found { matcher: Matcher::LineNumbers, ..found });
        }
        Err(self.no_match(bare.as_deref().unwrap_or(&old), &new))
    }

    fn find(&self, old: &str, new: Cow<'r, str>, wanted: Wanted) -> Result<Option<Found<'r>>> {
        let (find, all) = (self.exact.finder(old, self.text), wanted == Wanted::Every);
        let apart = successors(find(0), |start| find(start + old.len()));
        let mut starts: Vec<_> = apart.take(self.limits.max_replacements.saturating_add(1)).collect();
        if let (&[only], false) = (&starts[..], all) {
            // A second place may overlap the first.
            starts.extend(find(only + 1));
        }
        starts.retain(|&at| wanted.admits(self.text, &(at..at + old.len())));
        if starts.len() > 1 && !all {
            let cause = format!(
                "`old_string` appears {} times in {}, {}",
                starts.len(),
                self.target.shown,
                self.lines(&starts)
            );
            return Err(Error::new(
                ErrorCode::Ambiguous,
                cause,
                "Add nearby lines to make it unique, or set `replace_all`",
            ));
        }
        if starts.is_empty() {
            return self.find_tolerantly(old, &new, wanted);
        }
        Ok(Some(Found {
            places: starts.into_iter().map(|at| at..at + old.len()).collect(),
            text: new,
            matcher: Matcher::Exact,
        }))
    }

    fn find_tolerantly(&self, old: &str, new: &str, wanted: Wanted) -> Result<Option<Found<'r>>> {
        let mut folding = Folding::default();
        for (matcher, folded) in
            [Matcher::Whitespace, Matcher::Unicode, Matcher::Indentation].into_iter().zip(&self.folded)
        {
            match matcher {
                _ if !self.matchers.contains(&matcher) => continue,
                Matcher::Whitespace => folding.trailing_space = true,
                Matcher::Unicode => folding.unicode = true,
                _ => folding.indentation = true,
            }
            let text = self.terminated.get_or_init(|| super::terminated(self.text));
            let (folded, occurrences) = folded.get_or_init(|| {
                let folded = folding.fold(text);
                let needles = self.replacements.iter().map(|each| folding.fold(&with_line_feeds(each.old)).text);
                let occurrences = Occurrences::of(needles, &folded.text);
                (folded, occurrences)
            });
            let search = Search { text, folded, occurrences, folding, old, new };
            let mut places = search.places();
            places.retain(|place| wanted.admits(text, place));
            match &places[..] {
                [] => {}
                [place] => {
                    let mut splices = vec![Splice { range: place.clone(), text: search.replacement(place).into() }];
                    within_unterminated(self.text, &mut splices);
                    return Ok(splices.pop().map(|Splice { range, text }| Found {
                        places: vec![range],
                        text,
                        matcher,
                    }));
                }
                places => {
                    let (shown, overlooked) = (&self.target.shown, matcher.overlooks().unwrap_or_default());
                    let lines = self.lines(&places.iter().map(|place| place.start).collect::<Vec<_>>());
                    let cause = format!(
                        "`old_string` is not in {shown} exactly, and apart from {overlooked} it is not unique: it fits {lines}"
                    );
                    return Err(Error::new(ErrorCode::Ambiguous, cause, "Copy the text exactly, or add nearby lines"));
                }
            }
        }
        Ok(None)
    }

    fn no_match(&self, old: &str, new: &str) -> Error {
        let closest = nearest::closest_lines(self.text, old);
        let done = self.text.find(new).filter(|_| new.trim().len() >= 8 && !old.contains(new));
        let done =
            done.map(|at| format!(", but `new_string` is already at line {}", self.line_at(at))).unwrap_or_default();
        let next = if closest.is_empty() {
            "Call `read` or `grep` to see what is there"
        } else {
            "Copy it exactly from the lines below"
        };
        Error::new(ErrorCode::NoMatch, format!("`old_string` was not found in {}{done}", self.target.shown), next)
            .with_detail(closest)
    }

    fn lines(&self, starts: &[usize]) -> String {
        let mut lines: Vec<_> = starts.iter().take(MAX_PLACES - 1).map(|&at| self.line_at(at)).collect();
        lines.dedup();
        format!(
            "at line{} {}{}",
            if lines.len() > 1 { "s" } else { "" },
            listed(lines),
            if starts.len() >= MAX_PLACES { " and more" } else { "" }
        )
    }

    fn line_at(&self, offset: usize) -> usize {
        count_newlines(&self.text.as_bytes()[..offset]) + 1
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wanted {
    One,
    Every,
    /// One place, of whole lines as `read` shows them. A part would match a column of a tab-separated file.
    WholeLines,
}

impl Wanted {
    fn admits(self, text: &str, place: &Range<usize>) -> bool {
        let is_between_lines = |at: usize| at == 0 || at == text.len() || text[..at].ends_with('\n');
        let ends_line = || {
            is_between_lines(place.end)
                || text[place.end..].trim_start_matches(BLANKS).chars().next().is_none_or(|c| c == '\n')
        };
        self != Self::WholeLines || (is_between_lines(place.start) && ends_line())
    }
}

struct Found<'a> {
    places: Vec<Range<usize>>,
    text: Cow<'a, str>,
    matcher: Matcher,
}

pub fn with_line_feeds(text: &str) -> Cow<'_, str> {
    if text.contains("\r\n") { text.replace("\r\n", "\n").into() } else { text.into() }
}

/// The number and the text of a line as `read` shows it. An empty line may have lost its tab.
fn numbered(line: &str) -> Option<(u64, &str)> {
    let (number, text) = line.split_once('\t').unwrap_or((line, ""));
    Some((number.trim_start_matches(' ').parse().ok()?, text))
}

/// Only text whose every line has a number, each one higher than the last, was pasted from `read`.
fn without_line_numbers(text: &str) -> Option<String> {
    let lines: Vec<_> = text.split_terminator('\n').map(numbered).collect::<Option<_>>()?;
    let is_consecutive = lines.windows(2).all(|pair| pair[0].0.checked_add(1) == Some(pair[1].0));
    (is_consecutive && lines.iter().any(|(_, text)| !text.trim().is_empty())).then(|| strip_any_line_numbers(text))
}

/// A replacement for numbered lines has numbers on some of its own. A number alone is an empty line that lost its tab
/// only where it continues the count.
fn strip_any_line_numbers(text: &str) -> String {
    let mut previous = None;
    let strip = |line| match numbered(line) {
        Some((number, text))
            if str::contains(line, '\t')
                || previous.is_some_and(|previous: u64| number.checked_sub(1) == Some(previous)) =>
        {
            previous = Some(number);
            text
        }
        _ => line,
    };
    text.split('\n').map(strip).collect::<Vec<_>>().join("\n")
}
