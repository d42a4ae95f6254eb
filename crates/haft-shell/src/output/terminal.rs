//! Interprets control characters and escape sequences.

use vte::{Params, Parser, Perform};

/// What a piece of output does to the text. Colours, titles and the like do nothing.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Action<'a> {
    /// Printable characters, tabs and line feeds.
    Write(&'a str),
    /// Counted from 0.
    ToColumn(usize),
    Left(usize),
    Right(usize),
    Up(usize),
    Down(usize),
    Delete(usize),
    EraseToLineEnd,
    EraseLine,
    EraseBelow,
    /// A move to a place on a full screen, which a log can only show as a fresh line.
    Jump,
}

/// A move adds spaces, so its reach bounds how much text a few bytes can make.
const MAX_MOVE: u16 = 240;

/// Follows one stream's text, in pieces that may be cut anywhere.
#[derive(Default)]
pub(crate) struct Terminal {
    parser: Parser,
    saw_nul: bool,
}

impl Terminal {
    pub fn feed(&mut self, text: &str, apply: impl FnMut(Action)) {
        let mut performer = Performer { apply, printed: String::new(), saw_line_feed: false };
        let mut rest = text;
        if is_plain(rest) {
            // The last piece may have ended inside an escape sequence. Once the parser prints a character, that
            // sequence is over, and the rest can skip the parser.
            while performer.printed.is_empty()
                && let Some(next) = rest.chars().next()
            {
                let (first, others) = rest.split_at(next.len_utf8());
                self.advance(&mut performer, first);
                rest = others;
                if next.is_control() {
                    performer.flush();
                }
            }
            performer.act(Action::Write(rest));
        } else {
            self.saw_nul |= memchr::memchr(0, rest.as_bytes()).is_some();
            rest.split_inclusive('\n').for_each(|line| self.advance(&mut performer, line));
            performer.flush();
        }
    }

    /// A title or other string sequence that is never closed ends with its line, or it would swallow all that follows.
    fn advance<F: FnMut(Action)>(&mut self, performer: &mut Performer<F>, line: &str) {
        performer.saw_line_feed = false;
        self.parser.advance(performer, line.as_bytes());
        if line.ends_with('\n') && !performer.saw_line_feed {
            self.parser = Parser::new();
            performer.printed.push('\n');
        }
    }

    pub fn saw_nul(&self) -> bool {
        self.saw_nul
    }
}

/// Looks at every byte, with no early exit, so that it compiles to vector instructions.
fn is_plain(text: &str) -> bool {
    const STARTS_C1_CONTROLS: u8 = 0xc2;
    let is_special = |byte: u8| (byte < b' ' && byte != b'\n' && byte != b'\t') | (byte == 0x7f);
    !text.bytes().fold(false, |found, byte| found | is_special(byte) | (byte == STARTS_C1_CONTROLS))
}

struct Performer<F> {
    apply: F,
    printed: String,
    saw_line_feed: bool,
}

impl<F: FnMut(Action)> Performer<F> {
    fn flush(&mut self) {
        if !self.printed.is_empty() {
            (self.apply)(Action::Write(&self.printed));
            self.printed.clear();
        }
    }

    fn act(&mut self, action: Action) {
        self.flush();
        (self.apply)(action);
    }
}

impl<F: FnMut(Action)> Perform for Performer<F> {
    fn print(&mut self, character: char) {
        if !character.is_control() {
            self.printed.push(character);
        }
    }

    fn execute(&mut self, byte: u8) {
        self.saw_line_feed |= byte == b'\n';
        match byte {
            // NUL separates the names of `find -print0` and `git ls-files -z`.
            0 => self.printed.push('␀'),
            b'\n' | b'\t' => self.printed.push(byte.into()),
            b'\r' => self.act(Action::ToColumn(0)),
            0x08 => self.act(Action::Left(1)),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], malformed: bool, command: char) {
        if malformed || !intermediates.is_empty() {
            return;
        }
        let first = params.iter().next().and_then(|values| values.first().copied()).unwrap_or(0);
        let count = usize::from(first.clamp(1, MAX_MOVE));
        if matches!(command, 'E' | 'F') {
            self.act(Action::ToColumn(0));
        }
        self.act(match (command, first) {
            ('A' | 'F', _) => Action::Up(count),
            ('B' | 'E', _) => Action::Down(count),
            ('C', _) => Action::Right(count),
            ('D', _) => Action::Left(count),
            ('G', _) => Action::ToColumn(count - 1),
            ('H' | 'f', _) => Action::Jump,
            ('J', 0) => Action::EraseBelow,
            ('K', 0) => Action::EraseToLineEnd,
            ('K', 2) => Action::EraseLine,
            ('P', _) => Action::Delete(count),
            _ => return,
        });
    }
}
