//! A command's output, cleaned and bounded while it arrives. Memory stays constant.
//!
//! 1. A `StreamDecoder` turns the bytes into text.
//! 2. A `Terminal` turns the text into actions, such as "write" and "erase the line".
//! 3. A `Screen` applies them to the latest text, which can still be overwritten.
//! 4. Text that scrolls off the screen goes to an [`Excerpt`], which keeps the start and the end, and to an
//!    `OutputLog`, which keeps all of it, up to a cap, in a file.

mod excerpt;
mod saved;
mod screen;
mod terminal;

use std::borrow::Cow;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use haft_supervisor::Stream;
use regex::Regex;

pub use excerpt::{Budget, Excerpt};
pub(crate) use saved::OutputFolder;
use saved::OutputLog;
pub use saved::SavedFile;
use screen::Screen;
use terminal::{Action, Terminal};

use haft_base::text::StreamDecoder;

/// One reader's cleaned text, since it last took any.
struct Transcript {
    screen: Screen,
    scrolled_off: Excerpt,
    saved: Option<OutputLog>,
}

impl Transcript {
    fn new(budget: Budget) -> Self {
        Self { screen: Screen::default(), scrolled_off: Excerpt::new(budget), saved: None }
    }

    fn apply(&mut self, action: Action) {
        self.screen.apply(action);
        if self.screen.is_full() {
            self.scroll(Screen::KEPT_BYTES);
        }
    }

    /// Moves all but the last `keep` bytes off the screen, so that they can no longer be overwritten.
    fn scroll(&mut self, keep: usize) {
        self.screen.scroll(keep, |text| {
            self.scrolled_off.push(text);
            if let Some(saved) = &mut self.saved {
                saved.push(text);
            }
        });
    }

    fn take(&mut self) -> Excerpt {
        self.scroll(0);
        let empty = Excerpt::new(self.scrolled_off.budget());
        mem::replace(&mut self.scrolled_off, empty)
    }
}

/// Waits for a pattern to appear in output that has not been taken.
pub struct PatternWatch {
    pattern: Regex,
    has_matched: AtomicBool,
}

impl PatternWatch {
    /// Whether the pattern has appeared.
    pub fn has_matched(&self) -> bool {
        self.has_matched.load(Ordering::Acquire)
    }

    fn search(&self, text: &str) {
        if !self.has_matched() && self.pattern.is_match(text) {
            self.has_matched.store(true, Ordering::Release);
        }
    }
}

/// The output of one command. Each `take_` method returns what is new since its own last call.
pub struct Output {
    /// One for each [`Stream`], since a character or an escape sequence may be cut off by the other stream's bytes.
    decoders: [StreamDecoder; 2],
    terminals: [Terminal; 2],
    /// The stream that wrote last. Only its decoder holds any text.
    current: Stream,
    merged: Transcript,
    by_stream: [Transcript; 2],
    /// A copy for job events, so that the application and the model take nothing from each other.
    for_events: Option<Transcript>,
    watches: Vec<Arc<PatternWatch>>,
}

impl Output {
    pub(crate) fn new(budget: Budget, output_folder: Arc<OutputFolder>, max_saved_bytes: u64) -> Self {
        let saved = OutputLog::new(output_folder, budget.bytes, max_saved_bytes);
        Self {
            decoders: Default::default(),
            terminals: Default::default(),
            current: Stream::Stdout,
            merged: Transcript { saved: Some(saved), ..Transcript::new(budget) },
            by_stream: [Transcript::new(budget), Transcript::new(budget)],
            for_events: None,
            watches: Vec::new(),
        }
    }

    pub(crate) fn push(&mut self, stream: Stream, bytes: &[u8]) {
        if stream != self.current {
            self.flush();
            self.current = stream;
        }
        let text = self.decoders[stream as usize].feed(bytes);
        self.show(stream, &text);
    }

    /// Marks the end of the output. A character that is still incomplete is shown as damaged.
    pub(crate) fn end(&mut self) {
        self.flush();
        for stream in [Stream::Stdout, Stream::Stderr] {
            let text = self.decoders[stream as usize].finish();
            self.show(stream, &text);
        }
    }

    fn flush(&mut self) {
        let text = self.decoders[self.current as usize].flush();
        if !text.is_empty() {
            self.show(self.current, &text);
        }
    }

    fn show(&mut self, stream: Stream, text: &str) {
        let Self { terminals, merged, by_stream, for_events, watches, .. } = self;
        // A watch that only this list holds has been dropped by its owner.
        watches.retain(|watch| Arc::strong_count(watch) > 1);
        terminals[stream as usize].feed(text, |action| {
            merged.screen.apply(action);
            if merged.screen.is_full() {
                watches.iter().for_each(|watch| watch.search(merged.screen.text()));
                merged.scroll(Screen::KEPT_BYTES);
            }
            by_stream[stream as usize].apply(action);
            if let Some(for_events) = for_events {
                for_events.apply(action);
            }
        });
        if !self.watches.is_empty() {
            let latest = self.screen_text();
            self.watches.iter().for_each(|watch| watch.search(&latest));
        }
    }

    /// The latest text of both streams, with what the decoder still holds.
    fn screen_text(&self) -> Cow<'_, str> {
        let held = self.decoders[self.current as usize].peek();
        if held.is_empty() {
            return self.merged.screen.text().into();
        }
        let mut screen = self.merged.screen.clone();
        Terminal::default().feed(&held, |action| screen.apply(action));
        screen.text().to_owned().into()
    }

    /// Looks for `pattern` in the output that has not been taken, and in all that follows, until the watch is dropped.
    pub fn watch(&mut self, pattern: Regex) -> Arc<PatternWatch> {
        let watch = Arc::new(PatternWatch { pattern, has_matched: Default::default() });
        let (start, end) = self.merged.scrolled_off.ends();
        watch.search(start);
        watch.search(&[end, &self.screen_text()].concat());
        self.watches.push(watch.clone());
        watch
    }

    /// The last lines that have not been taken, within `max_bytes`.
    pub fn latest(&self, max_bytes: usize) -> Cow<'_, str> {
        let budget = Budget { bytes: max_bytes, lines: usize::MAX };
        match self.screen_text() {
            Cow::Borrowed(text) => excerpt::end_within(text, budget).into(),
            Cow::Owned(text) => excerpt::end_within(&text, budget).to_owned().into(),
        }
    }

    /// Whether a stream had both a NUL and invalid UTF-8. One sign is not enough: `find -print0` prints the first,
    /// and text in an old encoding has the second.
    pub fn is_binary(&self) -> bool {
        let mut streams = self.terminals.iter().zip(&self.decoders);
        streams.any(|(terminal, decoder)| terminal.saw_nul() && decoder.saw_invalid_utf8())
    }

    /// Takes the new text of both streams, in the order of writing.
    pub fn take_merged(&mut self) -> Excerpt {
        self.flush();
        self.merged.take()
    }

    /// Takes the new text of one stream.
    pub fn take_stream(&mut self, stream: Stream) -> Excerpt {
        self.flush();
        self.by_stream[stream as usize].take()
    }

    /// Takes the new text for job events. The first call starts that copy, and returns nothing.
    pub(crate) fn take_for_events(&mut self) -> Excerpt {
        self.flush();
        let budget = self.merged.scrolled_off.budget();
        self.for_events.get_or_insert_with(|| Transcript::new(budget)).take()
    }

    /// Writes all that [`Self::take_merged`] has taken to a file. Returns `None` if that is not possible.
    pub fn save(&mut self) -> Option<SavedFile> {
        self.merged.saved.as_mut()?.file()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOMY: Budget = Budget { bytes: 1 << 20, lines: usize::MAX };

    fn output(budget: Budget) -> (Output, tempfile::TempDir) {
        let folder = tempfile::tempdir().unwrap();
        (Output::new(budget, Arc::new(OutputFolder::new(folder.path().into())), 100_000), folder)
    }

    fn cleaned<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> String {
        let (mut output, _folder) = output(ROOMY);
        pieces.into_iter().for_each(|piece| output.push(Stream::Stdout, piece));
        output.end();
        output.take_merged().render(ROOMY)
    }

    #[test]
    fn text_ends_up_as_a_terminal_would_show_it() {
        for (written, shown) in [
            ("\x1b[1;31mred\x1b[0m\n", "red\n"),
            ("10%\r50%\r100%\ndone\n", "100%\ndone\n"),
            ("a long line\rshort\n", "shortg line\n"),
            ("a long line\r\x1b[Kshort\n", "short\n"),
            ("a long line\x1b[2K\x1b[1Gshort\n", "short\n"),
            ("one\r\ntwo\r\n", "one\ntwo\n"),
            ("abc\x08\x08X\n", "aXc\n"),
            ("a 1%\nb 1%\n\x1b[2Aa 99%\nb 98%\n", "a 99%\nb 98%\n"),
            ("keep\nx\ny\n\x1b[2F\x1b[Jz\n", "keep\nz\n"),
            ("\x1b]0;title\x07\x1b]8;;http://a\x1b\\link\x1b]8;;\x1b\\\n", "link\n"),
            ("日本語\r中\n", "中本語\n"),
            ("a\x1b[3Cb\tc\x07\n", "a   b\tc\n"),
            ("abcdef\x1b[4D\x1b[2P\n", "abef\n"),
        ] {
            assert_eq!(cleaned([written.as_bytes()]), shown, "{written:?}");
        }
    }

    #[test]
    fn where_the_bytes_are_cut_makes_no_difference() {
        let parts = ["é", "a", "😀", "\n", "\r", "\x1b[31m", "\x1b[K", "\x1b[A", "\x1b]0;t\x07", "\x08", "plain text"];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let mut bytes: Vec<u8> = (0..30).flat_map(|_| random.choice(parts).unwrap().bytes()).collect();
            bytes.insert(random.usize(..bytes.len()), random.u8(..));
            assert_eq!(cleaned(bytes.chunks(random.usize(1..9))), cleaned([&bytes[..]]), "{bytes:?}");
        }
    }

    #[test]
    fn random_bytes_give_bounded_text_without_control_characters() {
        let budget = Budget { bytes: 5_000, lines: 100 };
        let (mut output, _folder) = output(budget);
        let mut random = fastrand::Rng::with_seed(7);
        let mut bytes = [0; 10_000];
        for _ in 0..50 {
            random.fill(&mut bytes);
            output.push(Stream::Stdout, &bytes);
        }
        let text = output.take_merged().render(budget);
        assert!(output.is_binary());
        assert!(text.len() <= budget.bytes && text.lines().count() <= budget.lines);
        assert!(!text.chars().any(|c| c.is_control() && c != '\n' && c != '\t'));
    }

    #[test]
    fn a_character_survives_the_other_stream_cutting_in() {
        let (mut output, _folder) = output(ROOMY);
        output.push(Stream::Stdout, &"é".as_bytes()[..1]);
        output.push(Stream::Stderr, b"warning\n");
        output.push(Stream::Stdout, &"é".as_bytes()[1..]);
        assert_eq!(output.take_merged().render(ROOMY), "warning\né");
        assert_eq!(output.take_stream(Stream::Stdout).render(ROOMY), "é");
    }

    #[test]
    fn a_watch_sees_a_line_that_a_flood_pushes_out_of_the_excerpt() {
        let (mut output, _folder) = output(Budget { bytes: 1_000, lines: 100 });
        let (ready, never) = (output.watch(Regex::new("ready").unwrap()), output.watch(Regex::new("never").unwrap()));
        let flood = "noise\n".repeat(50_000);
        output.push(Stream::Stdout, format!("{flood}ready\n{flood}").as_bytes());
        assert!(ready.has_matched() && !never.has_matched());
    }

    #[test]
    fn the_saved_file_stops_at_its_cap() {
        let (mut output, _folder) = output(Budget { bytes: 1_000, lines: 100 });
        let text = "line\n".repeat(50_000);
        output.push(Stream::Stdout, text.as_bytes());
        output.take_merged();
        let saved = output.save().unwrap();
        assert!(!saved.is_complete);
        assert_eq!(std::fs::read_to_string(saved.path).unwrap(), text[..100_000]);
    }
}
