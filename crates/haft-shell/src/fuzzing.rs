//! Entry points for the targets in `fuzz/`. None of them touches a file or the network.

use std::sync::Arc;

use haft_supervisor::Stream;

pub use crate::network::proxy::answer_offline as proxy_request;
use crate::output::{Budget, Output, OutputFolder};

/// Cleans `data` as a command's output, and panics unless the text is bounded and free of control characters.
///
/// The first byte chooses the size of the chunks, which go to the two streams in turn if it is odd.
pub fn terminal_output(data: &[u8]) -> String {
    const BUDGET: Budget = Budget { bytes: 2_000, lines: 50 };
    let Some((&shape, bytes)) = data.split_first() else { return String::new() };
    let mut output = Output::new(BUDGET, Arc::new(OutputFolder::disabled()), 0);
    for (index, chunk) in bytes.chunks(usize::from(shape / 2) + 1).enumerate() {
        let stream = if shape % 2 == 1 && index % 2 == 1 { Stream::Stderr } else { Stream::Stdout };
        output.push(stream, chunk);
    }
    output.end();
    let text = output.take_merged().render(BUDGET);
    assert!(text.len() <= BUDGET.bytes && text.lines().count() <= BUDGET.lines, "the text is over its budget");
    assert!(!text.contains(|c: char| c.is_control() && c != '\n' && c != '\t'), "a control character is left");
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_output_is_cleaned_after_the_first_byte() {
        assert_eq!(terminal_output(b"\x02\x1b[31m10%\r99%\x1b[0m\n"), "99%\n");
    }
}
