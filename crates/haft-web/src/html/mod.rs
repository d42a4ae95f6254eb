//! Converts HTML to Markdown.
//!
//! `parse` builds the `tree` that a browser would, within a bounded depth, and `shadow` flattens its web components.
//! `content` selects the nodes to show. `markdown` walks those nodes and writes to a `writer`, with help from `code`,
//! `table` and `svg`. `scripts` detects a page that is empty until its scripts run.

mod classes;
mod code;
mod content;
mod input;
mod markdown;
mod parse;
mod scripts;
mod shadow;
mod svg;
mod table;
mod tag;
#[cfg(test)]
mod tests;
mod tree;
mod writer;

use html5ever::local_name;
use tracing::debug;
use url::Url;

pub use content::Extent;

use self::content::SelectedContent;
use self::markdown::OverBudget;
use self::tree::Tree;
use haft_base::{Cancel, Error, ErrorCode, Result, max_job_memory, reserve_memory};

/// The memory that an ordinary page's tree and Markdown take, for each byte of HTML.
const USUAL_MEMORY_FACTOR: usize = 8;

/// A page as Markdown.
pub struct ConvertedPage {
    /// The `<title>`, unless it is missing or empty.
    pub title: Option<String>,
    /// The content.
    pub markdown: String,
    /// Whether the page is an empty shell that its scripts would fill.
    pub needs_scripts: bool,
}

/// Converts a page. Links are made absolute against `url`, or against the page's own `<base>`.
///
/// Any text is accepted as HTML. The conversion fails only after an abort, or if the tree or the Markdown would be many
/// times the size of the page. It may block while it waits for memory.
pub fn to_markdown(html: &str, url: &Url, extent: Extent, cancel: &Cancel) -> Result<ConvertedPage> {
    let mut memory = reserve_memory(html.len() * USUAL_MEMORY_FACTOR, cancel)?;
    let tree = parse::parse(html, &mut memory, cancel);
    cancel.check()?;
    let mut tree = tree.ok_or_else(expands_too_much)?;
    shadow::flatten(&mut tree);
    let base = tree.all(local_name!("base")).find_map(|base| tree.attribute(base, local_name!("href")));
    let base = base.and_then(|href| url.join(href).ok()).unwrap_or_else(|| url.clone());
    let main = SelectedContent::select(&tree, Extent::Main);
    let needs_scripts = scripts::needs_scripts(&main);
    let mut markdown = if extent == Extent::Main { render(&main, &base, html.len(), cancel)? } else { String::new() };
    if markdown.is_empty() {
        markdown = render(&SelectedContent::select(&tree, Extent::Whole), &base, html.len(), cancel)?;
    }
    if let Some(target) = refresh_target(&tree, &base).filter(|target| target != url) {
        let gap = if markdown.is_empty() { "" } else { "\n\n" };
        markdown.insert_str(0, &format!("Redirects to <{target}>{gap}"));
    }
    let title =
        tree.all(local_name!("title")).next().map(|title| writer::collapse_white_space(&tree.text_within(title)));
    Ok(ConvertedPage { title: title.filter(|title| !title.is_empty()), markdown, needs_scripts })
}

/// Renders within a small budget, and tries once more with a large one. A few bytes of markup can repeat a long link or
/// a wide table many times, and only such a page should reserve the memory for that.
fn render(content: &SelectedContent<'_>, base: &Url, html_bytes: usize, cancel: &Cancel) -> Result<String> {
    // While a table is written, its text exists three times.
    const COPIES: usize = 3;
    cancel.check()?;
    if let Ok(markdown) = markdown::render(content, base, html_bytes * 2 + 100_000) {
        return Ok(markdown);
    }
    let max_bytes = (html_bytes * 8 + 1_000_000).min(max_job_memory() / 4 / COPIES);
    debug!(html_bytes, max_bytes, "the Markdown outgrew the usual budget; rendering it again");
    let _memory = reserve_memory(max_bytes * COPIES, cancel)?;
    cancel.check()?;
    markdown::render(content, base, max_bytes).map_err(|OverBudget| expands_too_much())
}

/// Where `<meta http-equiv=refresh content="0; url=…">` leads.
fn refresh_target(tree: &Tree, base: &Url) -> Option<Url> {
    let is_refresh = |id: &_| {
        tree.attribute(*id, local_name!("http-equiv")).is_some_and(|name| name.eq_ignore_ascii_case("refresh"))
    };
    let content = tree.attribute(tree.all(local_name!("meta")).find(is_refresh)?, local_name!("content"))?;
    let rest = content.trim_start_matches(|c: char| c.is_ascii_digit() || c.is_ascii_whitespace() || c == '.');
    let rest = rest.trim_start_matches([';', ',']).trim();
    let named = rest.split_once('=').filter(|(key, _)| key.trim_end().eq_ignore_ascii_case("url"));
    let reference = named.map_or(rest, |(_, value)| value).trim().trim_matches(['\'', '"']);
    base.join(reference).ok().filter(|url| !reference.is_empty() && matches!(url.scheme(), "http" | "https"))
}

fn expands_too_much() -> Error {
    Error::new(ErrorCode::TooLarge, "The page's markup unfolds to many times its size", "Set `format` to \"raw\"")
}
