//! Removes the operations that only draw from a PDF content stream, in one pass and without parsing their operands.

/// A content stream without its drawings.
pub struct StrippedContent {
    pub content: Vec<u8>,
    pub operations: usize,
}

/// Keeps the operations that can affect text, and drops the others.
pub fn remove(content: &[u8]) -> StrippedContent {
    let mut rest = StrippedContent { content: Vec::new(), operations: 0 };
    // For each open `q` group that has shown nothing yet: the length and the operation count before it.
    let mut empty_groups = Vec::new();
    // Where the last operation that was kept starts, if it sets a fill colour.
    let mut unused_fill = None;
    let mut start = 0;
    while let Some((operator, end)) = next_operator(content, start) {
        let operation = &content[start..end];
        start = end;
        match operator {
            // Paths, and the ways to paint them.
            b"m" | b"l" | b"c" | b"v" | b"y" | b"h" | b"re" | b"W" | b"W*" | b"n" | b"sh" => continue,
            b"S" | b"s" | b"f" | b"F" | b"f*" | b"B" | b"B*" | b"b" | b"b*" => continue,
            // The look of a stroke.
            b"w" | b"J" | b"j" | b"M" | b"d" | b"G" | b"RG" | b"K" | b"CS" | b"SC" | b"SCN" => continue,
            b"q" => empty_groups.push((rest.content.len(), rest.operations)),
            b"Q" => {
                if let Some((length, operations)) = empty_groups.pop() {
                    rest.content.truncate(length);
                    rest.operations = operations;
                    unused_fill = None;
                    continue;
                }
            }
            // State that ends with its group.
            b"cm" | b"gs" | b"g" | b"rg" | b"k" | b"cs" | b"sc" | b"scn" => {}
            _ => empty_groups.clear(),
        }
        // A map sets a colour for each area. With the areas gone, only the last one counts.
        let is_fill = matches!(operator, b"g" | b"rg" | b"k");
        if is_fill && let Some(length) = unused_fill {
            rest.content.truncate(length);
            rest.operations -= 1;
        }
        unused_fill = is_fill.then_some(rest.content.len());
        rest.content.extend_from_slice(operation);
        rest.content.push(b'\n');
        rest.operations += 1;
    }
    rest
}

/// The next operator from `at` on, and the offset at which its operation ends.
fn next_operator(content: &[u8], mut at: usize) -> Option<(&[u8], usize)> {
    let run_end =
        |from: usize, belongs: fn(u8) -> bool| from + content[from..].iter().take_while(|byte| belongs(**byte)).count();
    loop {
        at = match *content.get(at)? {
            b'(' => string_end(content, at),
            b'%' => run_end(at, |byte| byte != b'\n' && byte != b'\r'),
            b'<' if content.get(at + 1) == Some(&b'<') => at + 2,
            b'<' => run_end(at, |byte| byte != b'>'),
            b'/' => run_end(at + 1, |byte| !is_space(byte) && !b"()<>[]{}/%".contains(&byte)),
            byte if is_operator_byte(byte) => {
                let end = run_end(at, is_operator_byte);
                match &content[at..end] {
                    b"true" | b"false" | b"null" => end,
                    b"ID" => return Some((b"ID", inline_image_end(content, end))),
                    operator => return Some((operator, end)),
                }
            }
            _ => at + 1,
        };
    }
}

fn is_operator_byte(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || matches!(byte, b'*' | b'\'' | b'"')
}

fn is_space(byte: u8) -> bool {
    byte == 0 || byte.is_ascii_whitespace()
}

/// Parentheses nest, unless a backslash precedes them.
fn string_end(content: &[u8], mut at: usize) -> usize {
    let mut depth = 0_usize;
    while let Some(byte) = content.get(at) {
        at += 1;
        match byte {
            b'\\' => at += 1,
            b'(' => depth += 1,
            b')' if depth == 1 => break,
            b')' => depth -= 1,
            _ => {}
        }
    }
    at
}

/// The offset after the `EI` that ends an inline image. The pixels may contain `EI` too, but plain text seldom follows
/// it there.
fn inline_image_end(content: &[u8], pixels: usize) -> usize {
    let is_end = |at: &usize| {
        let [b'E', b'I', after @ ..] = &content[*at..] else { return false };
        let is_plain = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
        after.first().is_none_or(u8::is_ascii_whitespace) && after.iter().take(8).all(is_plain)
    };
    (pixels..content.len()).find(is_end).map_or(content.len(), |at| at + 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remainder(content: &str) -> String {
        let rest = String::from_utf8(remove(content.as_bytes()).content).unwrap();
        rest.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn paths_go_and_so_do_groups_that_held_nothing_else() {
        let content = "q 2 0 0 2 0 0 cm q 1 g 0 0 m 5 5l S Q BT (a) Tj ET Q q q 0 0 9 9 re f* Q Q /X Do";
        assert_eq!(remainder(content), "q 2 0 0 2 0 0 cm BT (a) Tj ET Q /X Do");
    }

    #[test]
    fn what_only_looks_like_a_drawing_stays() {
        for content in [
            r"(1 2 m \) (3 4 l) S) Tj",
            "[<00f> 5 <b>] TJ",
            "/f 9 Tf",
            "/Span <</S true /m (h)>> BDC",
            "BI /W 1 ID m(l EI (a) Tj",
        ] {
            assert_eq!(remainder(content), content);
        }
    }
}
