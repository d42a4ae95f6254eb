//! Finds the lines whose indentation is data: those of a heredoc, or of a string that is written at the margin.

use std::sync::LazyLock;

use regex::Regex;

use haft_base::regex;

/// How far below its start the end of a literal is looked for.
const MAX_LINES: usize = 1_000;
const QUOTES: [&str; 3] = ["\"\"\"", "'''", "`"];

/// For each line, whether its indentation must stay as it was typed.
pub(crate) fn literal_lines(lines: &[&str]) -> Vec<bool> {
    static HEREDOC: LazyLock<Regex> = LazyLock::new(|| regex(r#"<< ?['"]?([A-Z_]+)"#));
    let depth = |line: &str| line.len() - line.trim_start().len();
    let mut is_literal = vec![false; lines.len()];
    let mut at = 0;
    while let Some((opener, rest)) = lines.get(at..).and_then(<[_]>::split_first) {
        at += 1;
        let heredoc = if opener.contains("<<") { HEREDOC.captures(opener) } else { None };
        let end = match (&heredoc, QUOTES.iter().find(|quote| opener.matches(*quote).count() % 2 == 1)) {
            (Some(heredoc), _) => rest.iter().take(MAX_LINES).position(|line| *line == &heredoc[1]),
            (None, Some(quote)) => rest.iter().take(MAX_LINES).position(|line| line.contains(quote)),
            (None, None) => None,
        };
        let Some(end) = end else { continue };
        // A docstring is indented along with its code, and moves with it.
        if heredoc.is_some() || rest[..=end].iter().any(|line| !line.trim().is_empty() && depth(line) < depth(opener)) {
            is_literal[at..=at + end].fill(true);
        }
        at += end + 1;
    }
    is_literal
}
