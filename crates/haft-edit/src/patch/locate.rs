//! Finds where each chunk goes. A chunk is looked for below the one before it, in four passes that ignore more and
//! more.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::iter::successors;
use std::ops::Range;

use super::view::{LineView, Pass};
use super::{Chunk, FinalNewline, LineRole};
use crate::closest_lines::closest_lines;
use crate::occurrences::Occurrences;
use crate::{fit_to_missing_final_newline, with_final_newline};
use haft_base::text::{Document, Splice, apply_splices};
use haft_base::{Cancel, Error, ErrorCode, Result, quoted};

/// The most chunks of one file that are reported as fitting elsewhere too.
const MAX_REPEATED_CHUNKS: usize = 10;

/// What the chunks of one update do to a file's text.
pub struct PatchPlan {
    /// The changes, in order. Lines of context are never rewritten, however loosely they matched.
    pub splices: Vec<Splice<'static>>,
    /// Whether every chunk was placed by quoting the file exactly, with no help from a line number.
    pub is_exact: bool,
    /// The chunks that would also have fitted further down.
    pub repeated: Vec<RepeatedChunk>,
}

/// A chunk with a bare `@@` that went to the first of several places. Lines are those of the new file, from 1.
pub struct RepeatedChunk {
    /// Which chunk, counted from 1.
    pub chunk: usize,
    /// Where it was applied.
    pub line: usize,
    /// Where else it fits. If there are more than [`Self::MAX_OTHERS`], the list is not complete.
    pub other_lines: Vec<usize>,
}

impl RepeatedChunk {
    /// How many other places a result names.
    pub const MAX_OTHERS: usize = 10;
}

/// Places `chunks` in `document`. Fails with `no-match` or `ambiguous`, naming the chunk and the file as `shown`.
pub fn locate(document: &Document<'_>, shown: &str, chunks: &[Chunk<'_>], cancel: &Cancel) -> Result<PatchPlan> {
    let text = with_final_newline(document.text());
    let finder = ChunkFinder::new(&text, chunks, document.format().bom_length);
    let mut placed_chunks = Vec::new();
    let mut cursor = 0;
    for (index, chunk) in chunks.iter().enumerate() {
        cancel.check()?;
        let placed = finder
            .place(chunk, &mut cursor)
            .map_err(|error| error.into_error(&text, cursor).within(format!("Chunk {} of {shown}", index + 1)))?;
        placed_chunks.push(placed);
    }
    let mut changes: Vec<_> = placed_chunks.iter().flat_map(PlacedChunk::changes).collect();
    changes.sort_by_key(|change| (change.old.start, change.old.end));
    let repeated = finder.repeated_chunks(&placed_chunks, &changes, cancel)?;
    let exact = finder.view(Pass::Exact);
    let splice = |LineChange { old, new }: &LineChange<'_>| Splice {
        range: exact.break_before(old.start)..exact.break_before(old.end),
        text: new.iter().flat_map(|line| [*line, "\n"]).collect(),
    };
    let mut splices: Vec<_> = changes.iter().map(splice).collect();
    drop(finder);

    let wanted = chunks.iter().rev().find_map(|chunk| chunk.final_newline);
    let end = document.text().len();
    match (wanted, text.len() > end) {
        (Some(FinalNewline::Present), true) => {
            // One splice for all, since the others may reach past the end of the file as it is.
            splices = vec![Splice { range: 0..end, text: apply_splices(&text, &splices).into() }];
        }
        (Some(FinalNewline::Absent), false) => {
            let mut whole = apply_splices(&text, &splices);
            whole.pop();
            splices = vec![Splice { range: 0..end, text: whole.into() }];
        }
        _ => fit_to_missing_final_newline(document.text(), &mut splices),
    }
    Ok(PatchPlan { splices, is_exact: placed_chunks.iter().all(|placed| placed.is_exact), repeated })
}

/// Searches one file for the chunks of a patch.
struct ChunkFinder<'a> {
    /// It ends with a line break.
    text: &'a str,
    chunks: &'a [Chunk<'a>],
    has_bom: bool,
    /// Whether the file holds `@@`. If not, an anchor such as `-4,2 +4,3 @@` cannot be one of its lines, and is not
    /// searched for.
    has_at_signs: bool,
    /// The runs of lines that will be searched for.
    runs: Vec<Vec<&'a str>>,
    views: [OnceCell<LineView>; Pass::ALL.len()],
    /// The lines that start with each `@@` line, in the view without indentation.
    anchor_starts: OnceCell<Occurrences>,
}

/// A chunk's lines and the line of the file at which they start.
struct PlacedChunk<'a> {
    start: usize,
    lines: Vec<(LineRole, &'a str)>,
    is_exact: bool,
    /// The pass that found the lines, if the chunk simply went to the first match: no anchor or line number chose it.
    first_match_pass: Option<Pass>,
}

/// Lines of the file, counted from 0, and the lines that replace them.
struct LineChange<'a> {
    old: Range<usize>,
    new: Vec<&'a str>,
}

enum PlacementError {
    AnchorNotFound(String),
    LinesNotFound(String),
    NotUnique,
}

impl<'a> PlacedChunk<'a> {
    fn changes(&self) -> impl Iterator<Item = LineChange<'a>> {
        let mut line = self.start;
        self.lines.chunk_by(|a, b| (a.0 == LineRole::Context) == (b.0 == LineRole::Context)).filter_map(move |run| {
            let old = line..line + run.iter().filter(|(role, _)| *role != LineRole::Added).count();
            line = old.end;
            let new = run.iter().filter(|(role, _)| *role == LineRole::Added).map(|(_, text)| *text).collect();
            (run[0].0 != LineRole::Context).then_some(LineChange { old, new })
        })
    }
}

/// The lines that the file must have: context and removed ones.
fn old_lines<'a>(lines: &[(LineRole, &'a str)]) -> Vec<&'a str> {
    lines.iter().filter(|(role, _)| *role != LineRole::Added).map(|(_, line)| *line).collect()
}

impl<'a> ChunkFinder<'a> {
    fn new(text: &'a str, chunks: &'a [Chunk<'a>], bom_bytes: usize) -> Self {
        let mut finder = Self {
            text,
            chunks,
            has_bom: bom_bytes > 0,
            has_at_signs: text.contains("@@"),
            runs: Vec::new(),
            views: Default::default(),
            anchor_starts: OnceCell::new(),
        };
        let mut runs: Vec<_> = finder.anchors().map(|anchor| vec![anchor]).collect();
        for chunk in chunks {
            let old = old_lines(&finder.lines_of(chunk));
            runs.extend(old.strip_suffix(&[""]).map(<[_]>::to_vec));
            runs.push(old);
        }
        finder.runs = runs;
        finder
    }

    fn view(&self, pass: Pass) -> &LineView {
        self.views[pass as usize].get_or_init(|| LineView::new(self.text, pass, &self.runs))
    }

    fn lines_of(&self, chunk: &Chunk<'a>) -> Vec<(LineRole, &'a str)> {
        let bare = |line: &'a str| if self.has_bom { line.strip_prefix('\u{FEFF}').unwrap_or(line) } else { line };
        chunk.lines.iter().map(|&(role, line)| (role, bare(line))).collect()
    }

    fn anchors(&self) -> impl Iterator<Item = &'a str> {
        self.chunks.iter().flat_map(|chunk| &chunk.anchors).copied().filter(|anchor| self.may_contain(anchor))
    }

    fn may_contain(&self, anchor: &str) -> bool {
        self.has_at_signs || !anchor.contains("@@")
    }

    /// Finds the chunk at or below the line `cursor`, and moves `cursor` past it.
    fn place(&self, chunk: &Chunk<'a>, cursor: &mut usize) -> std::result::Result<PlacedChunk<'a>, PlacementError> {
        let line_count = self.view(Pass::Exact).line_count();
        let mut lines = self.lines_of(chunk);
        let wanted = old_lines(&lines);
        let mut is_anchored = false;
        let mut numbered_line = None;
        for anchor in &chunk.anchors {
            match self.find_anchor(anchor, *cursor) {
                Some(line) => {
                    *cursor = line + 1;
                    is_anchored = true;
                }
                None => {
                    let line = hunk_header_start(anchor).filter(|_| !wanted.is_empty());
                    numbered_line = Some(line.ok_or_else(|| PlacementError::AnchorNotFound((*anchor).to_owned()))?);
                }
            }
        }
        if wanted.is_empty() {
            let start = if is_anchored && !chunk.is_at_end { *cursor } else { line_count };
            return Ok(PlacedChunk { start, lines, is_exact: is_anchored, first_match_pass: None });
        }
        let find_lines = |old: &[&str]| {
            let from = if chunk.is_at_end { line_count.saturating_sub(old.len()).max(*cursor) } else { *cursor };
            self.find_lines(old, from)
        };
        let found = find_lines(&wanted).or_else(|| {
            // A last empty line may stand for the end of the line before it, or just set the chunk apart from the next.
            let shorter = wanted.strip_suffix(&[""])?;
            drop_last_empty_lines(&mut lines);
            if shorter.is_empty() { Some((*cursor, Pass::Exact)) } else { find_lines(shorter) }
        });
        let (mut start, pass) = found.ok_or_else(|| PlacementError::LinesNotFound(wanted.join("\n")))?;
        let old = old_lines(&lines);
        let mut is_exact = pass == Pass::Exact && !old.is_empty();
        // A model's line numbers are often off, so they only choose among places that are alike.
        if let Some(line) = numbered_line
            && start < line_count
            && self.view(Pass::Punctuation).find(&old, start + 1).is_some()
        {
            if !(*cursor..line_count).contains(&line)
                || self.find_lines(&old, line).is_none_or(|(found, _)| found != line)
            {
                return Err(PlacementError::NotUnique);
            }
            start = line;
            is_exact = false;
        }
        *cursor = start + old.len();
        let is_bare = chunk.anchors.is_empty() && !chunk.is_at_end && !old.is_empty();
        Ok(PlacedChunk { start, lines, is_exact, first_match_pass: is_bare.then_some(pass) })
    }

    fn find_lines(&self, wanted: &[&str], from: usize) -> Option<(usize, Pass)> {
        Pass::ALL.into_iter().find_map(|pass| Some((self.view(pass).find(wanted, from)?, pass)))
    }

    fn find_anchor(&self, anchor: &str, from: usize) -> Option<usize> {
        if !self.may_contain(anchor) {
            return None;
        }
        self.find_lines(&[anchor], from).map(|(line, _)| line).or_else(|| self.only_line_starting_with(anchor, from))
    }

    /// `@@ def main` for the line `def main(argv):`, if no other line could be meant.
    fn only_line_starting_with(&self, anchor: &str, from: usize) -> Option<usize> {
        let view = self.view(Pass::Indentation);
        let needle_for = |anchor: &str| format!("\n{}", anchor.trim());
        let occurrences = self.anchor_starts.get_or_init(|| {
            Occurrences::of(self.anchors().map(needle_for).collect::<Vec<_>>().into_iter(), &view.text)
        });
        let needle = needle_for(anchor);
        let find = occurrences.finder(&needle, &view.text);
        let ends_word =
            |at: &usize| !view.text[at + needle.len()..].starts_with(|c: char| c.is_alphanumeric() || c == '_');
        let mut found = successors(find(view.break_before(from)), |at| find(at + 1)).filter(ends_word);
        let only = found.next()?;
        if found.next().is_some() {
            return None;
        }
        Some(view.line_after(only))
    }

    /// The chunks that also fit further down, at a place which the patch leaves as it is.
    fn repeated_chunks(
        &self,
        placed_chunks: &[PlacedChunk<'_>],
        changes: &[LineChange<'_>],
        cancel: &Cancel,
    ) -> Result<Vec<RepeatedChunk>> {
        let starts: HashSet<_> = placed_chunks.iter().map(|placed| placed.start).collect();
        let is_untouched = |lines: Range<usize>| {
            let next = changes.get(changes.partition_point(|change| change.old.end <= lines.start));
            !starts.contains(&lines.start) && next.is_none_or(|change| change.old.start >= lines.end)
        };
        let new_number = |line: usize| {
            let above = changes.iter().take_while(|change| change.old.start < line);
            above.fold(line + 1, |number, change| (number + change.new.len()).saturating_sub(change.old.len()))
        };
        let mut repeated = Vec::new();
        let mut checked = HashSet::new();
        for (index, placed) in placed_chunks.iter().enumerate() {
            let old = old_lines(&placed.lines);
            let Some(pass) = placed.first_match_pass.filter(|_| placed.changes().next().is_some()) else { continue };
            if repeated.len() == MAX_REPEATED_CHUNKS || !checked.insert((pass, old.clone())) {
                continue;
            }
            cancel.check()?;
            let fits = successors(Some(placed.start), |line| self.view(pass).find(&old, line + 1)).skip(1);
            let others = fits.filter(|&line| is_untouched(line..line + old.len())).take(RepeatedChunk::MAX_OTHERS + 1);
            let other_lines: Vec<_> = others.map(new_number).collect();
            if !other_lines.is_empty() {
                repeated.push(RepeatedChunk { chunk: index + 1, line: new_number(placed.start), other_lines });
            }
        }
        Ok(repeated)
    }
}

/// Takes the empty line off the end of the old side, and off the new side if that has one too.
fn drop_last_empty_lines(lines: &mut Vec<(LineRole, &str)>) {
    let last_of =
        |other: LineRole| lines.iter().rposition(|(role, _)| *role != other).filter(|&at| lines[at].1.is_empty());
    let (old, new) = (last_of(LineRole::Added), last_of(LineRole::Removed));
    let mut index = 0;
    lines.retain_mut(|(role, _)| {
        let (leaves_old, leaves_new) = (Some(index) == old, Some(index) == new);
        index += 1;
        if *role == LineRole::Context && leaves_old != leaves_new {
            *role = if leaves_old { LineRole::Added } else { LineRole::Removed };
            return true;
        }
        !leaves_old && !leaves_new
    });
}

/// The first old line, from 0, that a header such as `-4,2 +4,3 @@` gives.
fn hunk_header_start(anchor: &str) -> Option<usize> {
    let (old, rest) = anchor.strip_prefix('-')?.split_once(" +")?;
    let line: usize = old.split(',').next()?.parse().ok()?;
    rest.contains(" @@").then_some(line.saturating_sub(1))
}

impl PlacementError {
    fn into_error(self, text: &str, cursor: usize) -> Error {
        let below = if cursor > 0 { format!(" below line {cursor}") } else { String::new() };
        let (cause, reason, wanted) = match &self {
            Self::NotUnique => {
                let cause = "its lines are in several places, and none is at the line number after `@@`";
                let next = "Add context, or put a line from above them after `@@`";
                return Error::new(ErrorCode::Ambiguous, cause, next);
            }
            Self::AnchorNotFound(anchor) => {
                (format!("the `@@` line {} was not found{below}", quoted(anchor)), "anchor-not-found", anchor)
            }
            Self::LinesNotFound(lines) => {
                (format!("its context and `-` lines were not found{below}"), "context-not-found", lines)
            }
        };
        let next = "Copy them exactly from the file, and give the chunks in the file's order";
        Error::new(ErrorCode::NoMatch, cause, next).with_reason(reason).with_detail(closest_lines(text, wanted))
    }
}
