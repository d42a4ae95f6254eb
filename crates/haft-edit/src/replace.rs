//! Turns "replace this text with that" into splices.
//!
//! An exact match always wins. If there is none, the tolerant matchers are added one at a time. The first that finds
//! anything must find exactly one place.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::iter::successors;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fold::{BLANKS, Folded, Folding};
use super::line_numbers::{strip_any_line_numbers, without_line_numbers};
use super::occurrences::Occurrences;
use super::tolerant::{MAX_MATCHES, TolerantSearch};
use super::{Target, fit_to_missing_final_newline};
use crate::closest_lines::closest_lines;
use haft_base::text::{Splice, count_newlines};
use haft_base::{Cancel, Error, ErrorCode, Limits, Result, listed};

/// How text was matched: exactly, or overlooking trailing whitespace, Unicode forms and punctuation, indentation, or
/// line numbers pasted from `read`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
pub enum Matcher {
    Exact,
    Whitespace,
    Unicode,
    Indentation,
    LineNumbers,
}

impl Matcher {
    /// Every matcher, in the order in which they are tried.
    pub const ALL: [Self; 5] = [Self::Exact, Self::Whitespace, Self::Unicode, Self::Indentation, Self::LineNumbers];

    /// What this matcher ignores, as results word it. `None` for the exact one.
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

/// One "replace this text with that".
pub struct Replacement<'a> {
    /// The text to find. CRLF counts as `\n`.
    pub old: &'a str,
    /// The text to put there.
    pub new: &'a str,
    /// Whether every exact match is replaced. Otherwise there must be just one.
    pub replaces_all: bool,
}

/// What some replacements do to a text.
pub struct ReplacementPlan<'a> {
    /// The changes, in the order of the text. They do not overlap.
    pub splices: Vec<Splice<'a>>,
    /// How each replacement was matched.
    pub matchers: Vec<Matcher>,
}

/// Finds replacements in one text. It keeps the folded forms of the text, so that many replacements share them.
pub struct ReplacementPlanner<'a, 'r> {
    text: &'a str,
    replacements: &'a [Replacement<'r>],
    target: &'a Target,
    matchers: &'a [Matcher],
    limits: &'a Limits,
    /// `text` with a last line break, so that `old_string` may end with one that the file lacks.
    with_final_newline: OnceCell<Cow<'a, str>>,
    exact: Occurrences,
    /// One for each of the tolerances that fold.
    folded: [OnceCell<(Folded, Occurrences)>; 3],
}

impl<'a, 'r> ReplacementPlanner<'a, 'r> {
    /// `text` must have `\n` for its line breaks. `matchers` are the ones that may be used, and `target` names the file
    /// in errors.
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
            with_final_newline: OnceCell::new(),
            folded: Default::default(),
        }
    }

    /// Matches each replacement against the original text, and not against the result of those before it. Fails if one
    /// has no match, has several, or overlaps another.
    pub fn plan(&self, cancel: &Cancel) -> Result<ReplacementPlan<'r>> {
        let mut splices = Vec::new();
        let mut matchers = Vec::new();
        let mut size = self.text.len();
        for (index, replacement) in self.replacements.iter().enumerate() {
            cancel.check()?;
            let name_the_edit = |error: Error| match self.replacements.len() {
                1 => error,
                total => error.within(format!("Edit {} of {total}", index + 1)),
            };
            let Match { ranges, text, matcher } = self.locate(replacement).map_err(name_the_edit)?;
            size = (size + ranges.len() * text.len()).saturating_sub(ranges.iter().map(Range::len).sum());
            // No encoding takes less than a third of the bytes of UTF-8. The exact size is checked later.
            if size / 3 > self.limits.max_edit_bytes {
                return Err(self.target.too_large_to_change(self.limits.max_edit_bytes));
            }
            if splices.len() + ranges.len() > self.limits.max_replacements {
                let cause = format!("That is more than {} replacements", self.limits.max_replacements);
                let next = "Use a streaming command such as sed, through `bash`";
                return Err(Error::new(ErrorCode::TooLarge, cause, next).with_reason("max-replacements"));
            }
            splices.extend(ranges.into_iter().map(|range| (index, Splice { range, text: text.clone() })));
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
        Ok(ReplacementPlan { splices: splices.into_iter().map(|(_, splice)| splice).collect(), matchers })
    }

    fn locate(&self, replacement: &Replacement<'r>) -> Result<Match<'r>> {
        let (old, new) = (with_line_feeds(replacement.old), with_line_feeds(replacement.new));
        if old.is_empty() {
            return Err(Error::invalid_input(
                "`old_string` is empty",
                "Give the text to replace, or use `write` for a whole file",
            )
            .with_reason("empty-old-string"));
        }
        if old == new {
            let cause = "`old_string` and `new_string` are identical, line endings aside";
            return Err(
                Error::invalid_input(cause, "Put the changed text in `new_string`").with_reason("identical-strings")
            );
        }
        let mode = if replacement.replaces_all { MatchMode::Every } else { MatchMode::One };
        if let Some(found) = self.find(&old, new.clone(), mode)? {
            return Ok(found);
        }
        if self.matchers.contains(&Matcher::LineNumbers)
            && let Some(unnumbered) = without_line_numbers(&old)
        {
            return match self.find(&unnumbered, strip_any_line_numbers(&new).into(), MatchMode::WholeLines)? {
                Some(found) => Ok(Match { matcher: Matcher::LineNumbers, ..found }),
                None => Err(self.no_match_error(&unnumbered, &new)),
            };
        }
        Err(self.no_match_error(&old, &new))
    }

    fn find(&self, old: &str, new: Cow<'r, str>, mode: MatchMode) -> Result<Option<Match<'r>>> {
        let find = self.exact.finder(old, self.text);
        let replaces_all = mode == MatchMode::Every;
        let non_overlapping = successors(find(0), |start| find(start + old.len()));
        let mut starts: Vec<_> = non_overlapping.take(self.limits.max_replacements.saturating_add(1)).collect();
        if !replaces_all && let [only] = starts[..] {
            // A second place may overlap the first.
            starts.extend(find(only + 1));
        }
        starts.retain(|&at| mode.accepts(self.text, &(at..at + old.len())));
        if starts.len() > 1 && !replaces_all {
            let cause = format!(
                "`old_string` appears {} times in {}, {}",
                starts.len(),
                self.target.shown,
                self.describe_lines(&starts)
            );
            return Err(Error::new(
                ErrorCode::Ambiguous,
                cause,
                "Add nearby lines to make it unique, or set `replace_all`",
            )
            .with_reason("several-exact-matches"));
        }
        if starts.is_empty() {
            return self.find_tolerantly(old, &new, mode);
        }
        Ok(Some(Match {
            ranges: starts.into_iter().map(|at| at..at + old.len()).collect(),
            text: new,
            matcher: Matcher::Exact,
        }))
    }

    fn find_tolerantly(&self, old: &str, new: &str, mode: MatchMode) -> Result<Option<Match<'r>>> {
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
            let text = self.with_final_newline.get_or_init(|| super::with_final_newline(self.text));
            let (folded, occurrences) = folded.get_or_init(|| {
                let folded = folding.fold(text);
                let needles = self.replacements.iter().map(|each| folding.fold(&with_line_feeds(each.old)).text);
                let occurrences = Occurrences::of(needles, &folded.text);
                (folded, occurrences)
            });
            let search = TolerantSearch { text, folded, occurrences, folding, old, new };
            let mut ranges = search.matches();
            ranges.retain(|range| mode.accepts(text, range));
            match &ranges[..] {
                [] => {}
                [range] => {
                    let mut splices = vec![Splice { range: range.clone(), text: search.replacement(range).into() }];
                    fit_to_missing_final_newline(self.text, &mut splices);
                    return Ok(splices.pop().map(|Splice { range, text }| Match {
                        ranges: vec![range],
                        text,
                        matcher,
                    }));
                }
                ranges => {
                    let (shown, ignored) = (&self.target.shown, matcher.overlooks().unwrap_or_default());
                    let lines = self.describe_lines(&ranges.iter().map(|range| range.start).collect::<Vec<_>>());
                    let cause = format!(
                        "`old_string` is not in {shown} exactly, and apart from {ignored} it is not unique: it fits {lines}"
                    );
                    return Err(Error::new(ErrorCode::Ambiguous, cause, "Copy the text exactly, or add nearby lines")
                        .with_reason("several-tolerant-matches"));
                }
            }
        }
        Ok(None)
    }

    fn no_match_error(&self, old: &str, new: &str) -> Error {
        let closest = closest_lines(self.text, old);
        // Short text, or text that `old` holds, would be found by chance.
        let is_telling = new.trim().len() >= 8 && !old.contains(new);
        let already_done = match self.text.find(new) {
            Some(at) if is_telling => format!(", but `new_string` is already at line {}", self.line_at(at)),
            _ => String::new(),
        };
        let next = if closest.is_empty() {
            "Call `read` or `grep` to see what is there"
        } else {
            "Copy it exactly from the lines below"
        };
        Error::new(
            ErrorCode::NoMatch,
            format!("`old_string` was not found in {}{already_done}", self.target.shown),
            next,
        )
        .with_detail(closest)
    }

    /// `at line 3`, or `at lines 3, 7 and more`.
    fn describe_lines(&self, starts: &[usize]) -> String {
        let mut lines: Vec<_> = starts.iter().take(MAX_MATCHES - 1).map(|&at| self.line_at(at)).collect();
        lines.dedup();
        format!(
            "at line{} {}{}",
            if lines.len() > 1 { "s" } else { "" },
            listed(lines),
            if starts.len() >= MAX_MATCHES { " and more" } else { "" }
        )
    }

    fn line_at(&self, offset: usize) -> usize {
        count_newlines(&self.text.as_bytes()[..offset]) + 1
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum MatchMode {
    One,
    Every,
    /// One match, of whole lines as `read` shows them. Part of a line could be a column of a tab-separated file.
    WholeLines,
}

impl MatchMode {
    fn accepts(self, text: &str, range: &Range<usize>) -> bool {
        let is_between_lines = |at: usize| at == 0 || at == text.len() || text[..at].ends_with('\n');
        let ends_line = || {
            is_between_lines(range.end)
                || text[range.end..].trim_start_matches(BLANKS).chars().next().is_none_or(|c| c == '\n')
        };
        self != Self::WholeLines || (is_between_lines(range.start) && ends_line())
    }
}

/// Where one replacement matched, and the text to put there.
struct Match<'a> {
    ranges: Vec<Range<usize>>,
    text: Cow<'a, str>,
    matcher: Matcher,
}

/// `text` with `\n` in the place of each CRLF.
pub fn with_line_feeds(text: &str) -> Cow<'_, str> {
    if text.contains("\r\n") { text.replace("\r\n", "\n").into() } else { text.into() }
}
