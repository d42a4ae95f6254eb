//! Finds each chunk below the one before it, in four passes of growing tolerance.

use std::borrow::Cow;
use std::cell::OnceCell;

use memchr::memmem;

use super::{Chunk, FinalNewline, Role};
use crate::base::{Cancel, Error, ErrorCode, Result, quoted};
use crate::edit::{nearest, terminated, within_unterminated};
use crate::text::{Document, Splice, plain_punctuation};

const PASSES: [fn(&str) -> Cow<'_, str>; 4] = [
    |line| line.into(),
    |line| line.trim_end().into(),
    |line| line.trim().into(),
    |line| if line.is_ascii() { line.trim().into() } else { line.trim().chars().map(plain_punctuation).collect() },
];

/// The splices that make the chunks' changes. Lines of context are never rewritten, however loosely they matched.
pub fn splices(
    document: &Document<'_>,
    shown: &str,
    chunks: &[Chunk<'_>],
    cancel: &Cancel,
) -> Result<Vec<Splice<'static>>> {
    let text = terminated(document.text());
    let file = File {
        lines: text.split_terminator('\n').collect(),
        views: Default::default(),
        has_bom: document.format().bom > 0,
    };
    let mut splices = Vec::new();
    let mut cursor = 0;
    for (index, chunk) in chunks.iter().enumerate() {
        cancel.check()?;
        let place = file
            .place(chunk, &mut cursor)
            .map_err(|missing| missing.word(&text, cursor).within(format!("Chunk {} of {shown}", index + 1)))?;
        file.splice(place, &mut splices);
    }
    splices.sort_by_key(|splice| (splice.range.start, splice.range.end));

    let wanted = chunks.iter().rev().find_map(|chunk| chunk.final_newline);
    let end = document.text().len();
    match (wanted, text.len() > end) {
        (Some(FinalNewline::Present), true) => {
            // One splice for all, since the others may reach past the end of the file as it is.
            splices = vec![Splice { range: 0..end, text: crate::text::spliced(&text, &splices).into() }];
        }
        (Some(FinalNewline::Absent), false) => {
            let mut whole = crate::text::spliced(&text, &splices);
            whole.pop();
            splices = vec![Splice { range: 0..end, text: whole.into() }];
        }
        _ => within_unterminated(document.text(), &mut splices),
    }
    Ok(splices)
}

struct File<'a> {
    lines: Vec<&'a str>,
    views: [OnceCell<View>; PASSES.len()],
    has_bom: bool,
}

/// The lines as one pass sees them, each between line breaks, so that a run of lines is found by one substring search.
struct View {
    text: String,
    /// The offset of the break before each line, and of the last one.
    breaks: Vec<usize>,
}

impl View {
    fn new(lines: &[&str], pass: usize) -> Self {
        let mut view = Self { text: "\n".to_owned(), breaks: vec![0] };
        for line in lines {
            view.text.push_str(&PASSES[pass](line));
            view.breaks.push(view.text.len());
            view.text.push('\n');
        }
        view
    }
}

/// A chunk's lines and the line of the file at which they start.
struct Place<'a> {
    start: usize,
    lines: Vec<(Role, &'a str)>,
}

enum Missing {
    Anchor(String),
    Lines(String),
    Unique,
}

impl File<'_> {
    fn view(&self, pass: usize) -> &View {
        self.views[pass].get_or_init(|| View::new(&self.lines, pass))
    }

    fn place<'c>(&self, chunk: &Chunk<'c>, cursor: &mut usize) -> std::result::Result<Place<'c>, Missing> {
        let (mut is_anchored, mut numbered_line) = (false, None);
        for anchor in &chunk.anchors {
            match self.seek(&[anchor], *cursor).or_else(|| self.only_line_starting_with(anchor, *cursor)) {
                Some(line) => (*cursor, is_anchored) = (line + 1, true),
                None => {
                    let has_old_lines = chunk.lines.iter().any(|(role, _)| *role != Role::Added);
                    let line = unified_start(anchor).filter(|_| has_old_lines);
                    numbered_line = Some(line.ok_or_else(|| Missing::Anchor((*anchor).to_owned()))?);
                }
            }
        }
        let bare = |line: &'c str| if self.has_bom { line.strip_prefix('\u{FEFF}').unwrap_or(line) } else { line };
        let mut lines: Vec<_> = chunk.lines.iter().map(|&(role, line)| (role, bare(line))).collect();
        let old = |lines: &[(Role, &'c str)]| {
            lines.iter().filter(|(role, _)| *role != Role::Added).map(|(_, line)| *line).collect::<Vec<_>>()
        };
        let wanted = old(&lines);
        if wanted.is_empty() {
            return Ok(Place {
                start: if is_anchored && !chunk.is_at_end { *cursor } else { self.lines.len() },
                lines,
            });
        }
        let seek = |old: &[&str]| {
            let from = if chunk.is_at_end { self.lines.len().saturating_sub(old.len()).max(*cursor) } else { *cursor };
            self.seek(old, from)
        };
        let start = seek(&wanted).or_else(|| {
            // A last empty line may stand for the end of the line before it, or just set the chunk apart from the next.
            let shorter = wanted.strip_suffix(&[""])?;
            drop_last_empty_lines(&mut lines);
            if shorter.is_empty() { Some(*cursor) } else { seek(shorter) }
        });
        let start = start.ok_or_else(|| Missing::Lines(wanted.join("\n")))?;
        // A model's line numbers are often off, so they only choose among places that are alike.
        let start =
            match numbered_line.filter(|_| start < self.lines.len() && self.seek(&old(&lines), start + 1).is_some()) {
                None => start,
                Some(line)
                    if (*cursor..self.lines.len()).contains(&line) && self.seek(&old(&lines), line) == Some(line) =>
                {
                    line
                }
                Some(_) => return Err(Missing::Unique),
            };
        *cursor = start + old(&lines).len();
        Ok(Place { start, lines })
    }

    fn seek(&self, wanted: &[&str], from: usize) -> Option<usize> {
        (0..PASSES.len()).find_map(|pass| {
            let view = self.view(pass);
            let offset = view.breaks[from];
            let at = memmem::find(&view.text.as_bytes()[offset..], View::new(wanted, pass).text.as_bytes())?;
            view.breaks.binary_search(&(offset + at)).ok()
        })
    }

    /// `@@ def main` for the line `def main(argv):`, if no other line could be meant.
    fn only_line_starting_with(&self, anchor: &str, from: usize) -> Option<usize> {
        let is_meant = |line: &str| {
            line.trim_start()
                .strip_prefix(anchor.trim())
                .is_some_and(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
        };
        let mut found = (from..self.lines.len()).filter(|&index| is_meant(self.lines[index]));
        found.next().filter(|_| found.next().is_none())
    }

    fn splice(&self, Place { start, lines }: Place<'_>, splices: &mut Vec<Splice<'static>>) {
        // In the exact view, the break before a line is at that line's own offset in the text.
        let offsets = &self.view(0).breaks;
        let mut line = start;
        for run in lines.chunk_by(|a, b| (a.0 == Role::Context) == (b.0 == Role::Context)) {
            let end = line + run.iter().filter(|(role, _)| *role != Role::Added).count();
            if run[0].0 != Role::Context {
                let added = run.iter().filter(|(role, _)| *role == Role::Added).flat_map(|(_, text)| [text, "\n"]);
                splices.push(Splice { range: offsets[line]..offsets[end], text: added.collect() });
            }
            line = end;
        }
    }
}

/// Takes the empty line off the end of the old side, and off the new side if that has one too.
fn drop_last_empty_lines(lines: &mut Vec<(Role, &str)>) {
    let last_of = |other: Role| lines.iter().rposition(|(role, _)| *role != other).filter(|&at| lines[at].1.is_empty());
    let (old, new) = (last_of(Role::Added), last_of(Role::Removed));
    let mut index = 0;
    lines.retain_mut(|(role, _)| {
        let (leaves_old, leaves_new) = (Some(index) == old, Some(index) == new);
        index += 1;
        if *role == Role::Context && leaves_old != leaves_new {
            *role = if leaves_old { Role::Added } else { Role::Removed };
            return true;
        }
        !leaves_old && !leaves_new
    });
}

/// The first old line, from 0, that a header such as `-4,2 +4,3 @@` gives.
fn unified_start(anchor: &str) -> Option<usize> {
    let (old, rest) = anchor.strip_prefix('-')?.split_once(" +")?;
    let line: usize = old.split(',').next()?.parse().ok()?;
    rest.contains(" @@").then_some(line.saturating_sub(1))
}

impl Missing {
    fn word(self, text: &str, cursor: usize) -> Error {
        let below = if cursor > 0 { format!(" below line {cursor}") } else { String::new() };
        let (cause, wanted) = match &self {
            Self::Unique => {
                let cause = "its lines are in several places, and none is at the line number after `@@`";
                return Error::new(
                    ErrorCode::Ambiguous,
                    cause,
                    "Add context, or put a line from above them after `@@`",
                );
            }
            Self::Anchor(anchor) => (format!("the `@@` line {} was not found{below}", quoted(anchor)), anchor),
            Self::Lines(lines) => (format!("its context and `-` lines were not found{below}"), lines),
        };
        let next = "Copy them exactly from the file, and give the chunks in the file's order";
        Error::new(ErrorCode::NoMatch, cause, next).with_detail(nearest::closest_lines(text, wanted))
    }
}
