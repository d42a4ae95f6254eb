//! Small phrases that results share.

/// `1 file`, `2 files`, `2 matches`, `2 entries`.
pub fn counted(count: usize, noun: &str) -> String {
    match noun.strip_suffix('y') {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) => format!("{count} {stem}ies"),
        None if noun.ends_with("ch") => format!("{count} {noun}es"),
        None => format!("{count} {noun}s"),
    }
}

/// The first few items, joined by commas, and how many more there are.
pub fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(20).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// A short, quoted echo of the caller's text.
pub fn quoted(text: &str) -> String {
    let end = text.char_indices().nth(200).map_or(text.len(), |(at, _)| at);
    let json = serde_json::Value::from(&text[..end]).to_string();
    if end < text.len() { json + "…" } else { json }
}

/// A size in decimal units: `1 byte`, `1.5 KB`, `32.0 MB`.
pub fn byte_size(bytes: u64) -> String {
    let size = bytes as f64;
    match bytes {
        0..1_000 => counted(bytes as usize, "byte"),
        1_000..1_000_000 => format!("{:.1} KB", size / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", size / 1e6),
        _ => format!("{:.1} GB", size / 1e9),
    }
}

/// Turns `multi_edit` into `multiEdit`. The name must be ASCII, with a word after each underscore.
pub fn camel_case(snake: &str) -> String {
    let mut words = snake.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_and_sizes_read_as_english() {
        let counts = [counted(1, "entry"), counted(2, "entry"), counted(0, "match"), counted(3, "file")];
        assert_eq!(counts, ["1 entry", "2 entries", "0 matches", "3 files"]);
        assert_eq!([1, 999, 1_500, 32_000_000].map(byte_size), ["1 byte", "999 bytes", "1.5 KB", "32.0 MB"]);
    }

    #[test]
    fn long_lists_and_quotes_are_cut_short() {
        assert_eq!(listed(1..=3), "1, 2, 3");
        assert_eq!(listed(1..=25), format!("{} and 5 more", listed(1..=20)));
        assert_eq!(quoted(&"é".repeat(201)), format!("\"{}\"…", "é".repeat(200)));
    }
}
