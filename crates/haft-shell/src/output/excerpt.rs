//! Keeps the start and the end of a long text.

use haft_base::text::{clip, count_newlines};
use haft_base::{byte_size, counted};

/// How much text may be shown.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// The most bytes.
    pub bytes: usize,
    /// The most lines.
    pub lines: usize,
}

impl Budget {
    /// What is left after `text` and a line feed.
    pub fn after(self, text: &str) -> Self {
        let lines = self.lines.saturating_sub(count_newlines(text.as_bytes()) + 1);
        Self { bytes: self.bytes.saturating_sub(text.len() + 1), lines }
    }
}

/// Room for the line that says what was left out.
const GAP_BYTES: usize = 80;

/// The start and the end of a text of any length, in bounded memory.
pub struct Excerpt {
    budget: Budget,
    start: String,
    end: String,
    bytes: u64,
    newlines: usize,
}

impl Excerpt {
    pub(super) fn new(budget: Budget) -> Self {
        Self { budget, start: String::new(), end: String::new(), bytes: 0, newlines: 0 }
    }

    /// The budget that it was made with. It cannot render more than that.
    pub fn budget(&self) -> Budget {
        self.budget
    }

    /// The start and the end, which overlap while the text is short.
    pub(super) fn ends(&self) -> (&str, &str) {
        (&self.start, &self.end)
    }

    /// Whether the text has no bytes.
    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    pub(super) fn push(&mut self, text: &str) {
        let room = self.budget.bytes;
        if self.bytes == self.start.len() as u64 {
            self.start.push_str(clip(text, room - self.start.len()));
        }
        self.end.push_str(&text[text.floor_char_boundary(text.len().saturating_sub(room))..]);
        if self.end.len() / 2 > room {
            self.end.drain(..self.end.floor_char_boundary(self.end.len() - room));
        }
        self.bytes += text.len() as u64;
        self.newlines += count_newlines(text.as_bytes());
    }

    /// Whether [`Self::render`] would give the whole text.
    pub fn fits(&self, budget: Budget) -> bool {
        let lines = self.newlines + usize::from(!self.is_empty() && !self.end.ends_with('\n'));
        self.bytes <= budget.bytes.min(self.budget.bytes) as u64 && lines <= budget.lines
    }

    /// The whole text if it fits, and else its two ends around a line that says what is missing.
    pub fn render(&self, budget: Budget) -> String {
        if self.fits(budget) {
            return self.start.clone();
        }
        let bytes = budget.bytes.min(self.budget.bytes).saturating_sub(GAP_BYTES);
        let half = Budget { bytes: bytes / 2, lines: budget.lines.saturating_sub(1) / 2 };
        let (start, end) = (start_within(&self.start, half), end_within(&self.end, half));
        let size = byte_size(self.bytes - (start.len() + end.len()) as u64);
        let missing = match self.newlines - count_newlines(start.as_bytes()) - count_newlines(end.as_bytes()) {
            0 => size,
            lines => format!("{} ({size})", counted(lines, "line")),
        };
        format!("{}\n[… {missing} left out …]\n{end}", start.strip_suffix('\n').unwrap_or(start))
    }
}

/// The start of `text` within `budget`. It takes whole lines, unless that would waste most of the budget.
fn start_within(text: &str, budget: Budget) -> &str {
    let room = clip(text, budget.bytes);
    let ends = memchr::memchr_iter(b'\n', room.as_bytes()).take(budget.lines);
    let (lines, end) = ends.fold((0, 0), |(lines, _), at| (lines + 1, at + 1));
    if lines == budget.lines || end > room.len() / 2 { &room[..end] } else { room }
}

/// The end of `text` within `budget`. It takes whole lines, unless that would waste most of the budget.
pub(super) fn end_within(text: &str, budget: Budget) -> &str {
    let room = &text[text.ceil_char_boundary(text.len().saturating_sub(budget.bytes))..];
    let body = room.strip_suffix('\n').unwrap_or(room);
    let starts = memchr::memrchr_iter(b'\n', body.as_bytes()).take(budget.lines);
    let (lines, start) = starts.fold((0, room.len()), |(lines, _), at| (lines + 1, at + 1));
    if lines == budget.lines || (room.len() < text.len() && start < room.len() / 2) { &room[start..] } else { room }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_keeps_whole_lines_at_both_ends_and_counts_the_rest() {
        let budget = Budget { bytes: 1_000, lines: 5 };
        let mut excerpt = Excerpt::new(budget);
        (1..=1_000).for_each(|number| excerpt.push(&format!("{number}\n")));
        assert_eq!(excerpt.render(budget), "1\n2\n[… 996 lines (3.9 KB) left out …]\n999\n1000\n");
    }

    #[test]
    fn any_text_is_rendered_within_its_budget_from_its_own_two_ends() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2_000 {
            let budget = Budget { bytes: random.usize(100..400), lines: random.usize(3..30) };
            let mut excerpt = Excerpt::new(budget);
            let mut text = String::new();
            for _ in 0..random.usize(..20) {
                let piece = random.choice(["a", "😀", "\n", "word\n", "é"]).unwrap().repeat(random.usize(..60));
                excerpt.push(&piece);
                text += &piece;
            }
            let shown = excerpt.render(budget);
            assert!(shown.len() <= budget.bytes && shown.lines().count() <= budget.lines, "{budget:?} {shown:?}");
            match shown.split_once("\n[… ") {
                Some((start, rest)) => {
                    assert!(text.starts_with(start) && text.ends_with(rest.split_once(" …]\n").unwrap().1));
                    assert!(text.len() > budget.bytes || text.lines().count() > budget.lines);
                }
                None => assert_eq!(shown, text),
            }
        }
    }
}
