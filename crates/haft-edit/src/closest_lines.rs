//! The lines that are most like some text that was not found. They are only ever shown, never changed.

use std::fmt::Write;

use haft_base::text::excerpt_around;

const MAX_SHOWN_LINES: usize = 40;
const MAX_LINE_CHARS: usize = 300;
/// The share of the wanted text's trigrams that lines must have to be worth showing.
const MIN_SHARED_FRACTION: f64 = 0.4;

/// Numbered as `read` numbers them, or empty if nothing is close. Takes time in proportion to the two texts.
pub(crate) fn closest_lines(text: &str, wanted: &str) -> String {
    let wanted: Vec<_> = wanted.trim_matches('\n').split('\n').collect();
    let Some(first) = best_window(text, &wanted) else { return String::new() };
    let lines: Vec<_> = text.lines().skip(first).take(wanted.len()).collect();
    let differing = lines.iter().zip(&wanted).position(|(line, wanted)| line.trim() != wanted.trim());
    let mut shown = match differing {
        Some(at) => format!("The closest lines, which first differ at line {}:", first + at + 1),
        None => "The closest lines:".to_owned(),
    };
    let skipped =
        differing.unwrap_or(0).saturating_sub(MAX_SHOWN_LINES / 2).min(lines.len().saturating_sub(MAX_SHOWN_LINES));
    for (at, line) in lines.iter().enumerate().skip(skipped).take(MAX_SHOWN_LINES) {
        let focus =
            wanted[at].split_whitespace().filter_map(|word| Some((word.len(), line.find(word)?))).take(20).max();
        let _ = write!(
            shown,
            "\n{}\t{}",
            first + at + 1,
            excerpt_around(line, focus.map_or(0, |(_, at)| at), MAX_LINE_CHARS)
        );
    }
    shown
}

/// Slides a window of as many lines as are wanted over the text, counting the trigrams that the two share.
fn best_window(text: &str, wanted: &[&str]) -> Option<usize> {
    let mut unmatched_counts = vec![0_i32; 1 << 16];
    let mut total = 0;
    for trigram in wanted.iter().flat_map(|line| trigrams(line)) {
        unmatched_counts[trigram] += 1;
        total += 1;
    }
    let mut shared = 0_i64;
    let mut window_trigrams = 0_i64;
    let mut best_score = i64::MIN;
    let mut best_start = None;
    let mut lines_leaving_window = text.lines();
    for (index, line) in text.lines().enumerate() {
        for trigram in trigrams(line) {
            shared += i64::from(unmatched_counts[trigram] > 0);
            unmatched_counts[trigram] -= 1;
            window_trigrams += 1;
        }
        if index >= wanted.len()
            && let Some(leaving) = lines_leaving_window.next()
        {
            for trigram in trigrams(leaving) {
                unmatched_counts[trigram] += 1;
                shared -= i64::from(unmatched_counts[trigram] > 0);
                window_trigrams -= 1;
            }
        }
        // Other trigrams in the window lower its score a little. The penalty is capped, because the wanted text may be
        // only part of a long line.
        let score = shared * 8 - (window_trigrams - shared).min(total * 2);
        if score > best_score && shared as f64 >= total as f64 * MIN_SHARED_FRACTION && shared > 0 {
            best_score = score;
            best_start = Some((index + 1).saturating_sub(wanted.len()));
        }
    }
    best_start
}

/// A hash of each byte with the two before it, blanks aside.
fn trigrams(line: &str) -> impl Iterator<Item = usize> {
    line.bytes().filter(|byte| !byte.is_ascii_whitespace()).scan(0_u32, |recent, byte| {
        *recent = (*recent << 8 | u32::from(byte.to_ascii_lowercase())) & 0xFF_FFFF;
        Some((recent.wrapping_mul(0x9E37_79B1) >> 16) as usize)
    })
}
