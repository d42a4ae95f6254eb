//! The part of a command's output that can still be overwritten.

use super::terminal::Action;
use haft_base::text::{line_end, line_start};

/// The latest text and a cursor in it. A progress bar overwrites itself here, and only its last state moves on.
#[derive(Clone, Default)]
pub(crate) struct Screen {
    text: String,
    /// A byte offset.
    cursor: usize,
}

impl Screen {
    /// The bytes that stay within the cursor's reach.
    pub const KEPT_BYTES: usize = 8 << 10;

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_full(&self) -> bool {
        self.text.len() > 2 * Self::KEPT_BYTES
    }

    /// Hands all but the last `keep` bytes to `take`.
    pub fn scroll(&mut self, keep: usize, take: impl FnOnce(&str)) {
        let cut = self.text.floor_char_boundary(self.text.len().saturating_sub(keep));
        take(&self.text[..cut]);
        self.text.drain(..cut);
        self.cursor = self.cursor.saturating_sub(cut);
    }

    pub fn apply(&mut self, action: Action) {
        match action {
            Action::Write(text) => self.write(text),
            Action::ToColumn(column) => {
                self.cursor = self.line_start();
                self.move_right(column);
            }
            Action::Left(count) => {
                let start = self.line_start();
                let before = self.text[start..self.cursor].char_indices().nth_back(count - 1);
                self.cursor = start + before.map_or(0, |(at, _)| at);
            }
            Action::Right(count) => self.move_right(count),
            Action::Up(count) => {
                self.in_same_column(count, |screen| screen.cursor = screen.line_start().saturating_sub(1))
            }
            Action::Down(count) => self.in_same_column(count, |screen| {
                screen.cursor = (screen.line_end() + 1).min(screen.text.len());
            }),
            Action::Delete(count) => self.text.replace_range(self.cursor..self.ahead(count).0, ""),
            Action::EraseToLineEnd => self.text.replace_range(self.cursor..self.line_end(), ""),
            Action::EraseLine => {
                let line = self.line_start()..self.line_end();
                self.cursor = line.start;
                self.text.replace_range(line, "");
            }
            Action::EraseBelow => self.text.truncate(self.cursor),
            Action::Jump => {
                self.cursor = self.text.len();
                if self.line_start() < self.cursor {
                    self.write("\n");
                }
            }
        }
    }

    fn write(&mut self, mut text: &str) {
        while self.cursor < self.text.len() && !text.is_empty() {
            let (line, rest) = text.split_at(line_end(text, 0));
            self.text.replace_range(self.cursor..self.ahead(line.chars().count()).0, line);
            self.cursor += line.len();
            text = rest;
            if !text.is_empty() {
                self.cursor = self.line_end();
                if self.cursor < self.text.len() {
                    self.cursor += 1;
                    text = &text[1..];
                }
            }
        }
        self.text.push_str(text);
        self.cursor += text.len();
    }

    fn move_right(&mut self, count: usize) {
        let (offset, missing) = self.ahead(count);
        self.text.insert_str(offset, &" ".repeat(missing));
        self.cursor = offset + missing;
    }

    /// Moves to another line by doing `step` `count` times, and then to the column that the cursor had.
    fn in_same_column(&mut self, count: usize, step: impl Fn(&mut Self)) {
        let column = self.text[self.line_start()..self.cursor].chars().count();
        for _ in 0..count {
            step(self);
        }
        self.cursor = self.line_start();
        self.cursor = self.ahead(column).0;
    }

    /// The offset `count` characters further on this line, and how many of them the line lacks.
    fn ahead(&self, count: usize) -> (usize, usize) {
        let on_line = self.text[self.cursor..].chars().take_while(|&character| character != '\n').take(count);
        on_line.fold((self.cursor, count), |(offset, missing), character| (offset + character.len_utf8(), missing - 1))
    }

    fn line_start(&self) -> usize {
        line_start(&self.text, self.cursor)
    }

    fn line_end(&self) -> usize {
        line_end(&self.text, self.cursor)
    }
}
