//! Reads the text of a patch.

use super::{Chunk, FinalNewline, LineRole, Operation};
use haft_base::{Error, Result, quoted};

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const NO_NEWLINE: &str = "\\ No newline at end of file";

/// Reads a patch into one operation for each file section. It touches no file. Any malformed patch is `invalid-input`,
/// with the reason `malformed-patch`.
pub fn parse(patch: &str) -> Result<Vec<Operation<'_>>> {
    parse_operations(patch).map_err(|error| error.with_reason("malformed-patch"))
}

fn parse_operations(patch: &str) -> Result<Vec<Operation<'_>>> {
    let mut operations = Vec::new();
    let mut has_ended = false;
    for (number, line) in body_lines(patch)? {
        let misplaced = |expected: &str| {
            Error::invalid_input(format!("Line {number} of the patch, {}, is out of place", quoted(line)), expected)
        };
        // Inside an update a leading space marks context, so an indented header is a line of context.
        let is_in_update = matches!(operations.last(), Some(Operation::Update { .. })) && !has_ended;
        let marker = if is_in_update { line.trim_end() } else { line.trim() };
        if marker == END || (has_ended && marker.is_empty()) {
            has_ended = true;
        } else if has_ended {
            return Err(misplaced("Send one patch, with one `*** End Patch`"));
        } else if let Some(operation) = parse_header(marker) {
            operations.push(operation);
        } else {
            match operations.last_mut() {
                Some(Operation::Update { move_to, chunks, .. }) => {
                    parse_update_line(line, move_to, chunks).map_err(misplaced)?
                }
                Some(Operation::Add { content, .. }) if line.starts_with('+') => content.extend([&line[1..], "\n"]),
                Some(Operation::Add { content, .. }) if marker == NO_NEWLINE => {
                    content.pop();
                }
                Some(Operation::Add { .. }) => {
                    return Err(misplaced("Start every line of a new file with `+`, empty ones too"));
                }
                None if marker.starts_with("*** Environment ID:") => {}
                _ if marker.is_empty() => {}
                _ => {
                    return Err(misplaced(
                        "Start each file with `*** Add File: `, `*** Update File: ` or `*** Delete File: `",
                    ));
                }
            }
        }
    }
    operations.iter().try_for_each(ensure_complete)?;
    if operations.is_empty() {
        return Err(Error::invalid_input("The patch names no file", "Add a section such as `*** Update File: path`"));
    }
    Ok(operations)
}

/// The numbered lines between the first and last markers, outside any heredoc.
fn body_lines(patch: &str) -> Result<impl Iterator<Item = (usize, &str)>> {
    let mut lines: Vec<_> = patch.trim().split('\n').map(|line| line.trim_end_matches('\r')).zip(1..).collect();
    if let [(first, _), .., (last, _)] = lines[..]
        && matches!(first.trim_start_matches("apply_patch").trim(), "<<EOF" | "<<'EOF'" | "<<\"EOF\"")
        && last.ends_with("EOF")
    {
        lines.pop();
        lines.remove(0);
    }
    if lines.first().is_none_or(|(line, _)| line.trim() != BEGIN) {
        return Err(Error::invalid_input(
            format!("The patch does not start with `{BEGIN}`"),
            "Use the format in the description",
        ));
    }
    if lines.pop().is_none_or(|(line, _)| line.trim() != END) {
        return Err(Error::invalid_input(format!("The patch does not end with `{END}`"), "Send the whole patch"));
    }
    Ok(lines.into_iter().skip(1).map(|(line, number)| (number, line)))
}

fn parse_header(line: &str) -> Option<Operation<'_>> {
    let (verb, path) = line.strip_prefix("*** ")?.split_once(" File: ")?;
    match verb {
        "Add" => Some(Operation::Add { path, content: String::new() }),
        "Delete" => Some(Operation::Delete { path }),
        "Update" => Some(Operation::Update { path, move_to: None, chunks: Vec::new() }),
        _ => None,
    }
}

/// Adds one line of an update section to `move_to` or `chunks`. Fails with advice on what was expected there.
fn parse_update_line<'a>(
    line: &'a str,
    move_to: &mut Option<&'a str>,
    chunks: &mut Vec<Chunk<'a>>,
) -> std::result::Result<(), &'static str> {
    let marker = line.trim_end();
    if let Some(path) = marker.strip_prefix("*** Move to: ").filter(|_| chunks.is_empty() && move_to.is_none()) {
        *move_to = Some(path);
        return Ok(());
    }
    if marker == "@@" || marker.starts_with("@@ ") {
        if chunks.last().is_none_or(|chunk| !chunk.lines.is_empty()) {
            chunks.push(Chunk::default());
        }
        if let Some(anchor) = marker.strip_prefix("@@ ")
            && let Some(chunk) = chunks.last_mut()
        {
            chunk.anchors.push(anchor);
        }
        return Ok(());
    }
    if marker == "*** End of File" {
        if let Some(chunk) = chunks.last_mut() {
            chunk.is_at_end = true;
        }
        return Ok(());
    }
    if chunks.is_empty() {
        chunks.push(Chunk::default());
    }
    let Some(chunk) = chunks.last_mut() else { return Ok(()) };
    let role = match line.bytes().next() {
        _ if chunk.is_at_end && marker.is_empty() => return Ok(()),
        _ if chunk.is_at_end => return Err("After `*** End of File`, start a new chunk with `@@`"),
        None | Some(b' ') => LineRole::Context,
        Some(b'-') => LineRole::Removed,
        Some(b'+') => LineRole::Added,
        Some(_) if marker == NO_NEWLINE => {
            let is_about_old = matches!(chunk.lines.last(), Some((LineRole::Removed, _)));
            chunk.final_newline = Some(if is_about_old { FinalNewline::Present } else { FinalNewline::Absent });
            return Ok(());
        }
        Some(_) => return Err("Start each line of an update with a space (context), `-` or `+`"),
    };
    chunk.lines.push((role, line.get(1..).unwrap_or_default()));
    Ok(())
}

fn ensure_complete(operation: &Operation<'_>) -> Result<()> {
    let Operation::Update { path, move_to, chunks } = operation else { return Ok(()) };
    if (chunks.is_empty() && move_to.is_none()) || chunks.iter().any(|chunk| chunk.lines.is_empty()) {
        return Err(Error::invalid_input(
            format!("The update of {path} has an empty chunk"),
            "Give lines that start with `-` or `+`",
        ));
    }
    Ok(())
}
