//! Which parts of one version of a file `read` has shown.

use haft_base::text::page::Position;
use haft_edit::diff::LineDiff;

/// A position in a file. The line and the column both count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Point {
    pub line: u64,
    pub column: u64,
}

impl Point {
    const FILE_START: Self = Self { line: 1, column: 1 };
    /// Past every line, and still exact as a JavaScript number.
    pub const FILE_END: Self = Self { line: 1 << 52, column: 1 };
}

impl From<Position> for Point {
    fn from(position: Position) -> Self {
        Self { line: position.line.unsigned_abs(), column: position.column }
    }
}

/// A range that has not been shown. It does not include `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Gap {
    pub start: Point,
    pub end: Point,
}

impl Gap {
    fn is_empty(&self) -> bool {
        self.start >= self.end
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum GapSide {
    Start,
    End,
}

/// What `read` has shown of one version of a file.
#[derive(Clone)]
pub(in crate::workspace) struct ReadCoverage {
    pub(super) fingerprint: u128,
    /// What has not been shown, in the file's order.
    pub(super) gaps: Vec<Gap>,
}

impl ReadCoverage {
    pub fn whole(fingerprint: u128) -> Self {
        Self { fingerprint, gaps: Vec::new() }
    }

    pub(super) fn nothing(fingerprint: u128) -> Self {
        Self { fingerprint, gaps: vec![Gap { start: Point::FILE_START, end: Point::FILE_END }] }
    }

    /// Where the first part starts that has not been shown. `None` if the whole file has been.
    pub fn first_unseen(&self) -> Option<Position> {
        let Point { line, column } = self.gaps.first()?.start;
        Some(Position { line: line as i64, column })
    }

    /// Marks everything from `start` up to `end`, or else to the end of the file, as shown.
    pub(super) fn add_page(&mut self, start: Position, end: Option<Position>) {
        let page_start = Point::from(start);
        let page_end = end.map_or(Point::FILE_END, Point::from);
        let parts_outside_page = |gap: &Gap| {
            let before = Gap { start: gap.start, end: gap.end.min(page_start) };
            let after = Gap { start: gap.start.max(page_end), end: gap.end };
            [before, after]
        };
        self.gaps = self.gaps.iter().flat_map(parts_outside_page).filter(|gap| !gap.is_empty()).collect();
    }

    /// The coverage after the model's own edit. The model knows the lines that it wrote, and gaps move with their text.
    pub fn after_edit(&self, edit: &LineDiff<'_>, fingerprint: u128) -> Self {
        let blocks: Vec<_> = edit.blocks().collect();
        let shift = |point: Point, side: GapSide| {
            if point == Point::FILE_END {
                return point;
            }
            let line_index = point.line as usize - 1;
            // A gap that ends at the start of a line does not include that line.
            let includes_line = side == GapSide::Start || point.column != 1;
            let blocks_before = blocks.partition_point(|block| {
                block.old.start < line_index || (block.old.start == line_index && includes_line)
            });
            let Some(block) = blocks[..blocks_before].last() else { return point };
            if line_index >= block.old.end {
                let new_index = line_index - block.old.end + block.new.end;
                return Point { line: new_index as u64 + 1, column: point.column };
            }
            // The point's own line was replaced, so the gap grows to cover the whole replacement.
            let new_index = match side {
                GapSide::Start => block.new.start,
                GapSide::End => block.new.end,
            };
            Point { line: new_index as u64 + 1, column: 1 }
        };
        let shift_gap = |gap: &Gap| Gap { start: shift(gap.start, GapSide::Start), end: shift(gap.end, GapSide::End) };
        Self { fingerprint, gaps: self.gaps.iter().map(shift_gap).filter(|gap| !gap.is_empty()).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const END: u64 = Point::FILE_END.line;

    fn line(line: i64) -> Position {
        Position { line, column: 1 }
    }

    fn unseen_lines(coverage: &ReadCoverage) -> Vec<(u64, u64)> {
        coverage.gaps.iter().map(|gap| (gap.start.line, gap.end.line)).collect()
    }

    #[test]
    fn pages_add_up_in_any_order() {
        let mut coverage = ReadCoverage::nothing(0);
        coverage.add_page(line(5), Some(line(10)));
        assert_eq!(unseen_lines(&coverage), [(1, 5), (10, END)]);
        coverage.add_page(line(8), None);
        assert_eq!(unseen_lines(&coverage), [(1, 5)]);
        coverage.add_page(line(1), Some(line(5)));
        assert!(coverage.first_unseen().is_none());
    }

    #[test]
    fn unseen_lines_move_with_an_edit_above_them() {
        let mut coverage = ReadCoverage::nothing(0);
        coverage.add_page(line(1), Some(line(3)));
        let edit = LineDiff::new("a\nb\nc\nd\n", "x\ny\nz\nb\nc\nd\n");
        assert_eq!(unseen_lines(&coverage.after_edit(&edit, 1)), [(5, END)]);
    }
}
