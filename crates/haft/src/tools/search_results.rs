//! What `grep` and `glob` share: the bound on a result's size, and the words for what a search left out.

use super::wording::one_line;
use crate::workspace::ToolContext;
use haft_base::{Error, ErrorCode, Limits, Result, byte_size, counted, listed, quoted};
use haft_search::Report;

/// How many paths a note gives as examples.
const MAX_EXAMPLES: usize = 3;
/// How many unreadable paths `data` lists.
const MAX_UNREADABLE: usize = 20;

/// How many results to look for. One more than a result may hold shows that there are too many.
pub fn page_size(head_limit: usize, limits: &Limits) -> usize {
    let too_many = limits.max_search_results.saturating_add(1);
    if head_limit == 0 { too_many } else { head_limit.min(too_many) }
}

/// Refuses a result that JavaScript would take too long to parse. `sizes` has the bytes of JSON of each item.
pub fn ensure_fits(sizes: impl IntoIterator<Item = usize>, noun: &str, limits: &Limits) -> Result<()> {
    let mut count = 0;
    let mut bytes = 0;
    for size in sizes {
        count += 1;
        bytes += size;
    }
    let amount = if count > limits.max_search_results {
        counted(limits.max_search_results, noun)
    } else if bytes > limits.max_search_data_bytes {
        byte_size(limits.max_search_data_bytes as u64)
    } else {
        return Ok(());
    };
    let cause = format!("The result comes to more than {amount}");
    Err(Error::new(ErrorCode::TooLarge, cause, "Narrow the search, or ask for less at a time with `head_limit`"))
}

/// The bytes that `text` takes in JSON, with its quotes and a comma.
pub fn json_size(text: &str) -> usize {
    let size = |byte: u8| match byte {
        b'"' | b'\\' | b'\t' => 2,
        ..b' ' => 6,
        _ => 1,
    };
    text.bytes().map(size).sum::<usize>() + 3
}

/// The value of `data.unreadable`.
pub fn unreadable_paths(context: &ToolContext<'_>, report: &Report) -> Option<Vec<String>> {
    let paths = &report.omissions.unreadable;
    if paths.is_empty() {
        return None;
    }
    Some(paths.iter().take(MAX_UNREADABLE).map(|path| context.paths().show(path)).collect())
}

/// Why a glob may have chosen no file, where its form suggests a reason.
pub fn glob_advice(glob: &str) -> Option<&'static str> {
    if glob.starts_with('!') {
        Some("A glob that starts with ! excludes.")
    } else if glob.trim_end_matches('/').contains('/') {
        let is_anchored = !glob.starts_with(['/', '~']) && !glob.starts_with("**/");
        is_anchored
            .then_some("A glob with a slash is matched from the searched folder; put **/ in front for any depth.")
    } else if !glob.contains(['*', '?', '/']) {
        Some("With no wildcard a glob must be a whole name; write *.ts for an ending.")
    } else {
        None
    }
}

/// The notes on how a search was read, and on what it left out.
pub fn report_notes(context: &ToolContext<'_>, report: &Report, found: usize) -> Vec<String> {
    let Report { omissions, substituted_globs, link, .. } = report;
    let mut notes = Vec::new();
    if !substituted_globs.is_empty() {
        let globs = listed(substituted_globs.iter().map(|glob| quoted(glob)));
        notes.push(format!("The glob fits no file as it stands, and was read as {globs}."));
    }
    if found == 0 && omissions.has_ignored {
        notes.push("Ignored files were left out. Set `include_ignored` to search them too.".to_owned());
    }
    if let Some(link) = link {
        let link = one_line(&context.paths().show(link));
        notes.push(format!("Symbolic links were passed over, such as {link}. Give one as `path` to search behind it."));
    }
    if !omissions.unreadable.is_empty() {
        let first =
            listed(omissions.unreadable.iter().take(MAX_EXAMPLES).map(|path| one_line(&context.paths().show(path))));
        notes.push(format!("Could not read {}, such as {first}.", counted(omissions.unreadable.len(), "path")));
    }
    notes
}
