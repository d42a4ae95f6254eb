//! Puts what was read from two pipes back into the order in which it was written.
//!
//! The kernel tells which pipe each write went to, but not how long it was. Nearly every write is a whole line, so
//! each stream's lines are divided evenly over its writes. Neither stream's own bytes ever change their order.

use haft_supervisor::Stream;

/// Cuts `unread`, indexed by stream, into pieces in the order of `writes`. Bytes with no known write come last.
pub fn interleave<'a>(mut unread: [&'a [u8]; 2], writes: &[Stream]) -> Vec<(Stream, &'a [u8])> {
    let mut pieces = Vec::new();
    if unread.iter().all(|bytes| !bytes.is_empty()) {
        let mut lines_left = unread.map(count_lines);
        let mut writes_left = STREAMS.map(|stream| writes.iter().filter(|&&write| write == stream).count());
        for run in writes.chunk_by(|a, b| a == b) {
            let index = run[0] as usize;
            let lines = (lines_left[index] * run.len()).div_ceil(writes_left[index]);
            lines_left[index] -= lines;
            writes_left[index] -= run.len();
            let (piece, rest) = unread[index].split_at(end_of_lines(unread[index], lines));
            pieces.push((run[0], piece));
            unread[index] = rest;
        }
    }
    pieces.extend(STREAMS.into_iter().zip(unread));
    pieces.retain(|(_, bytes)| !bytes.is_empty());
    pieces
}

pub const STREAMS: [Stream; 2] = [Stream::Stdout, Stream::Stderr];

fn count_lines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count() + usize::from(!bytes.ends_with(b"\n"))
}

fn end_of_lines(bytes: &[u8], lines: usize) -> usize {
    let Some(last) = lines.checked_sub(1) else { return 0 };
    memchr::memchr_iter(b'\n', bytes).nth(last).map_or(bytes.len(), |at| at + 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use Stream::{Stderr, Stdout};

    fn merged(stdout: &str, stderr: &str, writes: &[Stream]) -> String {
        let pieces = interleave([stdout.as_bytes(), stderr.as_bytes()], writes);
        pieces.iter().map(|(_, bytes)| String::from_utf8_lossy(bytes)).collect()
    }

    #[test]
    fn lines_return_to_the_order_of_their_writes() {
        assert_eq!(merged("1\n3\n4\n", "2\n5", &[Stdout, Stderr, Stdout, Stdout, Stderr]), "1\n2\n3\n4\n5");
    }

    #[test]
    fn a_write_of_several_lines_stays_together() {
        assert_eq!(merged("3\n", "1\n2\n", &[Stderr, Stdout]), "1\n2\n3\n");
    }

    #[test]
    fn nothing_is_lost_when_writes_are_missing_or_surplus() {
        assert_eq!(merged("a\n", "b\n", &[]), "a\nb\n");
        assert_eq!(merged("a\n", "b\n", &[Stderr, Stdout, Stderr, Stdout, Stdout]), "b\na\n");
    }
}
