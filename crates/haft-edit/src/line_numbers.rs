//! Removes the line numbers that a model has pasted from `read` along with the text.

/// The number and the text of a line as `read` shows it. An empty line may have lost its tab.
fn split_line_number(line: &str) -> Option<(u64, &str)> {
    let (number, text) = line.split_once('\t').unwrap_or((line, ""));
    Some((number.trim_start_matches(' ').parse().ok()?, text))
}

/// `text` without its line numbers, if it was pasted from `read`: every line has a number, each one higher than the
/// last.
pub(crate) fn without_line_numbers(text: &str) -> Option<String> {
    let lines: Vec<_> = text.split_terminator('\n').map(split_line_number).collect::<Option<_>>()?;
    let is_consecutive = lines.windows(2).all(|pair| pair[0].0.checked_add(1) == Some(pair[1].0));
    (is_consecutive && lines.iter().any(|(_, text)| !text.trim().is_empty())).then(|| strip_any_line_numbers(text))
}

/// Removes the numbers from those lines that have one. In a replacement, new lines may have none. A number with no tab
/// counts as an empty line only where it continues the count.
pub(crate) fn strip_any_line_numbers(text: &str) -> String {
    let mut previous: Option<u64> = None;
    let mut lines = Vec::new();
    for line in text.split('\n') {
        let continues_count = |number: u64| previous.is_some() && number.checked_sub(1) == previous;
        match split_line_number(line) {
            Some((number, rest)) if line.contains('\t') || continues_count(number) => {
                previous = Some(number);
                lines.push(rest);
            }
            _ => lines.push(line),
        }
    }
    lines.join("\n")
}
